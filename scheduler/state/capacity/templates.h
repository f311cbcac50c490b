#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "nodedb/fleet.h"
#include "scheduler/state/pool.h"

namespace berth::scheduler {

// A kind of node that a cluster can add.
struct Template {
  // Dense, and never reused.
  std::uint32_t id = 0;
  NodeTemplate spec;
  // False once its executor no longer names it.
  bool is_offered = false;
  // What a new node would be. It is in no pool, group or domain.
  Node sample;
  std::vector<Node*> nodes;

  [[nodiscard]] const std::string& name() const { return spec.node.name; }
  [[nodiscard]] const Cluster& cluster() const { return *sample.cluster; }
  [[nodiscard]] Room empty_room() const { return sample.room_of(sample.allocatable); }
};

// Every cluster's node templates. They keep their addresses.
class Templates {
 public:
  // Call it when the cluster has a new shape. Returns whether it has templates, or had.
  bool follow(nodedb::Fleet& fleet, Cluster& cluster);

  // By cluster, and then in each one's own order.
  [[nodiscard]] const std::vector<const Template*>& offered() const { return offered_; }

 private:
  Template& entry(const Cluster& cluster, const std::string& name);

  std::deque<Template> all_;
  std::map<std::string, std::vector<Template*>> by_cluster_;
  std::vector<const Template*> offered_;
};

}  // namespace berth::scheduler
