#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/changes.h"
#include "simulator/scenario.h"

namespace berth::simulator {

// What an autoscaler added during a simulation.
struct GrowthHistory {
  std::uint64_t nodes_added = 0;
  // At one time.
  std::uint64_t most_nodes = 0;
  double node_hours = 0;
  // Of the measured resource, on the added nodes alone.
  Wide most_capacity = 0;
  double mean_capacity = 0;
};

// Adds the nodes that the engine asks of the templates, and removes those that stay idle. Its cloud
// never runs out, and delivers an order even if that is withdrawn. Times count from the start.
class Autoscaler {
 public:
  // The scenario must outlive it.
  Autoscaler(const Scenario& scenario, std::string measured_resource);

  void hear(const NodeDemand& demand, Duration now);
  // A negative change is for a run that ends.
  void count_run(const std::string& node, int change, Duration now);

  [[nodiscard]] std::optional<Duration> next_change() const;
  // Gives those that have come.
  std::vector<NodeShape> add_due_nodes(Duration now);
  // Returns whether any went.
  bool remove_idle_nodes(Duration now);

  // With the nodes that are there now.
  [[nodiscard]] ExecutorRecord cluster() const;
  [[nodiscard]] GrowthHistory history(Duration length) const;

 private:
  struct Group {
    const NodeTemplate* kind = nullptr;
    // With those of the scenario's own cluster, which stay. Some of them may be closed.
    std::uint32_t nodes = 0;
    std::uint32_t closed = 0;
    std::uint64_t serials = 0;
    // When each node that is on order will be up.
    std::deque<Duration> coming;
    // Placeholders keep its idle nodes while more are asked for.
    bool is_wanted = false;
    Duration wanted_until{0};
    // Since when, and the name.
    std::set<std::pair<Duration, std::string>> idle;
  };
  struct AddedNode {
    NodeShape shape;
    Group* group = nullptr;
    int runs = 0;
    Duration idle_since{0};
  };
  struct Step {
    Duration at{0};
    std::uint64_t nodes = 0;
    Wide capacity = 0;
    bool is_addition = false;
  };

  [[nodiscard]] std::optional<Duration> next_removal(const Group& group) const;
  [[nodiscard]] std::string next_name(Group& group) const;
  void record(const Group& group, int change, Duration now);

  const Scenario& scenario_;
  const std::string resource_;
  // In the templates' order. It never grows.
  std::vector<Group> groups_;
  std::map<std::string, AddedNode> added_;
  std::vector<Step> steps_{Step{}};
};

}  // namespace berth::simulator
