#include "simulation/users.h"

namespace berth::simulation {

namespace {

server::Order order_to_set_held(bool is_held) {
  return [is_held](Engine& engine, const JobSelector& jobs, Time now) {
    engine.set_held(jobs, is_held, now);
  };
}

}  // namespace

void Users::define_queues(store::Catalog& catalog) {
  for (const std::string name : queues) {
    auto queue = std::make_shared<v1::QueueDefinition>();
    queue->mutable_queue()->set_name(name);
    queue->mutable_queue()->set_priority_factor(1);
    catalog.queues[name] = queue;
  }
}

void Users::submit_something(Ties ties) {
  const auto job_set =
      std::make_shared<const JobSet>(JobSet{queues.at(timeline_.below(queues.size())), "set"});
  const auto size = static_cast<std::uint32_t>(1 + timeline_.below(3));
  JobTraits traits{
      .key = std::make_shared<const SchedulingKey>(SchedulingKey{
          .request = {{"cpu", 1000 * static_cast<Amount>(1 + timeline_.below(2))}},
          .priority_class = timeline_.one_in(2) ? "armada-preemptible" : "armada-default"}),
      .requeue_if_preempted = timeline_.one_in(2)};
  if (size > 1 && timeline_.one_in(3)) {
    traits.gang = std::make_shared<const GangSpec>(GangSpec{std::to_string(items_made_), size});
  }
  store::Submission submission;
  for (std::uint32_t index = 0; index < size; ++index) {
    submission.jobs.push_back(
        {{.job_set = job_set, .traits = traits}, std::to_string(items_made_++)});
    if (ties == Ties::some && timeline_.one_in(2)) tie(submission, index);
    const ArrayIndicesPtr& indices = submission.jobs.back().array.indices;
    jobs_made_ += indices ? indices->size() : 1;
  }
  send(submission);
}

void Users::tie(store::Submission& submission, std::size_t place) {
  store::SubmittedJob& item = submission.jobs[place];
  const bool is_gang = item.job.traits.gang != nullptr;
  item.job.traits.extras.held = timeline_.one_in(6);
  if (!is_gang && timeline_.one_in(2)) {
    item.array = parse_array(fmt::format("{}-{}%{}", timeline_.below(2), 2 + timeline_.below(5),
                                         1 + timeline_.below(3)))
                     .value();
  }
  const auto any_kind = [&] { return condition_kinds.at(timeline_.below(3)); };
  Conditions conditions;
  if (!is_gang && place > 0) {
    const std::size_t parent = timeline_.below(place);
    const ArrayIndicesPtr& indices = submission.jobs[parent].array.indices;
    const bool by_index = indices && item.array.indices && !timeline_.one_in(3);
    conditions.push_back({.kind = by_index ? ConditionKind::same_index : any_kind(),
                          .parents = {placeholder_for(parent)},
                          .parent_indices = by_index ? indices : nullptr});
  }
  if (!acknowledged_.empty() && timeline_.one_in(2)) {
    const std::vector<JobId> tasks = history_.ties.jobs_of(any_acknowledged());
    conditions.push_back(
        {.kind = any_kind(), .parents = {timeline_.one_in(2) ? any_acknowledged() : tasks.back()}});
  }
  if (!conditions.empty()) item.asked_conditions = std::make_shared<const Conditions>(conditions);
}

// It may give up on a call that is only slow, so two replicas can hold the same request.
void Users::send(const store::Submission& submission) {
  if (acknowledged_.contains(submission.jobs.front().client_id)) return;
  call([this, submission](server::Ledger& ledger, Time now) {
    // As after a slow commit, so that an array's tasks come in several batches.
    if (timeline_.one_in(4)) ledger.limit_batches(2);
    ledger.submit(
        submission, [this](const auto& stored) { stored ? hear(**stored) : void(); }, now);
  });
  timeline_.after(timeline_.up_to(2s), [this, submission] { send(submission); });
}

void Users::hear(const store::Submission& stored) {
  const bool is_reply_lost = timeline_.one_in(5);
  for (const store::SubmittedJob& each : stored.jobs) {
    const JobId id = each.job.id;
    timeline_.require(history_.jobs.contains(id) || history_.ties.has_array(id),
                      "job {} was acknowledged, but is not stored", to_text(id));
    if (is_reply_lost) continue;
    timeline_.require(acknowledged_.try_emplace(each.client_id, id).first->second == id,
                      "client id {} made two jobs", each.client_id);
  }
}

JobId Users::any_acknowledged() {
  const auto place = static_cast<int>(timeline_.below(acknowledged_.size()));
  return std::next(acknowledged_.begin(), place)->second;
}

void Users::cancel_something() {
  if (acknowledged_.empty()) return;
  call([this, id = any_acknowledged()](server::Ledger& ledger, Time now) {
    const auto cancel = [](Engine& engine, const JobSelector& jobs, Time then) {
      engine.cancel(jobs, {}, then);
    };
    const auto hear_back = [this, id](const auto& committed) {
      for (const JobId job : history_.ties.jobs_of(id)) {
        timeline_.require(
            !committed ||
                (history_.jobs.contains(job) && is_final(history_.jobs.at(job).progress.state)),
            "the cancel of job {} was acknowledged, but the job is live", to_text(job));
      }
    };
    ledger.give_order({.ids = {id}}, cancel, hear_back, now);
  });
}

void Users::hold_or_release_something() {
  if (acknowledged_.empty()) return;
  call([id = any_acknowledged(), is_held = !timeline_.one_in(3)](server::Ledger& ledger, Time now) {
    ledger.give_order({.ids = {id}}, order_to_set_held(is_held), [](const auto&) {}, now);
  });
}

void Users::throttle_something() {
  if (acknowledged_.empty()) return;
  call([id = any_acknowledged(), most = timeline_.below(4)](server::Ledger& ledger, Time now) {
    ledger.engine().throttle(id, most, now);
  });
}

void Users::release_everything() {
  call([](server::Ledger& ledger, Time now) {
    ledger.give_order(
        {.queues = {queues.begin(), queues.end()}}, order_to_set_held(false), [](const auto&) {},
        now);
  });
}

void Users::call(std::function<void(server::Ledger&, Time)> use) {
  Replica& replica = replicas_[timeline_.below(replicas_.size())];
  replica.run_at(timeline_.now() + timeline_.lag(), replica.life(),
                 [use = std::move(use)](Replica::Process& process) {
                   std::ignore = process.loop.change([&](server::Ledger& ledger, Time now) {
                     use(ledger, now);
                     return Status();
                   });
                 });
}

}  // namespace berth::simulation
