#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "nodedb/label_index.h"
#include "nodedb/node_db.h"

namespace berth::nodedb {

// What one executor's new record did to its nodes.
struct FleetChange {
  // Nodes that are new or have a new shape.
  std::vector<Node*> reshaped;
  // They stay in memory, outside every pool, until `collect_garbage`.
  std::vector<Node*> gone;
  std::vector<Node*> in_new_condition;
};

// Every executor's nodes, in one NodeDb per pool. Pools and clusters keep their addresses for ever.
class Fleet {
 public:
  // Rises whenever an answer about where a job could ever run may change.
  using Revision = std::uint64_t;

  explicit Fleet(std::vector<std::string> topology_levels = {})
      : levels_(std::move(topology_levels)) {}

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

  // Node labels, coarsest first.
  [[nodiscard]] const std::vector<std::string>& levels() const { return levels_; }
  // By the memory of their GPUs, how many nodes can share those.
  [[nodiscard]] const std::map<Amount, std::int64_t>& gpu_memories() const { return gpu_memories_; }

  [[nodiscard]] Revision revision() const { return revision_; }
  // The last that did more than change labels which neither split groups nor are `watched`.
  [[nodiscard]] Revision watched_revision() const { return watched_revision_; }
  // The last of those that did more than group the same nodes anew.
  [[nodiscard]] Revision reshaped_revision() const { return reshaped_revision_; }
  // The only nodes that differ from an earlier revision. Nothing if more has changed than a few.
  [[nodiscard]] std::optional<std::span<const Node* const>> changed_since(Revision earlier) const;

  // Costs nothing if both pointers are as before. A null shape drops all nodes.
  FleetChange update(Cluster& cluster, std::shared_ptr<const ExecutorShape> shape,
                     std::shared_ptr<const NodeConditions> conditions);
  // For a node that has not gone.
  void set_closures(Node& node, Closures closures, Time closes_at);
  void set_silent(Cluster& cluster, bool silent);
  void restrain(Node& node, Restraint restraint);
  // Frees empty groups, and nodes that have gone and hold nothing. After that no node set of an
  // earlier revision may be used, and `changed_since` says so.
  void collect_garbage();

  // Counts the waiting jobs' uses of labels.
  void watch(std::span<const std::string> labels, int sign);
  // Makes groups tell nodes apart by all of a job's labels, which makes that job and its like cheap
  // to place. Does nothing if there would be so many groups that other jobs would pay for it.
  // Returns how many looks at nodes that took.
  std::uint64_t distinguish(std::span<const std::string> labels);

 private:
  Node& find_or_make(Cluster& cluster, std::string_view name);
  void update_shapes(Cluster& cluster, const ExecutorShape* shape, FleetChange& change);
  void reshape(Node& node, const NodeShape& shape);
  void update_condition(Node& node, FleetChange& change);
  void attach(Node& node, const NodeShape& shape);
  void detach(Node& node);
  void count_gpu_memory(const Node& node, int sign);
  void record_change(const Node& node, bool is_watched);
  void record_change_of_all();

  [[nodiscard]] std::vector<Node*> attached_nodes();
  [[nodiscard]] bool differs_in_watched_label(const Labels& before, const Labels& after) const;
  bool try_to_track(std::span<const std::string> labels, std::span<Node* const> nodes);
  bool untrack_unwatched();
  void regroup();
  [[nodiscard]] std::string signature(const Node& node) const;

  const std::vector<std::string> levels_;
  std::map<Amount, std::int64_t> gpu_memories_;
  ResourceSlots slots_;
  LabelIndex labels_;
  absl::flat_hash_map<std::string, std::int64_t> watched_;
  std::deque<Cluster> clusters_;
  std::map<std::string, Cluster*, std::less<>> clusters_by_name_;
  std::deque<NodeDb> pools_;
  std::map<std::string, NodeDb*, std::less<>> pools_by_name_;
  std::uint32_t nodes_made_ = 0;
  std::vector<NodeAddress> gone_;

  Revision revision_ = 1;
  Revision watched_revision_ = 1;
  Revision reshaped_revision_ = 1;
  // One for each of the latest revisions.
  std::vector<const Node*> changed_;
};

}  // namespace berth::nodedb
