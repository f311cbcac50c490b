#include "scheduler/reconciliation.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "scheduler/claims.h"
#include "scheduler/endings.h"

namespace berth::scheduler {
namespace {

// Ending one run may end others of its gang, so each is looked up again by its id.
template <typename Visitor>
void for_each_run(World& world, const std::vector<Ref>& holdings, const Visitor& visit) {
  std::vector<RunId> runs;
  for (const Ref ref : holdings) {
    if (world.holdings[ref].phase != Phase::claim) runs.push_back(world.holdings[ref].run.id);
  }
  std::ranges::sort(runs);
  for (const RunId id : runs) {
    if (Holding* holding = world.holdings.find(id)) visit(*holding);
  }
}

void withdraw_claims_on(World& world, const Node& node) {
  for (const Ref ref : std::vector(node.runs)) {
    const Ref job = world.holdings[ref].job;
    if (job != no_ref) withdraw_claim(world, world.jobs[job]);
  }
}

void rehouse(World& world, Node& node) {
  withdraw_claims_on(world, node);
  Pool* host = node.group == nullptr ? nullptr : &world.site.pool(*node.group->pool);
  for (Pool& pool : world.site.all_pools()) pool.emptying.erase(node.id);
  for (const Ref ref : node.runs) {
    world.holdings.edit(world.holdings[ref], [&](Holding& holding) { holding.host = host; });
  }
}

void lose_runs_on(World& world, const Node& node) {
  const bool has_executor = node.cluster->shape != nullptr;
  const std::string reason =
      has_executor ? fmt::format("Node {} has left cluster {}.", node.name, node.cluster->name)
                   : fmt::format("Cluster {} has been removed.", node.cluster->name);
  for_each_run(world, node.runs, [&](Holding& run) {
    if (run.phase == Phase::live) lose_run(world, run, reason, Presence::held);
  });
}

// Nobody is left to say that the runs of a removed executor have ended.
void forget_runs_of(World& world, Executor& executor) {
  for_each_run(world, world.holdings.in_cluster(*executor.cluster),
               [&](Holding& run) { world.holdings.release(run); });
  executor.strangers.clear();
}

void forget_empty_gone_nodes(World& world, Cluster& cluster) {
  std::vector<Node*> gone;
  for (auto& [name, node] : cluster.nodes) {
    if (node.shape == nullptr && node.runs.empty()) gone.push_back(&node);
  }
  for (Node* node : gone) world.site.fleet.forget(*node);
}

void update_cluster(World& world, Executor& executor, const ExecutorRecord& record) {
  Cluster& cluster = *executor.cluster;
  const bool is_reshaped = record.shape != cluster.shape;
  const nodedb::FleetChange change =
      world.site.fleet.update(cluster, record.shape, record.conditions);
  if (!change.in_new_condition.empty()) world.site.unsettle();
  if (!is_reshaped) return;
  if (!change.gone.empty()) {
    for (Pool& pool : world.site.all_pools()) clear_plan(pool);
  }
  for (Node* node : change.reshaped) {
    rehouse(world, *node);
    world.site.flag(*node);
  }
  for (Node* node : change.gone) rehouse(world, *node);
  for (const Node* node : change.gone) lose_runs_on(world, *node);
  if (record.shape == nullptr) forget_runs_of(world, executor);
  forget_empty_gone_nodes(world, cluster);
}

void set_strangers(World& world, Executor& executor, std::map<RunId, std::string> strangers) {
  const auto earlier = std::exchange(executor.strangers, std::move(strangers));
  if (earlier == executor.strangers) return;
  std::set<std::string_view> names;
  for (const auto* each : {&earlier, &std::as_const(executor.strangers)}) {
    for (const auto& [run, name] : *each) names.insert(name);
  }
  for (const std::string_view name : names) {
    const auto node = executor.cluster->nodes.find(name);
    if (node != executor.cluster->nodes.end()) world.site.flag(node->second);
  }
}

void set_room(World& world, Executor& executor, const std::optional<ResourceList>& room) {
  std::optional<std::vector<std::pair<Slot, Wide>>> dense;
  if (room) {
    // Zero is not stored, so these three are capped even when the list lacks them.
    const Amounts amounts = world.site.fleet.slots().to_dense(*room);
    dense.emplace();
    for (Slot slot = 0; slot < std::max(amounts.size(), nodedb::pods_slot); ++slot) {
      if (slot < nodedb::pods_slot || amounts[slot] > 0) dense->emplace_back(slot, amounts[slot]);
    }
  }
  if (std::exchange(executor.room, dense) != dense) world.site.unsettle();
}

// A list may have been made just before a lease arrived, so one miss proves nothing.
void handle_unlisted(World& world, Holding& holding, const RunListing& listing) {
  const bool is_missed_twice = ++holding.missed >= 2;
  if (holding.phase == Phase::stopping) {
    const bool is_in_flight = holding.sent_in == world.journal.batch() && !holding.acknowledged;
    if (is_missed_twice || holding.acknowledged || (listing.resend && !is_in_flight)) {
      world.holdings.release(holding);
    }
    return;
  }
  if (holding.run.state == RunState::leased) {
    if (holding.run.executor_instance != listing.instance) {
      return requeue_run(world, holding, "The executor restarted before it had started the run.",
                         Presence::gone);
    }
    if (listing.resend &&
        std::exchange(holding.sent_in, world.journal.batch()) != world.journal.batch()) {
      world.journal.send(lease_of(world, holding));
    }
    if (listing.resend || !holding.acknowledged) {
      holding.missed = 0;
      return;
    }
  }
  if (is_missed_twice) {
    lose_run(world, holding, fmt::format("Executor {} no longer has the run.", listing.executor),
             Presence::gone);
  }
}

Time lease_expiry(const World& world, const Executor& executor) {
  return std::max(executor.last_heard, world.site.started) + world.site.config.lease_timeout;
}

// An executor's clock may be wrong, but a run's times must be in order and not in our future.
Time plausible_time(const World& world, const Run& run, Time reported) {
  const Time earliest = std::max({run.leased_at, run.pending_at, run.started_at});
  return std::max(earliest, std::min(reported, world.now()));
}

void advance_run(World& world, Holding& holding, const RunReport& report, Time at) {
  const bool runs = report.kind == ReportKind::running;
  const RunState state = runs ? RunState::running : RunState::pending;
  if (state <= holding.run.state) return;
  Job& job = world.jobs[holding.job];
  world.journal.move(holding.run, state, at);
  world.journal.move(job, runs ? JobState::running : JobState::pending);
  world.journal
      .event(runs ? EventKind::running : EventKind::pending, job, world.now(), &holding.run)
      .pod_uid = report.pod_uid;
}

}  // namespace

void refresh_fleet(World& world, std::span<const ExecutorRecord> records) {
  absl::flat_hash_set<const Executor*> recorded;
  for (const ExecutorRecord& record : records) {
    Executor& executor = world.site.executor(record.shape->name);
    executor.last_heard = std::max(executor.last_heard, record.last_heard);
    recorded.insert(&executor);
    update_cluster(world, executor, record);
  }
  for (Executor& executor : world.site.executors()) {
    if (recorded.contains(&executor) || executor.cluster->shape == nullptr) continue;
    update_cluster(world, executor, {});
    executor.last_heard = Time{};
  }
  world.site.advance(world.now());
}

void take_listing(World& world, const RunListing& listing) {
  Executor& executor = world.site.executor(listing.executor);
  executor.last_heard = world.now();
  executor.instance = listing.instance;
  if (!std::exchange(executor.connected, true)) world.site.unsettle();
  world.site.advance(world.now());
  set_room(world, executor, listing.room);

  const std::uint64_t number = ++executor.listings;
  std::map<RunId, std::string> strangers;
  for (const ListedRun& listed : listing.runs) {
    Holding* holding = world.holdings.find(listed.run);
    bool must_stop = listing.resend;
    if (holding != nullptr && holding->node->cluster == executor.cluster) {
      holding->listed_in = number;
      world.holdings.acknowledge(*holding);
      must_stop = must_stop && holding->phase == Phase::stopping &&
                  std::exchange(holding->sent_in, world.journal.batch()) != world.journal.batch();
    } else {
      strangers.emplace(listed.run, listed.node);
      must_stop = must_stop || !executor.strangers.contains(listed.run);
    }
    if (must_stop) world.journal.send(Stop{listing.executor, listed.run});
  }
  set_strangers(world, executor, std::move(strangers));

  std::vector<Ref> unlisted = world.holdings.in_cluster(*executor.cluster);
  std::erase_if(unlisted, [&](Ref ref) { return world.holdings[ref].listed_in == number; });
  for_each_run(world, unlisted, [&](Holding& run) { handle_unlisted(world, run, listing); });
}

void take_report(World& world, std::string_view executor, const RunReport& report) {
  const bool is_over = report.kind > ReportKind::running;
  Holding* holding = world.holdings.find(report.run);
  if (holding == nullptr || holding->node->cluster->name != executor) {
    Executor& reporter = world.site.executor(executor);
    if (!is_over) return;
    const auto stranger = reporter.strangers.extract(report.run);
    Node* node =
        stranger ? world.site.fleet.find_node({std::string(executor), stranger.mapped()}) : nullptr;
    if (node != nullptr) world.site.flag(*node);
    return;
  }
  world.holdings.acknowledge(*holding);
  if (holding->phase == Phase::stopping) {
    if (is_over) world.holdings.release(*holding);
    return;
  }
  const Time at = plausible_time(world, holding->run, report.at);
  const auto failure = [&] {
    if (report.failure && !report.failure->message.empty()) return report.failure;
    auto worded = std::make_shared<Failure>(report.failure ? *report.failure : Failure());
    worded->message = "The executor gave no reason.";
    return FailurePtr(worded);
  };
  switch (report.kind) {
    case ReportKind::pending:
    case ReportKind::running:
      return advance_run(world, *holding, report, at);
    case ReportKind::succeeded:
      return succeed(world, *holding, at);
    case ReportKind::failed:
      return fail_run(world, *holding, failure(), at);
    case ReportKind::returned:
      return return_run(world, *holding, failure(), report.attempted, at);
    case ReportKind::preempted:
      return preempt_job(world, world.jobs[holding->job],
                         {.failure = failure(), .presence = Presence::gone});
    case ReportKind::stopped:
      return lose_run(world, *holding, "The executor stopped the run unasked.", Presence::gone);
  }
}

void lose_homeless_runs(World& world) {
  for (Executor& executor : world.site.executors()) {
    for (const auto& [name, node] : executor.cluster->nodes) {
      if (node.shape == nullptr) lose_runs_on(world, node);
    }
    if (executor.cluster->shape == nullptr) forget_runs_of(world, executor);
  }
}

void expire_leases(World& world) {
  for (Executor& executor : world.site.executors()) {
    if (executor.occupants == 0 || world.now() < lease_expiry(world, executor)) continue;
    executor.connected = false;
    world.site.unsettle();
    for (const auto& [name, node] : executor.cluster->nodes) withdraw_claims_on(world, node);
    const std::string reason =
        fmt::format("Executor {} has been silent for {}.", executor.cluster->name,
                    format_duration(world.site.config.lease_timeout));
    for_each_run(world, world.holdings.in_cluster(*executor.cluster), [&](Holding& run) {
      if (run.phase == Phase::live) lose_run(world, run, reason, Presence::held);
    });
  }
}

std::optional<Time> next_lease_expiry(World& world) {
  std::optional<Time> next;
  for (const Executor& executor : world.site.executors()) {
    if (executor.occupants == 0) continue;
    next = std::min(next.value_or(Time::max()), lease_expiry(world, executor));
  }
  return next;
}

}  // namespace berth::scheduler
