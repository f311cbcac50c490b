#include "simulation/users.h"

namespace berth::simulation {

void Users::define_queues(store::Catalog& catalog) {
  for (const std::string name : queues) {
    auto queue = std::make_shared<v1::QueueDefinition>();
    queue->mutable_queue()->set_name(name);
    queue->mutable_queue()->set_priority_factor(1);
    catalog.queues[name] = queue;
  }
}

void Users::submit_something() {
  const auto job_set =
      std::make_shared<const JobSet>(JobSet{queues.at(timeline_.below(queues.size())), "set"});
  const auto size = static_cast<std::uint32_t>(1 + timeline_.below(3));
  JobTraits traits{
      .key = std::make_shared<const SchedulingKey>(SchedulingKey{
          .request = {{"cpu", 1000 * static_cast<Amount>(1 + timeline_.below(2))}},
          .priority_class = timeline_.one_in(2) ? "armada-preemptible" : "armada-default"}),
      .requeue_if_preempted = timeline_.one_in(2)};
  if (size > 1 && timeline_.one_in(3)) {
    traits.gang = std::make_shared<const GangSpec>(GangSpec{std::to_string(jobs_made_), size});
  }
  store::Submission submission;
  for (std::uint32_t index = 0; index < size; ++index) {
    submission.jobs.push_back(
        {{.job_set = job_set, .traits = traits}, std::to_string(jobs_made_++)});
  }
  send(submission);
}

// It may give up on a call that is only slow, so two replicas can hold the same request.
void Users::send(const store::Submission& submission) {
  if (acknowledged_.contains(submission.jobs.front().client_id)) return;
  call([this, submission](server::Ledger& ledger, Time now) {
    ledger.submit(
        submission, [this](const auto& stored) { stored ? hear(**stored) : void(); }, now);
  });
  timeline_.after(timeline_.up_to(2s), [this, submission] { send(submission); });
}

void Users::hear(const store::Submission& stored) {
  const bool is_reply_lost = timeline_.one_in(5);
  for (const store::SubmittedJob& each : stored.jobs) {
    const JobId id = each.job.id;
    timeline_.require(history_.jobs.contains(id), "job {} was acknowledged, but is not stored",
                      to_text(id));
    if (is_reply_lost) continue;
    timeline_.require(acknowledged_.try_emplace(each.client_id, id).first->second == id,
                      "client id {} made two jobs", each.client_id);
  }
}

void Users::cancel_something() {
  if (acknowledged_.empty()) return;
  const auto place = static_cast<int>(timeline_.below(acknowledged_.size()));
  const JobId id = std::next(acknowledged_.begin(), place)->second;
  call([this, id](server::Ledger& ledger, Time now) {
    ledger.engine().cancel({.ids = {id}}, {}, now);
    ledger.after_orders([this, id](const auto& committed) {
      timeline_.require(!committed || is_final(history_.jobs.at(id).progress.state),
                        "the cancel of job {} was acknowledged, but the job is live", to_text(id));
    });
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
