#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "nodedb/label_index.h"
#include "nodedb/node_db.h"

namespace berth::nodedb {

// What one executor's new record did to its nodes.
struct FleetChange {
  // Nodes that are new or have a new shape.
  std::vector<Node*> reshaped;
  // They stay in memory, outside every pool, until `forget`.
  std::vector<Node*> gone;
  std::vector<Node*> in_new_condition;
};

// Every executor's nodes, in one NodeDb per pool. Pools and clusters keep their addresses for ever.
class Fleet {
 public:
  // Each makes the item if it is new.
  Cluster& cluster(std::string_view name);
  NodeDb& pool(std::string_view name);
  // A node that no report gives is made as one that has gone.
  Node& node(Cluster& cluster, std::string_view name);

  [[nodiscard]] Cluster* find_cluster(std::string_view name) const;
  [[nodiscard]] Node* find_node(const NodeAddress& address) const;
  [[nodiscard]] const auto& clusters() const { return clusters_by_name_; }
  [[nodiscard]] std::deque<NodeDb>& pools() { return pools_; }
  [[nodiscard]] ResourceSlots& slots() { return slots_; }
  [[nodiscard]] const ResourceSlots& slots() const { return slots_; }
  [[nodiscard]] const LabelIndex& labels() const { return labels_; }

  // Rises whenever an answer about where a job could ever run may change. Node sets from an
  // earlier layout must not be used.
  [[nodiscard]] std::uint64_t layout() const { return layout_; }

  // Costs nothing if both pointers are as before. A null shape drops all nodes.
  FleetChange update(Cluster& cluster, std::shared_ptr<const ExecutorShape> shape,
                     std::shared_ptr<const NodeConditions> conditions);
  void forget(Node& gone);
  void set_silent(Cluster& cluster, bool silent);
  // Makes groups tell nodes apart by `label`, before a job that mentions it is matched.
  void distinguish(const std::string& label);

 private:
  void update_shapes(Cluster& cluster, const ExecutorShape* shape, FleetChange& change);
  void update_condition(Node& node, FleetChange& change);
  void attach(Node& node, const NodeShape& shape);
  void detach(Node& node);
  void regroup();
  [[nodiscard]] std::string signature(const Node& node) const;
  template <typename Visitor>
  void for_each_node(const Visitor& visit);

  ResourceSlots slots_;
  LabelIndex labels_;
  std::deque<Cluster> clusters_;
  std::map<std::string, Cluster*, std::less<>> clusters_by_name_;
  std::deque<NodeDb> pools_;
  std::map<std::string, NodeDb*, std::less<>> pools_by_name_;
  std::uint32_t nodes_made_ = 0;
  std::uint64_t layout_ = 1;
};

}  // namespace berth::nodedb
