#include "scheduler/site.h"

#include <algorithm>

namespace berth::scheduler {

Site::Site(SchedulingConfig settings, Time start)
    : config(std::move(settings)), started(start), now_(start) {
  for (const std::string& name : config.supported_resources) fleet.slots().add(name);
  for (const FloatingResource& floating : config.floating_resources) {
    floating_slots_.push_back(fleet.slots().add(floating.name));
  }
  for (const auto& [name, rules] : config.priority_classes) {
    classes_.push_back({static_cast<std::uint32_t>(classes_.size()), name, rules});
  }
  for (const PoolConfig& entry : config.pools) {
    Pool& configured = pool(entry.name);
    configured.config = entry;
    configured.is_configured = true;
  }
  for (const PoolConfig& entry : config.pools) {
    for (const std::string& lender : entry.away_pools) {
      pool(entry.name).lenders.push_back(&pool(lender));
      pool(lender).borrowers.push_back(&pool(entry.name));
    }
  }
  measure_pools();
}

void Site::advance(Time now) {
  const Time before = std::exchange(now_, std::max(now, now_));
  if (before < started + recovery_period && started + recovery_period <= now_) unsettle();
  for (Executor& executor : executors_) {
    fleet.set_silent(*executor.cluster, now_ - executor.last_heard > config.executor_timeout);
    const bool given_up = before < executor.expected_until && executor.expected_until <= now_;
    if (given_up && !executor.connected) unsettle();
  }
}

std::optional<Time> Site::next_change_of_availability() const {
  Time next = Time::max();
  for (const Executor& executor : executors_) {
    if (executor.cluster->silent) continue;
    next = std::min(next, executor.last_heard + config.executor_timeout + Duration(1));
    if (!executor.strangers.empty() && started + recovery_period > now_)
      next = std::min(next, started + recovery_period);
    if (!executor.connected && executor.expected_until > now_) {
      next = std::min(next, executor.expected_until);
    }
  }
  return next == Time::max() ? std::nullopt : std::optional(next);
}

Pool& Site::pool(const nodedb::NodeDb& nodes) {
  while (pools_.size() <= nodes.id()) {
    nodedb::NodeDb& next = fleet.pools()[pools_.size()];
    pools_.emplace_back().nodes = &next;
  }
  return pools_[nodes.id()];
}

Executor& Site::executor(const Cluster& cluster) {
  if (cluster.id == executors_.size()) {
    executors_.push_back(
        {.cluster = fleet.find_cluster(cluster.name), .expected_until = now_ + reconnect_patience});
  }
  return executors_.at(cluster.id);
}

Queue& Site::queue(std::uint32_t id) {
  while (queues_.size() <= id)
    queues_.push_back({.id = static_cast<std::uint32_t>(queues_.size())});
  return queues_[id];
}

void Site::measure_pools() {
  known_pools_.clear();
  for (const PoolConfig& entry : config.pools) known_pools_.push_back(&pool(entry.name));
  for (const nodedb::NodeDb& nodes : fleet.pools()) {
    if (!pool(nodes).is_configured && nodes.size() > 0) known_pools_.push_back(&pool(nodes));
  }
  std::sort(known_pools_.begin() + std::ssize(config.pools), known_pools_.end(),
            [](const Pool* a, const Pool* b) { return a->name() < b->name(); });

  for (Pool& each : pools_) {
    each.capacity = each.nodes->capacity();
    if (each.nodes->size() == 0) {
      for (const Pool* lender : each.lenders) each.capacity.add(lender->nodes->capacity());
    }
    for (const FloatingResource& floating : config.floating_resources) {
      const auto amount = floating.by_pool.find(each.name());
      each.capacity.set(fleet.slots().add(floating.name),
                        amount == floating.by_pool.end() ? 0 : amount->second);
    }
    each.fairness_scales.clear();
    for (const auto& name : each.config.fairness_resources.value_or(config.fairness_resources)) {
      const std::optional<Slot> slot = fleet.slots().find(name);
      if (!slot || each.capacity[*slot] <= 0) continue;
      each.fairness_scales.emplace_back(*slot, static_cast<double>(each.capacity[*slot]));
    }
  }
}

const JobClass& Site::job_class(const std::string& name) {
  const std::string& wanted = name.empty() ? config.default_priority_class : name;
  const auto known = std::ranges::find(classes_, wanted, &JobClass::name);
  if (known != classes_.end()) return *known;
  const auto fallback = config.priority_classes.find(config.default_priority_class);
  const int priority = fallback == config.priority_classes.end() ? 0 : fallback->second.priority;
  return classes_.emplace_back(
      JobClass{static_cast<std::uint32_t>(classes_.size()), wanted, {.priority = priority}});
}

std::vector<Toleration> Site::tolerations_for(const AwayNodeType& type) const {
  std::vector<Toleration> tolerations;
  const auto taints = config.well_known_node_types.find(type.well_known_node_type);
  if (taints == config.well_known_node_types.end()) return tolerations;
  for (const Taint& taint : taints->second) {
    const bool any_value = taint.value == "*";
    tolerations.push_back({taint.key, any_value ? "" : taint.value, any_value, taint.effect});
  }
  return tolerations;
}

Amounts Site::charge_of(const SchedulingKey& key) const {
  Amounts charge = fleet.slots().to_dense(key.request);
  charge.set(nodedb::pods_slot, nodedb::one_pod);
  return charge;
}

Amounts Site::need_of(Amounts charge) const {
  for (const Slot slot : floating_slots_) {
    if (slot < charge.size()) charge.set(slot, 0);
  }
  return charge;
}

Availability Site::availability(const Cluster& cluster, const Totals& request) const {
  const Executor& executor = executors_[cluster.id];
  if (cluster.silent || executor.cordon) return Availability::closed;
  if (!executor.connected) {
    return now_ < executor.expected_until ? Availability::busy : Availability::closed;
  }
  if (executor.room) {
    for (const auto& [slot, left] : *executor.room) {
      if (request[slot] > left) return Availability::closed;
    }
  }
  const bool is_behind = executor.unacknowledged >= config.max_unacknowledged_jobs_per_executor;
  return is_behind ? Availability::busy : Availability::open;
}

void Site::set_cordon(const NodeAddress& address, std::optional<Cordon> cordon) {
  if (address.node.empty()) {
    executor(address.executor).cordon = std::move(cordon);
  } else {
    node_cordons_.erase(address);
    if (cordon) node_cordons_.emplace(address, std::move(*cordon));
    if (Node* node = fleet.find_node(address)) flag(*node);
  }
  unsettle();
}

void Site::flag(Node& node) {
  const bool cordoned =
      !node_cordons_.empty() && node_cordons_.contains({node.cluster->name, node.name});
  const bool has_stranger =
      std::ranges::any_of(executor(*node.cluster).strangers,
                          [&](const auto& stranger) { return stranger.second == node.name; });
  if (cordoned == node.cordoned && has_stranger == node.has_stranger) return;
  nodedb::NodeDb::edit(node, [&](Node& edited) {
    edited.cordoned = cordoned;
    edited.has_stranger = has_stranger;
  });
  unsettle();
}

void Site::unsettle() {
  for (Pool& each : pools_) {
    each.gain_room();
    ++each.condition_version;
  }
}

}  // namespace berth::scheduler
