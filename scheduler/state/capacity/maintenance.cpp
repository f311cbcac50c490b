#include "scheduler/state/capacity/maintenance.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

nodedb::Closure closure_of(const MaintenanceWindow& window) { return {window.from, window.until}; }

}  // namespace

void Maintenance::put(MaintenanceWindow window) {
  std::ranges::sort(window.nodes);
  const auto terms_of = [](const MaintenanceWindow& each) {
    return std::tie(each.name, each.from, each.until, each.cluster, each.nodes, each.selector);
  };
  if (const auto same = std::ranges::find(windows_, terms_of(window), terms_of);
      same != windows_.end()) {
    *same = std::move(window);
    return;
  }
  remove(window.name);
  if (window.until <= now_) return;
  const auto later = std::ranges::upper_bound(windows_, window.from, {}, &MaintenanceWindow::from);
  const nodedb::Closure added = closure_of(window);
  edit_nodes_of({windows_.insert(later, std::move(window)), 1}, [&](ClosureList& closures) {
    closures.insert(std::ranges::upper_bound(closures, added), added);
  });
}

void Maintenance::remove(std::string_view name) {
  ++edits_;
  const auto found = std::ranges::find(windows_, name, &MaintenanceWindow::name);
  if (found == windows_.end()) return;
  const MaintenanceWindow removed = std::move(*found);
  windows_.erase(found);
  edit_nodes_of({&removed, 1}, [&](ClosureList& closures) {
    const auto own = std::ranges::find(closures, closure_of(removed));
    if (own != closures.end()) closures.erase(own);
  });
}

void Maintenance::advance(Time now) {
  const Time before = std::exchange(now_, now);
  std::vector<MaintenanceWindow> changed;
  for (const MaintenanceWindow& window : windows_) {
    if ((before < window.from && window.from <= now) || window.until <= now)
      changed.push_back(window);
  }
  if (changed.empty()) return;
  const auto is_over = [&](const auto& each) { return each.until <= now; };
  std::erase_if(windows_, is_over);
  edit_nodes_of(changed, [&](ClosureList& closures) { std::erase_if(closures, is_over); });
}

std::optional<Time> Maintenance::next_change() const {
  Time next = Time::max();
  for (const MaintenanceWindow& window : windows_) {
    next = std::min(next, window.from > now_ ? window.from : window.until);
  }
  return next == Time::max() ? std::nullopt : std::optional(next);
}

void Maintenance::follow(Node& node) {
  ClosureList closures;
  for (const MaintenanceWindow& window : windows_) {
    if (covers(window, node)) closures.push_back(closure_of(window));
  }
  std::ranges::sort(closures);
  set_closures(node, intern(closures));
}

nodedb::Closures Maintenance::intern(const ClosureList& list) {
  if (list.empty()) return {};
  const auto [entry, is_new] = interned_.try_emplace(list);
  if (is_new) entry->second = {++lists_made_, list};
  return entry->second;
}

void Maintenance::set_closures(Node& node, const nodedb::Closures& closures) {
  const Time first = closures.list().empty() ? Time::max() : closures.list().front().from;
  const bool has_begun = first <= now_;
  fleet_.set_closures(node, closures, has_begun ? Time::max() : first);
  if (node.in_maintenance == has_begun) return;
  nodedb::NodeDb::edit(node, [&](Node& edited) { edited.in_maintenance = has_begun; });
}

void Maintenance::edit_nodes_of(std::span<const MaintenanceWindow> changed,
                                const std::function<void(ClosureList&)>& edit) {
  std::erase_if(interned_, [](const auto& entry) { return !entry.second.is_shared(); });
  std::map<std::uint64_t, nodedb::Closures> edited_by_id;
  for (const auto& [cluster_name, cluster] : fleet_.clusters()) {
    for (auto& [name, node] : cluster->nodes) {
      const auto covers_node = [&node = node](const auto& window) { return covers(window, node); };
      if (std::ranges::none_of(changed, covers_node)) continue;
      const auto [edited, is_new] = edited_by_id.try_emplace(node.closures.id());
      if (is_new) {
        ClosureList list(node.closures.list().begin(), node.closures.list().end());
        edit(list);
        edited->second = intern(list);
      }
      set_closures(node, edited->second);
    }
  }
  changes_.conditions_changed();
  changes_.begin_epoch_everywhere();
}

std::size_t Maintenance::count_beginning_before(Time time) const {
  return std::ranges::lower_bound(windows_, time, {}, &MaintenanceWindow::from) - windows_.begin();
}

const MaintenanceWindow* Maintenance::window_of(const Node& node) const {
  const auto found =
      std::ranges::find_if(windows_, [&](const auto& each) { return covers(each, node); });
  return found == windows_.end() ? nullptr : &*found;
}

bool Maintenance::covers(const MaintenanceWindow& window, const Node& node) {
  if (node.shape == nullptr) return false;
  const auto is_met = [&](const Expression& each) { return matches(each, node.label(each.key)); };
  const auto parts_of = [](const NodeAddress& address) {
    return std::tie(address.executor, address.node);
  };
  return (window.cluster.empty() || window.cluster == node.cluster->name) &&
         (window.nodes.empty() ||
          std::ranges::binary_search(window.nodes,
                                     std::tie(std::as_const(node.cluster->name), node.name), {},
                                     parts_of)) &&
         std::ranges::all_of(window.selector, is_met);
}

}  // namespace berth::scheduler
