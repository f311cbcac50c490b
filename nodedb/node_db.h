#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "nodedb/node.h"
#include "nodedb/topology.h"

namespace berth::nodedb {

// One pool's nodes, in groups that are indexed by free room.
class NodeDb {
 public:
  // The topology levels must outlive it.
  NodeDb(std::uint32_t id, std::string name, std::span<const std::string> levels)
      : id_(id), name_(std::move(name)), levels_(levels) {}
  NodeDb(const NodeDb&) = delete;
  NodeDb& operator=(const NodeDb&) = delete;

  // Dense, and never reused.
  [[nodiscard]] std::uint32_t id() const { return id_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const auto& groups() const { return groups_; }
  [[nodiscard]] auto& groups() { return groups_; }
  // Every group so far has an id below this.
  [[nodiscard]] std::uint32_t groups_made() const { return groups_made_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  // The allocatable resources of all nodes, whatever their condition.
  [[nodiscard]] const Totals& capacity() const { return capacity_; }

  // Nodes with equal signatures share a group.
  void add(Node& node, const std::string& signature);
  // A group that this empties leaves the pool, but keeps its address until `free_empty_groups`.
  void remove(Node& node);
  std::size_t free_empty_groups() {
    return std::exchange(empty_groups_, decltype(empty_groups_)()).size();
  }
  // For new signatures that leave every node with the same others.
  void rename_groups(const std::function<std::string(const Node&)>& signature_of);

  // Applies `change` to a node's amounts or flags. The node need not be in a pool.
  template <typename Change>
  static void edit(Node& node, const Change& change) {
    const FitIndex::Handle entry = unlist(node);
    change(node);
    relist(node, entry);
  }

 private:
  using Groups = std::map<std::string, NodeGroup, std::less<>>;

  // Leaves its entry among the open nodes, if it has one, for `relist` to use again.
  [[nodiscard]] static FitIndex::Handle unlist(Node& node);
  static void relist(Node& node, FitIndex::Handle entry = FitIndex::none);
  void count(const Node& node, int sign);

  std::uint32_t id_;
  std::string name_;
  std::span<const std::string> levels_;
  std::map<const Cluster*, TopologyDomain> topology_;
  Groups groups_;
  std::vector<Groups::node_type> empty_groups_;
  std::uint32_t groups_made_ = 0;
  std::size_t size_ = 0;
  Totals capacity_;
};

}  // namespace berth::nodedb
