#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/ids.h"
#include "model/node.h"
#include "model/scheduling_key.h"
#include "nodedb/fleet.h"
#include "scheduler/state/capacity/maintenance.h"
#include "scheduler/state/capacity/templates.h"
#include "scheduler/state/change_tracker.h"

namespace berth::scheduler {

// For this long after a start, runs that we do not know may be victims that are still stopping.
constexpr Duration recovery_period = std::chrono::minutes(5);

// The process that serves a cluster.
struct Executor {
  Cluster* cluster = nullptr;
  Time last_heard;
  bool connected = false;
  // Until then, a disconnected executor is expected back.
  Time expected_until;
  std::uint64_t instance = 0;
  // Claims and leases that it has yet to confirm.
  std::uint32_t unacknowledged = 0;
  // What is left to lease of the most that it asked for, and how much of that claims have taken.
  std::optional<std::vector<std::pair<Slot, Wide>>> room;
  Totals claimed;
  std::optional<Cordon> cordon;
  // Runs that it holds and we do not know, each with its node's name; and their counts by node.
  std::map<RunId, std::string> unknown_runs;
  std::map<std::string, std::uint32_t> nodes_with_unknown_runs;
};

// A busy cluster will take leases again in a moment, so nothing is preempted or reserved for want
// of it.
enum class Availability : std::uint8_t { open, busy, closed };

// What there is to hand out at this moment: the pools, their nodes, and whether each cluster takes
// work. Pools and executors keep their addresses, and every change reaches the tracker.
class Capacity {
 public:
  Capacity(const SchedulingConfig& config, Time start, ChangeTracker& changes);

  [[nodiscard]] const SchedulingConfig& config() const { return config_; }
  [[nodiscard]] Time loaded() const { return loaded_; }
  [[nodiscard]] Time now() const { return now_; }
  // Time never goes back. Executors that have been quiet for too long fall silent.
  void advance(Time now);
  [[nodiscard]] std::optional<Time> next_change_of_availability() const;

  [[nodiscard]] nodedb::Fleet& fleet() { return fleet_; }
  [[nodiscard]] const nodedb::Fleet& fleet() const { return fleet_; }

  [[nodiscard]] Maintenance& maintenance() { return maintenance_; }
  [[nodiscard]] const Maintenance& maintenance() const { return maintenance_; }

  // Makes the pool if it is new.
  const Pool& pool(std::string_view name) { return entry(fleet_.pool(name)); }
  // Among the known pools. Null if there is none.
  [[nodiscard]] const Pool* find_pool(std::string_view name) const {
    const auto found = std::ranges::find(known_pools_, name, &Pool::name);
    return found == known_pools_.end() ? nullptr : *found;
  }
  // Null for a node that has gone.
  [[nodiscard]] const Pool* pool_of(const Node& node) const {
    return node.group == nullptr ? nullptr : &pools_[node.group->pool->id()];
  }
  [[nodiscard]] const std::deque<Pool>& all_pools() const { return pools_; }
  // Those that are configured or reported: in configured order, then by name.
  [[nodiscard]] const std::vector<const Pool*>& known_pools() const { return known_pools_; }
  [[nodiscard]] bool takes_work(const Pool& pool) const {
    return pool.is_configured || config_.pools.empty();
  }

  [[nodiscard]] const std::vector<const Template*>& templates() const {
    return templates_.offered();
  }

  [[nodiscard]] const std::vector<Slot>& floating_slots() const { return floating_slots_; }
  // What a job counts for: its request and a pod slot. Until it has a node, memory of a GPU counts
  // for the largest part that it could come to.
  [[nodiscard]] Amounts charge_of(const SchedulingKey& key) const;
  // The part of a charge that a node must provide.
  [[nodiscard]] Need need_of(const SchedulingKey& key, const Amounts& charge) const;

  // Makes the executor if it is new.
  const Executor& executor(std::string_view name);
  [[nodiscard]] const Executor& executor(const Cluster& cluster) const {
    return executors_[cluster.id];
  }
  [[nodiscard]] const std::deque<Executor>& executors() const { return executors_; }
  [[nodiscard]] Availability availability(const Cluster& cluster, const Totals& request) const;
  // The room that runs could yet be given on the group's nodes. Negative while claims overdraw it.
  [[nodiscard]] Totals unused(const nodedb::NodeGroup& group) const;
  // Whether a job could be placed there, now or once its cluster is no longer busy.
  [[nodiscard]] bool is_usable(const Node& node, const Totals& request) const {
    return node.takes_work() && availability(*node.cluster, request) != Availability::closed;
  }

  // Takes an entry of the executor repository. An empty one drops the executor's nodes.
  nodedb::FleetChange update(const Executor& executor, const ExecutorRecord& record);
  void set_cordon(const NodeAddress& address, std::optional<Cordon> cordon);
  // `room` is the most that leases may request until the next call.
  void hear_from(const Executor& executor, std::uint64_t instance,
                 const std::optional<ResourceList>& room);
  // It is expected back for a short while.
  void disconnect(const Executor& executor);
  void give_up_on(const Executor& executor);
  void set_unknown_runs(const Executor& executor, std::map<RunId, std::string> runs);
  void forget_unknown_run(const Executor& executor, RunId run);

  // These three are for the allocations in a cluster. A negative sign takes one back.
  void count_unacknowledged(const Cluster& cluster, int sign);
  void count_claimed(const Cluster& cluster, const Amounts& charge, int sign);
  void count_leased(const Cluster& cluster, const Amounts& charge, int sign);

 private:
  Pool& entry(const nodedb::NodeDb& nodes);
  Executor& entry(const Executor& executor) { return executors_[executor.cluster->id]; }
  void notice_silence(const Executor& executor);
  void measure_pools();
  void measure_headroom();
  void list_shared_slots(Pool& pool) const;
  void add_overhead(std::string_view runtime_class, Amounts& charge) const;
  // Gives a node the cordon and the unknown runs that name it.
  void flag(const Executor& executor, const std::string& node_name);

  const SchedulingConfig& config_;
  const Time loaded_;
  ChangeTracker& changes_;
  Time now_;
  nodedb::Fleet fleet_;
  Maintenance maintenance_{fleet_, changes_};
  std::deque<Pool> pools_;
  std::vector<const Pool*> known_pools_;
  std::deque<Executor> executors_;
  Templates templates_;
  std::vector<Slot> floating_slots_;
  std::map<NodeAddress, Cordon> node_cordons_;
};

}  // namespace berth::scheduler
