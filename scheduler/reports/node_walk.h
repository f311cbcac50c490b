#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "scheduler/health/node_health.h"
#include "scheduler/placement/scoring/scorer.h"
#include "scheduler/state/reservations/reservations.h"
#include "scheduler/state/work_meter.h"

// What all surveys share.

namespace berth::scheduler {

struct SurveyParts {
  const jobdb::JobDb& jobs;
  const Capacity& capacity;
  const Runs& runs;
  const Reservations& reservations;
  const Scorer& scorer;
  const NodeHealth& health;
  // Tells this engine from those before it, whose slots and ids were others.
  std::uint64_t engine = 0;
};

// Goes through the nodes in the order of their addresses, which outlast any change of the fleet.
class NodeWalk {
 public:
  static constexpr Work work_per_node = 10;
  static constexpr Work work_per_step = 40'000;

  // Empty names allow all.
  void keep_to(std::string_view cluster, std::string_view node = {}) {
    only_ = {std::string(cluster), std::string(node)};
  }
  void start_at(NodeAddress first) { next_ = std::move(first); }
  // For work that a node's visit takes beyond the usual.
  void charge(Work work) { spent_ += work; }
  void end() { has_ended_ = true; }

  // Shows the next nodes, those that have gone but hold runs too. Returns whether all have been.
  template <typename Visitor>
  bool step(const nodedb::Fleet& fleet, const Visitor& visit) {
    spent_ = 0;
    const auto& clusters = fleet.clusters();
    for (auto entry = clusters.lower_bound(next_.executor); entry != clusters.end(); ++entry) {
      const Cluster& cluster = *entry->second;
      if (!only_.executor.empty() && only_.executor != cluster.name) continue;
      const std::string_view resumed = cluster.name == next_.executor ? next_.node : only_.node;
      auto node = cluster.nodes.lower_bound(std::max<std::string_view>(resumed, only_.node));
      for (; node != cluster.nodes.end() && !has_ended_; ++node) {
        if (!only_.node.empty() && only_.node != node->first) break;
        if (spent_ >= work_per_step) {
          next_ = {cluster.name, node->first};
          return false;
        }
        spent_ += work_per_node;
        visit(node->second);
      }
    }
    has_ended_ = true;
    return true;
  }

 private:
  NodeAddress only_;
  NodeAddress next_;
  Work spent_ = 0;
  bool has_ended_ = false;
};

struct SurveyProgress {
  std::uint64_t engine = 0;
  NodeWalk walk;
};

// Returns whether the survey is at its beginning.
template <typename Progress>
bool begin_if_new(std::shared_ptr<Progress>& progress, const SurveyParts& parts) {
  if (progress != nullptr && progress->engine == parts.engine) return false;
  progress = std::make_shared<Progress>();
  progress->engine = parts.engine;
  return true;
}

}  // namespace berth::scheduler
