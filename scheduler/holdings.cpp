#include "scheduler/holdings.h"

namespace berth::scheduler {
namespace {

template <typename Set>
void include_if(Set& set, const typename Set::value_type& item, bool included) {
  if (included) {
    set.insert(item);
  } else {
    set.erase(item);
  }
}

}  // namespace

Holding& Holdings::add(Holding holding) {
  holding.self = holdings_.allocate();
  holding.serial = ++serials_;
  Holding& added = holdings_[holding.self] = std::move(holding);
  Node& node = *added.node;
  added.host = node.group == nullptr ? nullptr : &site_.pool(*node.group->pool);
  node.runs.push_back(added.self);
  nodedb::NodeDb::edit(node, [&](Node& edited) { edited.taken.add(added.need); });
  if (added.phase != Phase::claim) by_run_.emplace(added.run.id, added.self);
  count(added, 1);
  return added;
}

void Holdings::release(Holding& holding) {
  count(holding, -1);
  Node& node = *holding.node;
  std::erase(node.runs, holding.self);
  nodedb::NodeDb::edit(node, [&](Node& edited) { edited.taken.subtract(holding.need); });
  if (Pool* host = holding.host) {
    host->gain_room();
    ++host->releases;
    if (!host->stopping.is_zero() && !leaving(node).is_zero()) host->emptying[node.id] = &node;
  }
  wake_capped(holding);
  if (holding.phase != Phase::claim) by_run_.erase(holding.run.id);
  holdings_.free(holding.self);
}

void Holdings::begin_stopping(Holding& holding) {
  edit(holding, [](Holding& edited) {
    edited.phase = Phase::stopping;
    edited.ends = Time{};
  });
  if (Pool* host = holding.host) {
    host->emptying[holding.node->id] = holding.node;
    host->dirty = true;
    ++host->releases;
  }
  wake_capped(holding);
}

void Holdings::open(Holding& claim, Time ends) {
  by_run_.emplace(claim.run.id, claim.self);
  // Most claims are leased in the round that made them, and keep their places in the indexes.
  if (claim.run.leased_at == site_.now()) {
    claim.phase = Phase::live;
    ++claim.pool->account(*claim.queue).running_jobs;
    ++claim.queue->running_jobs;
    return;
  }
  edit(claim, [&](Holding& edited) {
    edited.phase = Phase::live;
    edited.run.leased_at = site_.now();
    edited.ends = ends;
  });
}

void Holdings::acknowledge(Holding& holding) {
  count_unacknowledged(holding, -1);
  holding.acknowledged = true;
  holding.missed = 0;
}

Holding* Holdings::find(RunId run) {
  const auto found = by_run_.find(run);
  return found == by_run_.end() ? nullptr : &holdings_[found->second];
}

Amounts Holdings::leaving(const Node& node) {
  Amounts sum;
  for (const Ref ref : node.runs) {
    if (holdings_[ref].is_about_to_leave()) sum.add(holdings_[ref].need);
  }
  return sum;
}

std::vector<Ref> Holdings::in_cluster(const Cluster& cluster) const {
  std::vector<Ref> refs;
  for (const auto& [name, node] : cluster.nodes) {
    refs.insert(refs.end(), node.runs.begin(), node.runs.end());
  }
  return refs;
}

void Holdings::count(Holding& holding, int sign) {
  Executor& executor = site_.executor(*holding.node->cluster);
  const bool is_stopping = holding.phase == Phase::stopping;
  (is_stopping ? executor.stopping : executor.occupants) += sign;
  count_unacknowledged(holding, sign);
  if (!is_stopping) count_charge(holding, sign);

  Pool* host = holding.host;
  if (host == nullptr) return;
  ++host->changes;
  include_if(host->endings, {holding.ends, holding.serial, holding.self}, sign > 0);
  host->occupied.add(holding.need, sign);
  if (is_stopping) host->stopping.add(holding.need, sign);
  if (is_stopping || !holding.job_class->rules.preemptible || holding.job == no_ref) return;
  const Evictable entry{holding.rank(), holding.run.leased_at, holding.serial, holding.self};
  include_if(host->evictable, entry, sign > 0);
  if (host == holding.pool) include_if(host->account(*holding.queue).evictable, entry, sign > 0);
  host->sizes.count(holding.need, sign);
}

void Holdings::count_charge(Holding& holding, int sign) {
  Account& account = holding.pool->account(*holding.queue);
  account.usage.allocated.add(holding.charge, sign);
  usage_of(account, *holding.job_class).allocated.add(holding.charge, sign);
  holding.pool->allocated.add(holding.charge, sign);
  holding.queue->allocated.add(holding.charge, sign);
  if (holding.phase != Phase::live) return;
  account.running_jobs += sign;
  holding.queue->running_jobs += sign;
}

void Holdings::count_unacknowledged(const Holding& holding, int sign) {
  if (holding.acknowledged || holding.phase == Phase::stopping) return;
  std::uint32_t& count = site_.executor(*holding.node->cluster).unacknowledged;
  if (sign < 0 && count == site_.config.max_unacknowledged_jobs_per_executor) {
    for (Pool& pool : site_.all_pools()) pool.gain_room();
  }
  count += sign;
}

void Holdings::wake_capped(const Holding& holding) {
  holding.pool->dirty = true;
  if (holding.queue->spec.amount_caps.empty()) return;
  for (Pool& pool : site_.all_pools()) pool.dirty = true;
}

}  // namespace berth::scheduler
