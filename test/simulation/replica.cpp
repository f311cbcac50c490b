#include "simulation/replica.h"

namespace berth::simulation {

void Replica::start() {
  if (process_) return;
  ++lives_;
  process_ = std::make_unique<Process>(
      server::Surroundings{.connect = [this] { return database_.connect(); },
                           .now = [this] { return timeline_.now(); },
                           .ticks = [this] { return timeline_.now() - Timeline::start; },
                           .seed = [this] { return timeline_.roll(); }},
      config_);
  server::ConnectedExecutors& executors = process_->executors;
  process_->loop.observe(
      {.committed = [&executors](const store::Batch& batch) { executors.deliver(batch.changes); },
       .scheduled = [](auto) {},
       .stored = [] {},
       .commit_failed = [] {},
       .role_changed =
           [&executors](bool leading) {
             if (!leading) executors.drop_all({ErrorCode::unavailable, "no longer the leader"});
           },
       .stood_by = [] {}});
  step_at_ = Time::max();
  plan_step();
}

void Replica::kill() {
  if (!process_) return;
  for (const auto& [stream, notice] : process_->on_exit) notice();
  process_.reset();
}

void Replica::stop_gently() {
  run_at(timeline_.now(), life(), [](Process& process) { process.loop.stop(); });
}

void Replica::reload() {
  run_at(timeline_.now(), life(), [this](Process& process) {
    if (std::exchange(process.is_reloading, true)) return;
    process.loop.reconfigure({.config = std::make_shared<const spec::Config>(config_),
                              .needs_new_engine = true,
                              .done = [&process] { process.is_reloading = false; }});
  });
}

void Replica::freeze(Duration length) {
  frozen_until_ = std::max(frozen_until_, timeline_.now() + length);
  timeline_.at(frozen_until_, [this] { thaw(); });
}

void Replica::thaw() {
  if (timeline_.now() < frozen_until_) return;
  frozen_until_ = Time{};
  for (auto& [then, work] : std::exchange(held_up_, {})) {
    if (then != life()) continue;
    work(*process_);
    plan_step();
  }
}

void Replica::run_at(Time time, std::uint64_t life_then, Work work) {
  timeline_.at(time, [this, life_then, work = std::move(work)] {
    if (life_then == 0 || life_then != life()) return;
    if (frozen_until_ != Time{}) return held_up_.push_back({life_then, work});
    work(*process_);
    plan_step();
  });
}

void Replica::plan_step() {
  if (process_->loop.has_stopped()) {
    kill();
    timeline_.after(timeline_.up_to(5s), [this] { start(); });
    return;
  }
  const Time due = timeline_.now() + process_->loop.pause() + timeline_.lag();
  if (due >= step_at_) return;
  step_at_ = due;
  run_at(due, life(), [this, due](Process& process) {
    if (step_at_ != due) return;
    step_at_ = Time::max();
    process.loop.step();
    auto& [steps_left, length] = planned_freeze_;
    if (steps_left == 0) return;
    if (--steps_left == 0) freeze(length);
  });
}

}  // namespace berth::simulation
