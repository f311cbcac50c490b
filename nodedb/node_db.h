#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "nodedb/node.h"

namespace berth::nodedb {

// One pool's nodes, in groups that are indexed by free room.
class NodeDb {
 public:
  NodeDb(std::uint32_t id, std::string name) : id_(id), name_(std::move(name)) {}

  // Dense, and never reused.
  [[nodiscard]] std::uint32_t id() const { return id_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const auto& groups() const { return groups_; }
  [[nodiscard]] auto& groups() { return groups_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  // The allocatable resources of all nodes, whatever their condition.
  [[nodiscard]] const Totals& capacity() const { return capacity_; }

  // Nodes with equal signatures share a group.
  void add(Node& node, const std::string& signature);
  void remove(Node& node);

  // Applies `change` to a node's amounts or flags. The node need not be in a pool.
  template <typename Change>
  static void edit(Node& node, const Change& change) {
    unlist(node);
    change(node);
    relist(node);
  }

 private:
  static void unlist(Node& node);
  static void relist(Node& node);
  void count(const Node& node, int sign);

  std::uint32_t id_;
  std::string name_;
  std::map<std::string, NodeGroup, std::less<>> groups_;
  std::uint32_t groups_made_ = 0;
  std::size_t size_ = 0;
  Totals capacity_;
};

}  // namespace berth::nodedb
