#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "model/maintenance.h"
#include "nodedb/fleet.h"
#include "scheduler/state/change_tracker.h"

namespace berth::scheduler {

// The maintenance windows that are not over. It tells each node which are its own.
class Maintenance {
 public:
  Maintenance(nodedb::Fleet& fleet, ChangeTracker& changes) : fleet_(fleet), changes_(changes) {}

  // Adds, or replaces the one of that name.
  void put(MaintenanceWindow window);
  void remove(std::string_view name);
  // Begins and ends windows. Until then, no job can end in time on the nodes of one that is due.
  void advance(Time now);
  [[nodiscard]] std::optional<Time> next_change() const;
  // For a node that is new or has new labels.
  void follow(Node& node);

  // How often a window has been put or removed.
  [[nodiscard]] std::uint64_t edits() const { return edits_; }
  // Earliest first.
  [[nodiscard]] std::span<const MaintenanceWindow> windows() const { return windows_; }
  // Jobs for which this is the same may use the same nodes.
  [[nodiscard]] std::size_t count_beginning_before(Time time) const;
  // The node's present or next, or null.
  [[nodiscard]] const MaintenanceWindow* window_of(const Node& node) const;
  [[nodiscard]] static bool covers(const MaintenanceWindow& window, const Node& node);

 private:
  using ClosureList = std::vector<nodedb::Closure>;

  void edit_nodes_of(std::span<const MaintenanceWindow> changed,
                     const std::function<void(ClosureList&)>& edit);
  [[nodiscard]] nodedb::Closures intern(const ClosureList& list);
  void set_closures(Node& node, const nodedb::Closures& closures);

  nodedb::Fleet& fleet_;
  ChangeTracker& changes_;
  Time now_;
  std::uint64_t edits_ = 0;
  std::map<ClosureList, nodedb::Closures> interned_;
  std::uint64_t lists_made_ = 0;
  // Their lists of nodes are sorted.
  std::vector<MaintenanceWindow> windows_;
};

}  // namespace berth::scheduler
