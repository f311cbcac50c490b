#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "model/changes.h"
#include "scheduler/answers.h"
#include "scheduler/state/by_id.h"
#include "scheduler/state/capacity/capacity.h"
#include "scheduler/state/counterparts.h"
#include "scheduler/state/runs/run_time.h"
#include "scheduler/state/work_meter.h"

namespace berth::scheduler {

// What is asked of one template, and how that has gone.
struct NodeRequest {
  // Its nodes that are up, and those that are down for another reason than being new.
  std::vector<const Node*> up;
  std::uint32_t down = 0;
  // The ids of both.
  absl::flat_hash_set<std::uint32_t> settled;

  // When a new node would go into maintenance, or would have.
  Time closes_at = Time::max();

  std::uint32_t awaited = 0;
  std::vector<GangDemand> gangs;
  // Since it was made, or its latest node came up.
  Time waiting_since;

  Time paused_until;
  std::string failure;
  std::uint64_t failures = 0;
};

// The requests for nodes. None is stored: a new leader works them out again from the waiting jobs.
class NodeRequests {
 public:
  NodeRequests(const Capacity& capacity, WorkMeter& work) : capacity_(capacity), work_(work) {}

  [[nodiscard]] const NodeRequest& of(const Template& source) const { return requests_[source.id]; }
  // How many more nodes it may have than those that are settled.
  [[nodiscard]] std::uint32_t room_to_grow(const Template& source) const;
  [[nodiscard]] bool is_paused(const Template& source) const {
    return of(source).paused_until > capacity_.now();
  }
  [[nodiscard]] bool closes_too_soon(const Template& source, std::uint32_t limit_seconds) const {
    return expected_end(capacity_.now(), limit_seconds) > of(source).closes_at;
  }
  // Whether it can be asked for a job with that time limit.
  [[nodiscard]] bool is_open(const Template& source, std::uint32_t limit_seconds) const {
    return source.is_offered && !is_paused(source) && !closes_too_soon(source, limit_seconds) &&
           capacity_.availability(source.cluster(), {}) != Availability::closed;
  }

  // Counts the nodes, and fails the requests that have timed out. `up` lasts for this round.
  void review();
  void ask(const Template& source, std::uint32_t nodes, std::vector<GangDemand> gangs);
  // Does nothing unless nodes are awaited.
  void fail(std::string_view cluster, std::string_view name, std::string reason);
  // Timeouts and pauses go on from where they stood.
  void take_over_from(const NodeRequests& earlier, const Counterparts& same);
  // The next timeout, or end of a pause.
  [[nodiscard]] std::optional<Time> next_change() const;

  // The executor may have missed what it was told.
  void forget_told(const std::string& cluster) { told_.erase(cluster); }
  // What each executor with templates has yet to be told.
  [[nodiscard]] std::vector<NodeDemand> take_news();

  [[nodiscard]] std::vector<TemplateStanding> standings() const;

 private:
  void count_nodes(const Template& source);
  void fail(const Template& source, std::string reason);

  const Capacity& capacity_;
  WorkMeter& work_;
  ById<NodeRequest> requests_;
  std::map<std::string, std::vector<TemplateDemand>> told_;
};

}  // namespace berth::scheduler
