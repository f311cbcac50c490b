#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/node.h"
#include "model/scheduling_key.h"
#include "nodedb/fleet.h"
#include "scheduler/pool.h"

namespace berth::scheduler {

using nodedb::Cluster;

// The process that serves a cluster.
struct Executor {
  Cluster* cluster = nullptr;
  Time last_heard;
  bool connected = false;
  // Until then, a disconnected executor is expected back.
  Time expected_until;
  std::uint64_t instance = 0;
  std::uint64_t listings = 0;
  std::uint32_t unacknowledged = 0;
  // Live runs and claims.
  std::uint64_t occupants = 0;
  std::uint64_t stopping = 0;
  // What is left of the most that it asked to be leased.
  std::optional<std::vector<std::pair<Slot, Wide>>> room;
  std::optional<Cordon> cordon;
  // Runs that it holds and we do not know, each with its node's name.
  std::map<RunId, std::string> strangers;
};

// A busy cluster will take leases again in a moment, so nothing is preempted or reserved for want
// of it.
enum class Availability : std::uint8_t { open, busy, closed };

// The pools, clusters, queues and classes, and the time. All keep their addresses for ever.
class Site {
 public:
  Site(SchedulingConfig settings, Time start);

  const SchedulingConfig config;
  const Time started;
  nodedb::Fleet fleet;
  StartAllowance starts;

  [[nodiscard]] Time now() const { return now_; }
  // Time never goes back. Executors that have been quiet for too long fall silent.
  void advance(Time now);
  [[nodiscard]] std::optional<Time> next_change_of_availability() const;

  // Each makes the item if it is new.
  Pool& pool(std::string_view name) { return pool(fleet.pool(name)); }
  Pool& pool(const nodedb::NodeDb& nodes);
  Executor& executor(std::string_view name) { return executor(fleet.cluster(name)); }
  Executor& executor(const Cluster& cluster);
  Queue& queue(std::uint32_t id);

  [[nodiscard]] std::deque<Pool>& all_pools() { return pools_; }
  [[nodiscard]] std::deque<Executor>& executors() { return executors_; }
  [[nodiscard]] std::deque<Queue>& queues() { return queues_; }
  // Those that are configured or have nodes: in configured order, then by name.
  [[nodiscard]] const std::vector<Pool*>& known_pools() const { return known_pools_; }
  [[nodiscard]] bool takes_work(const Pool& pool) const {
    return pool.is_configured || config.pools.empty();
  }
  // Brings `known_pools` and the pools' capacities up to date with the fleet.
  void measure_pools();

  // A class that has left the configuration counts as the default one, but is never preempted.
  [[nodiscard]] const JobClass& job_class(const std::string& name);
  [[nodiscard]] const std::deque<JobClass>& classes() const { return classes_; }

  [[nodiscard]] std::vector<Toleration> tolerations_for(const AwayNodeType& type) const;

  [[nodiscard]] const std::vector<Slot>& floating_slots() const { return floating_slots_; }
  // What a job counts for: its request and a pod slot.
  [[nodiscard]] Amounts charge_of(const SchedulingKey& key) const;
  // The part of a charge that a node must provide.
  [[nodiscard]] Amounts need_of(Amounts charge) const;

  [[nodiscard]] Availability availability(const Cluster& cluster, const Totals& request) const;
  void set_cordon(const NodeAddress& address, std::optional<Cordon> cordon);
  // Gives a node that is new to the fleet the cordon and the strangers that name it.
  void flag(Node& node);
  // Makes every pool reconsider everything.
  void unsettle();

 private:
  Time now_;
  std::deque<Pool> pools_;
  std::vector<Pool*> known_pools_;
  std::deque<Executor> executors_;
  std::deque<Queue> queues_;
  std::deque<JobClass> classes_;
  std::vector<Slot> floating_slots_;
  std::map<NodeAddress, Cordon> node_cordons_;
};

// For this long after a start, runs that we do not know may be victims that are still stopping.
constexpr Duration recovery_period = std::chrono::minutes(5);
// How long a disconnected executor is expected back.
constexpr Duration reconnect_patience = std::chrono::seconds(15);

}  // namespace berth::scheduler
