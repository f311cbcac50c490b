#pragma once

#include "server/executors/session.h"
#include "simulation/database.h"

namespace berth::simulation {

// One server: the real commit loop and executor sessions, in a process that may die or freeze.
class Replica {
 public:
  struct Process {
    Process(server::Surroundings surroundings, const spec::Config& config)
        : loop(std::move(surroundings), config) {}

    server::ConnectedExecutors executors;
    server::CommitLoop loop;
    // By stream.
    std::map<std::uint64_t, std::unique_ptr<server::ExecutorSession>> sessions;
    // What its peers notice when it is gone.
    std::map<std::uint64_t, Action> on_exit;
    bool is_reloading = false;
  };
  using Work = std::function<void(Process&)>;

  Replica(Timeline& timeline, Database& database, const spec::Config& config)
      : timeline_(timeline), database_(database), config_(config) {}

  // Does nothing if it is up.
  void start();
  void kill();
  void stop_gently();
  void reload();
  void freeze(Duration length);
  // Counts steps of the commit loop.
  void freeze_after_steps(int steps, Duration length) { planned_freeze_ = {steps, length}; }

  // Zero while it is down. Each start has a new one.
  [[nodiscard]] std::uint64_t life() const { return process_ ? lives_ : 0; }

  // Does the work at that time, or once thawed, unless that life is over by then.
  void run_at(Time time, std::uint64_t life, Work work);
  // For a peer that connects now.
  [[nodiscard]] Process* process() { return process_.get(); }

 private:
  struct PlannedFreeze {
    int steps_left = 0;
    Duration length{0};
  };

  void plan_step();
  void thaw();

  Timeline& timeline_;
  Database& database_;
  const spec::Config& config_;
  std::unique_ptr<Process> process_;
  std::uint64_t lives_ = 0;
  Time step_at_ = Time::max();
  Time frozen_until_;
  PlannedFreeze planned_freeze_;
  std::vector<std::pair<std::uint64_t, Work>> held_up_;
};

}  // namespace berth::simulation
