#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/node.h"
#include "nodedb/closures.h"
#include "nodedb/fit_index.h"
#include "nodedb/room.h"

namespace berth::nodedb {

class NodeDb;
class RoomIndex;
class TopologyDomain;
struct Cluster;
struct NodeGroup;

// A node of a reservation offers less to jobs that may not pass it.
enum class Access : std::uint8_t { open, reserved };

// What is done about a node that is sick, or may be.
struct Restraint {
  bool is_closed = false;
  // Jobs go elsewhere if they can.
  bool is_last_resort = false;
  // If not zero, it has only so many pod slots, and `foreign` holds the rest.
  std::uint32_t most_runs = 0;
  // For jobs that this keeps waiting. It follows "the node is".
  std::string words;

  bool operator==(const Restraint&) const = default;
};

struct Node {
  // Rises in the order in which nodes were first seen.
  std::uint32_t id = 0;
  Cluster* cluster = nullptr;
  std::string name;
  // Both are null once the node has gone from its executor's report.
  const NodeShape* shape = nullptr;
  NodeGroup* group = nullptr;
  // One for each topology level, coarsest first.
  absl::InlinedVector<TopologyDomain*, 3> domains;
  // Of each GPU, in bytes. Zero if that is not known.
  Amount gpu_memory = 0;
  // Its maintenance that is not over, and when that begins unless it has. Both are the same for all
  // nodes of a group.
  Closures closures;
  Time closes_at = Time::max();

  // Change these only through NodeDb::edit, which keeps `free` and the indexes in step.
  Amounts allocatable;
  Amounts foreign;
  // What runs hold, those being stopped included, and what is promised to jobs not yet leased.
  Amounts taken;
  // The parts of GPUs among that.
  GpuParts shared;
  // The part of the free room that is kept idle for reservations.
  Holding withheld;
  // A bit for the place of each among its pool's.
  std::uint32_t reserved_by = 0;
  bool in_maintenance = false;
  bool unschedulable = false;
  bool cordoned = false;
  // It holds a run that we do not know, so its free room is unknown too.
  bool has_unknown_run = false;
  Restraint restraint;

  // Negative while a promise waits for a stopping run, or foreign pods overfill the node.
  Amounts free;
  // The scheduler's references to what makes up `taken`.
  std::vector<std::uint32_t> runs;

  std::uint32_t place_in_group = 0;
  FitIndex::Handle open_entry = FitIndex::none;
  FitIndex::Handle reserved_entry = FitIndex::none;

  [[nodiscard]] bool takes_work() const {
    return group != nullptr && !unschedulable && !cordoned && !in_maintenance && !has_unknown_run &&
           !restraint.is_closed;
  }
  // It may well be down meanwhile.
  [[nodiscard]] bool returns_after_maintenance() const {
    return group != nullptr && in_maintenance && !cordoned && !restraint.is_closed;
  }

  [[nodiscard]] bool separates_tenants() const {
    return shape != nullptr && shape->gpu_sharing == GpuSharing::within_namespace;
  }
  // With so much left, and no GPU shared.
  [[nodiscard]] Room room_of(const Amounts& amounts) const {
    return {.amounts = amounts, .separates_tenants = separates_tenants(), .gpu_memory = gpu_memory};
  }
  // Once all our runs have ended.
  [[nodiscard]] Room drained_room() const {
    Room room = room_of(allocatable);
    room.amounts.subtract(foreign);
    return room;
  }
  [[nodiscard]] Room room(Access access = Access::reserved) const {
    Room room = room_of(free);
    room.shared = shared;
    if (access == Access::open && !withheld.is_zero()) room.subtract(withheld);
    return room;
  }
  // What the need comes to here.
  [[nodiscard]] Amounts amounts_of(const Need& need) const { return need.amounts_with(gpu_memory); }

  // It is as good as new to a gang.
  [[nodiscard]] bool is_idle() const {
    return open_entry != FitIndex::none && !withholds() && foreign[gpu_slot] == 0 &&
           taken.is_zero();
  }
  [[nodiscard]] bool withholds() const { return reserved_entry != FitIndex::none; }

  // False for a node that takes no work and, with Access::reserved, one that withholds nothing.
  [[nodiscard]] bool has_room(const Need& need, Access access) const {
    const FitIndex::Handle entry = access == Access::open ? open_entry : reserved_entry;
    return entry != FitIndex::none && room(access).covers(need);
  }

  [[nodiscard]] const std::string* label(std::string_view key) const {
    const auto found = shape->labels.find(key);
    return found == shape->labels.end() ? nullptr : &found->second;
  }
  // Empty if it lacks the level's label.
  [[nodiscard]] std::string_view value_on(std::string_view level) const {
    const std::string* value = label(level);
    return value == nullptr ? std::string_view() : *value;
  }
};

// Nodes of one cluster and pool that no job's constraints tell apart, unless they name a node.
// Sizes may differ, since real nodes of one type differ by a few bytes.
struct NodeGroup {
  // The least and the most of each resource that a node has.
  struct SizeBounds {
    Amounts least;
    Amounts most;
  };

  NodeGroup(std::uint32_t id, NodeDb& pool, Cluster& cluster, std::size_t width)
      : id(id), pool(&pool), cluster(&cluster), open(width), reserved(width) {}

  std::uint32_t id;
  NodeDb* pool;
  Cluster* cluster;
  std::string signature;
  std::vector<Node*> nodes;
  // How many nodes there are of each allocatable size.
  std::map<Amounts, std::uint32_t> sizes;
  // Worked out when first needed after `sizes` has changed.
  mutable std::optional<SizeBounds> known_size_bounds;
  // The allocatable resources of all its nodes, whatever their condition.
  Totals capacity;
  Closures closures;
  Time closes_at = Time::max();
  // Over the nodes that take work: their free room, and what they are overdrawn by.
  Totals free;
  Totals debts;
  // Nodes that take work, by their open room; and those that withhold some, by all their room.
  FitIndex open;
  FitIndex reserved;
  // Null until `RoomIndex::of` is asked for it.
  mutable std::shared_ptr<RoomIndex> rooms;

  [[nodiscard]] const FitIndex& index(Access access) const {
    return access == Access::open ? open : reserved;
  }
  [[nodiscard]] const SizeBounds& size_bounds() const;
  // Calls `stop_at` on nodes that have room for `need`, tightest first, and returns the first for
  // which it is true.
  template <typename Predicate>
  Node* find_room(const Need& need, Access access, const Predicate& stop_at) const {
    if (!need.shares_gpu()) return index(access).find(need, stop_at);
    if (nodes.empty()) return nullptr;
    return index(access).find(nodes.front()->amounts_of(need), [&](Node& node) {
      return (!node.separates_tenants() || node.has_room(need, access)) && stop_at(node);
    });
  }
  // Whether a job needs a toleration to run on its nodes. It must have some.
  [[nodiscard]] bool is_tainted() const;
  // Whether some node is large enough.
  [[nodiscard]] bool has_node_for(const Amounts& need) const;
};

// The nodes of one executor.
struct Cluster {
  // Dense, and never reused.
  std::uint32_t id = 0;
  std::string name;
  // Null until the repository has the executor, and once it has dropped it.
  std::shared_ptr<const ExecutorShape> shape;
  std::shared_ptr<const NodeConditions> conditions;
  // Not heard from within the executor timeout.
  bool silent = false;
  std::map<std::string, Node, std::less<>> nodes;
};

}  // namespace berth::nodedb
