#include "scheduler/state/capacity/capacity.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

constexpr Duration reconnect_patience = std::chrono::seconds(15);

// Zero is not stored, so GPUs, CPUs and memory are capped even when the list lacks them.
std::vector<std::pair<Slot, Wide>> to_limits(const Amounts& amounts) {
  std::vector<std::pair<Slot, Wide>> limits;
  for (Slot slot = 0; slot < std::max(amounts.size(), nodedb::pods_slot); ++slot) {
    if (slot < nodedb::pods_slot || amounts[slot] > 0) limits.emplace_back(slot, amounts[slot]);
  }
  return limits;
}

bool awaits_gpu_part(const SchedulingKey& key) {
  return key.gpu_memory > 0 && key.request.get(resource::gpu) == 0;
}

}  // namespace

Capacity::Capacity(const SchedulingConfig& config, Time start, ChangeTracker& changes)
    : config_(config),
      loaded_(start),
      changes_(changes),
      now_(start),
      fleet_(config.topology_levels) {
  changes_.set_time(start);
  for (const std::string& name : config.supported_resources) fleet_.slots().add(name);
  for (const FloatingResource& floating : config.floating_resources) {
    floating_slots_.push_back(fleet_.slots().add(floating.name));
  }
  for (const PoolConfig& settings : config.pools) {
    Pool& configured = entry(fleet_.pool(settings.name));
    configured.config = settings;
    configured.is_configured = true;
  }
  for (const PoolConfig& settings : config.pools) {
    Pool& borrower = entry(fleet_.pool(settings.name));
    for (const std::string& name : settings.away_pools) {
      Pool& lender = entry(fleet_.pool(name));
      borrower.lenders.push_back(&lender);
      lender.borrowers.push_back(&borrower);
    }
  }
  measure_pools();
}

void Capacity::advance(Time now) {
  if (now <= now_) return;
  const Time before = std::exchange(now_, now);
  changes_.set_time(now);
  const auto has_come = [&](Time time) { return before < time && time <= now; };
  const auto is_given_up = [&](const Executor& executor) {
    return !executor.connected && has_come(executor.expected_until);
  };
  if (has_come(loaded_ + recovery_period) || std::ranges::any_of(executors_, is_given_up)) {
    changes_.conditions_changed();
  }
  for (const Executor& executor : executors_) notice_silence(executor);
}

void Capacity::notice_silence(const Executor& executor) {
  fleet_.set_silent(*executor.cluster, now_ - executor.last_heard > config_.executor_timeout);
}

std::optional<Time> Capacity::next_change_of_availability() const {
  Time next = Time::max();
  for (const Executor& executor : executors_) {
    if (executor.cluster->silent) continue;
    next = std::min(next, executor.last_heard + config_.executor_timeout + Duration(1));
    if (!executor.unknown_runs.empty() && loaded_ + recovery_period > now_) {
      next = std::min(next, loaded_ + recovery_period);
    }
    if (!executor.connected && executor.expected_until > now_) {
      next = std::min(next, executor.expected_until);
    }
  }
  return next == Time::max() ? std::nullopt : std::optional(next);
}

Pool& Capacity::entry(const nodedb::NodeDb& nodes) {
  while (pools_.size() <= nodes.id()) {
    nodedb::NodeDb& next = fleet_.pools()[pools_.size()];
    pools_.push_back({.id = next.id(), .nodes = &next});
    changes_.add_pool();
  }
  return pools_[nodes.id()];
}

void Capacity::measure_headroom() {
  for (Pool& each : pools_) {
    each.templates.clear();
    each.headroom = {};
  }
  for (const Template* source : templates()) {
    Pool& growing = entry(fleet_.pool(source->spec.node.pool));
    growing.templates.push_back(source);
    growing.headroom.add(source->sample.allocatable,
                         std::max<Wide>(source->spec.max_nodes - std::ssize(source->nodes), 0));
  }
}

void Capacity::measure_pools() {
  measure_headroom();
  known_pools_.clear();
  for (const PoolConfig& settings : config_.pools) known_pools_.push_back(&pool(settings.name));
  for (const nodedb::NodeDb& nodes : fleet_.pools()) {
    const Pool& each = entry(nodes);
    if (!each.is_configured && each.is_reported()) known_pools_.push_back(&each);
  }
  std::sort(known_pools_.begin() + std::ssize(config_.pools), known_pools_.end(),
            [](const Pool* a, const Pool* b) { return a->name() < b->name(); });

  for (Pool& each : pools_) {
    each.capacity = each.nodes->capacity();
    if (each.nodes->size() == 0) {
      for (const Pool* lender : each.lenders) each.capacity.add(lender->nodes->capacity());
    }
    for (const FloatingResource& floating : config_.floating_resources) {
      const auto amount = floating.by_pool.find(each.name());
      each.capacity.set(fleet_.slots().add(floating.name),
                        amount == floating.by_pool.end() ? 0 : amount->second);
    }
    list_shared_slots(each);
  }
}

void Capacity::list_shared_slots(Pool& pool) const {
  const std::vector<std::string> chosen =
      pool.config.fairness_resources.value_or(config_.fairness_resources);
  pool.shared_slots.clear();
  pool.device_slots.clear();
  for (Slot slot = 0; slot < pool.capacity.size(); ++slot) {
    const std::string& name = fleet_.slots().name(slot);
    const bool is_floating = std::ranges::count(floating_slots_, slot) > 0;
    const bool counts = chosen.empty() ? !is_floating : std::ranges::count(chosen, name) > 0;
    if (!counts || pool.capacity[slot] <= 0) continue;
    pool.shared_slots.push_back(slot);
    if (is_device(name) && !is_floating) pool.device_slots.push_back(slot);
  }
}

Amounts Capacity::charge_of(const SchedulingKey& key) const {
  Amounts charge = fleet_.slots().to_dense(key.request);
  if (!key.runtime_class.empty() && !key.states_overhead) add_overhead(key.runtime_class, charge);
  charge.set(nodedb::pods_slot, nodedb::one_pod);
  if (awaits_gpu_part(key)) {
    const auto smallest = fleet_.gpu_memories().lower_bound(key.gpu_memory);
    charge.set(nodedb::gpu_slot, smallest == fleet_.gpu_memories().end()
                                     ? one_gpu
                                     : nodedb::part_for_memory(key.gpu_memory, smallest->first));
  }
  return charge;
}

// A job has one size wherever it goes, so where clusters differ the largest overhead counts.
void Capacity::add_overhead(std::string_view runtime_class, Amounts& charge) const {
  Amounts most;
  for (const Executor& executor : executors_) {
    const auto& shape = executor.cluster->shape;
    if (const RuntimeClass* runtime = shape ? shape->find_runtime_class(runtime_class) : nullptr) {
      most.raise_to(fleet_.slots().to_dense(runtime->overhead));
    }
  }
  for (Slot slot = 0; slot < most.size(); ++slot) {
    charge.set(
        slot, std::min(charge[slot], std::numeric_limits<Amount>::max() - most[slot]) + most[slot]);
  }
}

Need Capacity::need_of(const SchedulingKey& key, const Amounts& charge) const {
  Need need{charge};
  for (const Slot slot : floating_slots_) {
    if (slot < need.size()) need.set(slot, 0);
  }
  if (awaits_gpu_part(key) && !fleet_.gpu_memories().empty()) {
    need.gpu_memory = key.gpu_memory;
    need.set(nodedb::gpu_slot, need.gpus_with(fleet_.gpu_memories().rbegin()->first));
  }
  if (need.shares_gpu()) need.tenant = nodedb::tenant_of(key.pod_namespace);
  return need;
}

const Executor& Capacity::executor(std::string_view name) {
  Cluster& cluster = fleet_.cluster(name);
  if (cluster.id == executors_.size()) {
    executors_.push_back({.cluster = &cluster, .expected_until = now_ + reconnect_patience});
  }
  return executors_[cluster.id];
}

Availability Capacity::availability(const Cluster& cluster, const Totals& request) const {
  const Executor& executor = executors_[cluster.id];
  if (cluster.silent || executor.cordon) return Availability::closed;
  if (!executor.connected) {
    return now_ < executor.expected_until ? Availability::busy : Availability::closed;
  }
  if (executor.room) {
    for (const auto& [slot, left] : *executor.room) {
      if (request[slot] > 0 && request[slot] > left - executor.claimed[slot]) {
        return Availability::closed;
      }
    }
  }
  const bool is_behind = executor.unacknowledged >= config_.max_unacknowledged_jobs_per_executor;
  return is_behind ? Availability::busy : Availability::open;
}

Totals Capacity::unused(const nodedb::NodeGroup& group) const {
  if (availability(*group.cluster, {}) == Availability::closed) return {};
  Totals room = group.free;
  room.subtract(group.debts);
  return room;
}

nodedb::FleetChange Capacity::update(const Executor& executor, const ExecutorRecord& record) {
  Cluster& cluster = *executor.cluster;
  entry(executor).last_heard =
      record.shape == nullptr ? Time{} : std::max(executor.last_heard, record.last_heard);
  const bool has_new_shape = record.shape != cluster.shape;
  nodedb::FleetChange change = fleet_.update(cluster, record.shape, record.conditions);
  notice_silence(executor);
  const bool can_grow = has_new_shape && templates_.follow(fleet_, cluster);
  if (can_grow || !change.reshaped.empty() || !change.gone.empty()) measure_pools();
  for (Node* node : change.reshaped) maintenance_.follow(*node);
  for (const Node* node : change.reshaped) flag(executor, node->name);
  for (Node* node : change.in_new_condition) {
    if (const Pool* pool = pool_of(*node)) changes_.node_changed(*pool, *node);
  }
  if (!change.in_new_condition.empty()) changes_.conditions_changed();
  return change;
}

void Capacity::set_cordon(const NodeAddress& address, std::optional<Cordon> cordon) {
  if (address.node.empty()) {
    entry(executor(address.executor)).cordon = std::move(cordon);
  } else {
    node_cordons_.erase(address);
    if (cordon) node_cordons_.emplace(address, std::move(*cordon));
    if (const Cluster* cluster = fleet_.find_cluster(address.executor)) {
      flag(executor(*cluster), address.node);
    }
  }
  changes_.conditions_changed();
  changes_.begin_epoch_everywhere();
}

void Capacity::hear_from(const Executor& executor, std::uint64_t instance,
                         const std::optional<ResourceList>& room) {
  Executor& heard = entry(executor);
  heard.last_heard = now_;
  heard.instance = instance;
  notice_silence(executor);
  const auto limits =
      room ? std::optional(to_limits(fleet_.slots().to_dense(*room))) : std::nullopt;
  const bool is_back = !std::exchange(heard.connected, true);
  if (std::exchange(heard.room, limits) != limits || is_back) changes_.conditions_changed();
}

void Capacity::disconnect(const Executor& executor) {
  if (!std::exchange(entry(executor).connected, false)) return;
  entry(executor).expected_until = now_ + reconnect_patience;
}

void Capacity::give_up_on(const Executor& executor) {
  entry(executor).connected = false;
  changes_.conditions_changed();
}

void Capacity::set_unknown_runs(const Executor& executor, std::map<RunId, std::string> runs) {
  if (runs == executor.unknown_runs) return;
  Executor& holder = entry(executor);
  holder.unknown_runs = std::move(runs);
  const auto earlier = std::exchange(holder.nodes_with_unknown_runs, {});
  for (const auto& [run, node] : holder.unknown_runs) ++holder.nodes_with_unknown_runs[node];
  for (const auto& [node, count] : earlier) flag(executor, node);
  for (const auto& [node, count] : holder.nodes_with_unknown_runs) flag(executor, node);
}

void Capacity::forget_unknown_run(const Executor& executor, RunId run) {
  Executor& holder = entry(executor);
  const auto unknown = holder.unknown_runs.extract(run);
  if (!unknown || --holder.nodes_with_unknown_runs[unknown.mapped()] > 0) return;
  holder.nodes_with_unknown_runs.erase(unknown.mapped());
  flag(executor, unknown.mapped());
}

void Capacity::flag(const Executor& executor, const std::string& node_name) {
  const auto found = executor.cluster->nodes.find(node_name);
  if (found == executor.cluster->nodes.end()) return;
  Node& node = found->second;
  const bool cordoned =
      !node_cordons_.empty() && node_cordons_.contains({executor.cluster->name, node_name});
  const bool has_unknown_run = executor.nodes_with_unknown_runs.contains(node_name);
  if (cordoned == node.cordoned && has_unknown_run == node.has_unknown_run) return;
  nodedb::NodeDb::edit(node, [&](Node& edited) {
    edited.cordoned = cordoned;
    edited.has_unknown_run = has_unknown_run;
  });
  changes_.conditions_changed();
}

void Capacity::count_unacknowledged(const Cluster& cluster, int sign) {
  std::uint32_t& count = executors_[cluster.id].unacknowledged;
  if (sign < 0 && count == config_.max_unacknowledged_jobs_per_executor) {
    changes_.room_grew_everywhere();
  }
  count += sign;
}

void Capacity::count_claimed(const Cluster& cluster, const Amounts& charge, int sign) {
  Executor& executor = executors_[cluster.id];
  executor.claimed.add(charge, sign);
  if (!executor.room) return;
  sign > 0 ? changes_.conditions_tightened() : changes_.conditions_changed();
}

void Capacity::count_leased(const Cluster& cluster, const Amounts& charge, int sign) {
  Executor& executor = executors_[cluster.id];
  if (!executor.room) return;
  for (auto& [slot, left] : *executor.room) left -= sign * charge[slot];
  changes_.conditions_tightened();
}

}  // namespace berth::scheduler
