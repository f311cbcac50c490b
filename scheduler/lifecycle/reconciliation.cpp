#include "scheduler/lifecycle/reconciliation.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

namespace berth::scheduler {
namespace {

// An executor's clock may be wrong, but a run's times must be in order and not in our future.
Time plausible_time(const Run& run, Time reported, Time now) {
  const Time earliest = std::max({run.leased_at, run.pending_at, run.started_at});
  return std::max(earliest, std::min(reported, now));
}

FailurePtr failure_of(const RunReport& report) {
  if (report.failure && !report.failure->message.empty()) return report.failure;
  auto worded = std::make_shared<Failure>(report.failure ? *report.failure : Failure());
  worded->message = "The executor gave no reason.";
  return worded;
}

Blame blame_of(const RunReport& returned) {
  if (!returned.attempted) return Blame::nobody;
  return returned.concerns_cluster ? Blame::cluster : Blame::node;
}

}  // namespace

// Ending one run may end others of its gang, so each is looked up again by its id.
template <typename Visitor>
void Reconciliation::for_each_run(const std::vector<Ref>& allocations, const Visitor& visit) {
  std::vector<RunId> ids;
  for (const Ref ref : allocations) {
    if (parts_.runs[ref].phase != Phase::claim) ids.push_back(parts_.runs[ref].run.id);
  }
  std::ranges::sort(ids);
  for (const RunId id : ids) {
    if (Allocation* run = parts_.runs.find(id)) visit(*run);
  }
}

void Reconciliation::refresh(std::span<const ExecutorRecord> records) {
  const nodedb::Fleet::Revision before = parts_.capacity.fleet().watched_revision();
  absl::flat_hash_set<const Executor*> recorded;
  for (const ExecutorRecord& record : records) {
    const Executor& executor = parts_.capacity.executor(record.shape->name);
    recorded.insert(&executor);
    update_cluster(executor, record);
  }
  for (const Executor& executor : parts_.capacity.executors()) {
    if (!recorded.contains(&executor) && executor.cluster->shape != nullptr) {
      update_cluster(executor, {});
    }
  }
  if (parts_.capacity.fleet().watched_revision() != before) parts_.changes.begin_epoch_everywhere();
}

void Reconciliation::update_cluster(const Executor& executor, const ExecutorRecord& record) {
  Cluster& cluster = *executor.cluster;
  const bool is_news = cluster.shape != record.shape || cluster.conditions != record.conditions;
  const nodedb::FleetChange change = parts_.capacity.update(executor, record);
  if (is_news) parts_.health.follow_cluster(cluster, change);
  for (Node* node : change.reshaped) rehouse(*node);
  for (Node* node : change.gone) rehouse(*node);
  for (const Node* node : change.gone) lose_runs_on(*node);
  if (record.shape == nullptr) forget_runs_of(executor);
}

void Reconciliation::withdraw_claims_on(const Node& node) {
  for (const Ref ref : std::vector(node.runs)) {
    const Ref job = parts_.runs[ref].job;
    if (job != no_ref) parts_.plan.withdraw_claim(parts_.jobs[job]);
  }
}

void Reconciliation::rehouse(Node& node) {
  withdraw_claims_on(node);
  const Pool* host = parts_.capacity.pool_of(node);
  for (const Ref ref : node.runs) {
    if (parts_.runs[ref].host == host) continue;
    parts_.runs.edit(parts_.runs[ref], [&](Allocation& edited) { edited.host = host; });
  }
}

void Reconciliation::lose_runs_on(const Node& node) {
  const bool has_executor = node.cluster->shape != nullptr;
  const std::string reason =
      has_executor ? fmt::format("Node {} has left cluster {}.", node.name, node.cluster->name)
                   : fmt::format("Cluster {} has been removed.", node.cluster->name);
  for_each_run(node.runs, [&](Allocation& run) {
    if (run.phase == Phase::live) parts_.endings.lose(run, reason, Presence::held);
  });
}

// Nobody is left to say that the runs of a removed executor have ended.
void Reconciliation::forget_runs_of(const Executor& executor) {
  for_each_run(Runs::in_cluster(*executor.cluster),
               [&](Allocation& run) { parts_.runs.release(run); });
  parts_.capacity.set_unknown_runs(executor, {});
}

void Reconciliation::take_listing(const RunListing& listing) {
  const Executor& executor = parts_.capacity.executor(listing.executor);
  parts_.capacity.hear_from(executor, listing.instance, listing.room);

  const std::uint64_t number = ++listings_;
  const std::uint64_t batch = parts_.journal.batch();
  std::map<RunId, std::string> unknown;
  for (const ListedRun& listed : listing.runs) {
    Allocation* run = parts_.runs.find(listed.run);
    bool must_stop = listing.resend;
    if (run != nullptr && run->node->cluster == executor.cluster) {
      run->listed_in = number;
      run->obstacle = listed.obstacle;
      parts_.runs.acknowledge(*run);
      must_stop =
          must_stop && run->phase == Phase::stopping && std::exchange(run->sent_in, batch) != batch;
    } else {
      unknown.emplace(listed.run, listed.node);
      must_stop = must_stop || !executor.unknown_runs.contains(listed.run);
    }
    if (must_stop) parts_.journal.send(Stop{listing.executor, listed.run});
  }
  parts_.capacity.set_unknown_runs(executor, std::move(unknown));

  std::vector<Ref> unlisted = Runs::in_cluster(*executor.cluster);
  std::erase_if(unlisted, [&](Ref ref) { return parts_.runs[ref].listed_in == number; });
  for_each_run(unlisted, [&](Allocation& run) { handle_unlisted(run, listing); });
}

std::vector<RunListing> Reconciliation::listings() const {
  std::vector<RunListing> all;
  for (const Executor& executor : parts_.capacity.executors()) {
    if (!executor.connected || executor.cluster->silent) continue;
    RunListing listing{.executor = executor.cluster->name, .instance = executor.instance};
    for (const Ref ref : Runs::in_cluster(*executor.cluster)) {
      const Allocation& run = parts_.runs[ref];
      if (run.phase == Phase::stopping || (run.phase == Phase::live && run.acknowledged)) {
        listing.runs.push_back({run.run.id, run.node->name, run.obstacle});
      }
    }
    for (const auto& [run, node] : executor.unknown_runs) listing.runs.push_back({run, node});
    if (executor.room) {
      ResourceList& room = listing.room.emplace();
      for (const auto& [slot, left] : *executor.room) {
        // What a list lacks may have no limit, so the least amount stands for none.
        room.set(parts_.capacity.fleet().slots().name(slot),
                 static_cast<Amount>(std::max<Wide>(left, 1)));
      }
    }
    all.push_back(std::move(listing));
  }
  return all;
}

// A list may have been made just before a lease arrived, so one miss proves nothing.
void Reconciliation::handle_unlisted(Allocation& run, const RunListing& listing) {
  const std::uint64_t batch = parts_.journal.batch();
  const bool is_missed_twice = ++run.missed >= 2;
  if (run.phase == Phase::stopping) {
    const bool is_in_flight = run.sent_in == batch && !run.acknowledged;
    if (is_missed_twice || run.acknowledged || (listing.resend && !is_in_flight)) {
      parts_.runs.release(run);
    }
    return;
  }
  if (run.run.state == RunState::leased) {
    if (run.run.executor_instance != listing.instance) {
      return parts_.endings.requeue(run, "The executor restarted before it had started the run.",
                                    Presence::gone);
    }
    if (listing.resend && std::exchange(run.sent_in, batch) != batch) parts_.leases.send(run);
    if (listing.resend || !run.acknowledged) {
      run.missed = 0;
      return;
    }
  }
  if (is_missed_twice) {
    parts_.endings.lose(run, fmt::format("Executor {} no longer has the run.", listing.executor),
                        Presence::gone);
  }
}

void Reconciliation::take_report(std::string_view executor, const RunReport& report) {
  const bool is_over = report.kind > ReportKind::running;
  Allocation* run = parts_.runs.find(report.run);
  if (run == nullptr || run->node->cluster->name != executor) {
    const Executor& reporter = parts_.capacity.executor(executor);
    if (is_over) parts_.capacity.forget_unknown_run(reporter, report.run);
    return;
  }
  parts_.runs.acknowledge(*run);
  if (run->phase == Phase::stopping) {
    if (is_over) parts_.runs.release(*run);
    return;
  }
  const Time at = plausible_time(run->run, report.at, parts_.capacity.now());
  if (is_over) parts_.health.note(*run, report, at);
  parts_.history.note(*run, report, at);
  Endings& endings = parts_.endings;
  switch (report.kind) {
    case ReportKind::pending:
    case ReportKind::running:
      return advance_run(*run, report, at);
    case ReportKind::succeeded:
      return endings.succeed(*run, at);
    case ReportKind::failed:
      return endings.fail(*run, failure_of(report), at, report.concerns_cluster);
    case ReportKind::returned:
      return endings.give_back(*run, failure_of(report), blame_of(report), at);
    case ReportKind::preempted:
      return endings.preempt(parts_.jobs[run->job],
                             {.failure = failure_of(report), .presence = Presence::gone});
    case ReportKind::stopped:
      return endings.lose(*run, "The executor stopped the run unasked.", Presence::gone);
  }
}

void Reconciliation::advance_run(Allocation& run, const RunReport& report, Time at) {
  const bool runs = report.kind == ReportKind::running;
  const RunState state = runs ? RunState::running : RunState::pending;
  if (state <= run.run.state) return;
  Job& job = parts_.jobs[run.job];
  parts_.journal.move(run.run, state, at);
  if (runs) parts_.consumption.start(run);
  parts_.journal.move(job, runs ? JobState::running : JobState::pending);
  parts_.journal
      .event(runs ? EventKind::running : EventKind::pending, job, parts_.capacity.now(), &run.run)
      .pod_uid = report.pod_uid;
}

void Reconciliation::lose_abandoned_runs() {
  const bool has_restored_runs = std::exchange(has_restored_runs_, false);
  for (const Executor& executor : parts_.capacity.executors()) {
    const Cluster& cluster = *executor.cluster;
    if (has_restored_runs) {
      for (const auto& [name, node] : cluster.nodes) {
        if (node.shape == nullptr) lose_runs_on(node);
      }
      if (cluster.shape == nullptr) forget_runs_of(executor);
    }
    if (parts_.capacity.now() < lease_expiry(executor)) continue;
    parts_.capacity.give_up_on(executor);
    for (const auto& [name, node] : cluster.nodes) withdraw_claims_on(node);
    const std::string reason = fmt::format("Executor {} has been silent for {}.", cluster.name,
                                           format_duration(parts_.capacity.config().lease_timeout));
    for_each_run(Runs::in_cluster(cluster), [&](Allocation& run) {
      if (run.phase == Phase::live) parts_.endings.lose(run, reason, Presence::held);
    });
  }
}

std::optional<Time> Reconciliation::next_wakeup() const {
  if (has_restored_runs_) return Time{};
  Time next = Time::max();
  for (const Executor& executor : parts_.capacity.executors()) {
    next = std::min(next, lease_expiry(executor));
  }
  return next == Time::max() ? std::nullopt : std::optional(next);
}

// Never, for one that has nothing to lose.
Time Reconciliation::lease_expiry(const Executor& executor) const {
  const Capacity& capacity = parts_.capacity;
  if (parts_.runs.occupants(*executor.cluster) == 0) return Time::max();
  return std::max(executor.last_heard, capacity.loaded()) + capacity.config().lease_timeout;
}

}  // namespace berth::scheduler
