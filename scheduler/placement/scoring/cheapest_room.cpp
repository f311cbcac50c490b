#include "scheduler/placement/scoring/cheapest_room.h"

#include <algorithm>
#include <ranges>

namespace berth::scheduler {
namespace {

using nodedb::RoomIndex;
using nodedb::RoomSummary;

constexpr std::size_t most_groups_entered = 3;
constexpr std::size_t most_whole_shelves = 9;
// Of so many leftovers that could take a part, so many are priced with their nodes.
constexpr std::size_t most_leftovers_ranked = 64;
constexpr std::size_t most_leftovers_tried = 6;
constexpr std::size_t most_leftovers_priced = 2;
// From either end of a shelf, past nodes that lack something else.
constexpr int most_steps_on_shelf = 4;

class CheapestRoom {
 public:
  CheapestRoom(const RoomQuery& query, const GpuPrices& prices, WorkMeter& work)
      : query_(query), prices_(prices), work_(work) {}

  std::optional<Binding> find() {
    absl::InlinedVector<std::pair<Offer, const nodedb::NodeGroup*>, 8> promising;
    for (const nodedb::NodeGroup* group : query_.nodes.groups) {
      if (group->capacity[nodedb::gpu_slot] == 0 || !query_.filter.accepts(*group)) continue;
      Node* tightest = group->find_room(query_.need, query_.access,
                                        [&](const Node& node) { return !query_.skips(node); });
      if (tightest != nullptr) promising.emplace_back(consider(*tightest), group);
    }
    for (Node* node : query_.nodes.included) {
      if (node->allocatable[nodedb::gpu_slot] > 0 && node->has_room(query_.need, query_.access) &&
          query_.filter.accepts(*node->group) && query_.filter.reaches(*node, query_.access)) {
        consider(*node);
      }
    }
    if (best_.node == nullptr) return std::nullopt;
    // Only open room is on shelves. Few nodes have any other.
    if (query_.access == nodedb::Access::open) {
      const auto end = promising.begin() + std::min(promising.size(), most_groups_entered);
      std::partial_sort(promising.begin(), end, promising.end(),
                        [](const auto& a, const auto& b) { return a.first < b.first; });
      for (auto each = promising.begin(); each != end; ++each) enter(*each->second);
    }
    return Binding{best_.node, 0, gpu_for(*best_.node, best_.gpus).value()};
  }

 private:
  struct Offer {
    GpuPrices::Cost cost = INT64_MAX;
    // What is left of the shared GPU that it would join, or else the node's whole GPUs.
    Amount gpus = 0;
    Amount cpus = 0;
    Amount memory = 0;
    std::uint32_t id = 0;
    Node* node = nullptr;

    bool operator<(const Offer& other) const {
      return std::tie(cost, gpus, cpus, memory, id) <
             std::tie(other.cost, other.gpus, other.cpus, other.memory, other.id);
    }
  };

  // A GPU's memory comes to the same part on all nodes of a group.
  void turn_to(const nodedb::NodeGroup& group) {
    const Need& need = query_.need;
    bite_ = {need.gpus_with(group.nodes.front()->gpu_memory), need[nodedb::cpu_slot],
             need[nodedb::memory_slot]};
    group_cost_ = prices_.of_group(group, bite_);
  }

  // With no `leftover`, it takes of the whole GPUs.
  [[nodiscard]] Offer price(const RoomSummary& room, Amount leftover) const {
    work_.add();
    const GpuPrices::Cost cost = group_cost_ +
                                 prices_.of_leftover(bite_, leftover > 0 ? leftover : one_gpu) +
                                 prices_.of_stranding(room, bite_) +
                                 prices_.of_breaking(room, bite_, leftover == 0 && bite_.gpus > 0);
    const Amount gpus = leftover > 0 ? leftover : room.whole_gpus * one_gpu;
    return {cost, gpus, room.cpus, room.memory, room.id, room.node};
  }

  // The node must have room. Gives its best offer.
  Offer consider(Node& node) {
    turn_to(*node.group);
    const Room room = node.room(query_.access);
    const RoomSummary summary = RoomSummary::of(node, room);
    Offer own;
    if (summary.whole_gpus * one_gpu >= bite_.gpus) own = price(summary, 0);
    if (is_part_of_gpu(bite_.gpus)) {
      for (const nodedb::GpuPart& taken : room.shared) {
        const Amount left = room.left_for(query_.need, taken);
        if (left >= bite_.gpus) own = std::min(own, price(summary, left));
      }
    }
    best_ = std::min(best_, own);
    return own;
  }

  void enter(const nodedb::NodeGroup& group) {
    turn_to(group);
    const RoomIndex& index = RoomIndex::of(group);
    if (is_part_of_gpu(bite_.gpus)) {
      search_leftovers(index, group.nodes.front()->separates_tenants() ? query_.need.tenant : 0);
    }
    const auto& shelves = index.by_whole_gpus();
    auto shelf =
        shelves.lower_bound(static_cast<std::uint32_t>((bite_.gpus + one_gpu - 1) / one_gpu));
    for (std::size_t seen = 0; shelf != shelves.end() && seen < most_whole_shelves; ++seen) {
      search(shelf++->second, 0);
    }
  }

  void search_leftovers(const RoomIndex& index, nodedb::Tenant tenant) {
    using Ranked = std::tuple<GpuPrices::Cost, Amount, const RoomIndex::Shelf*>;
    absl::InlinedVector<Ranked, most_leftovers_ranked> ranked;
    const auto& shelves = index.by_leftover();
    for (auto shelf = shelves.lower_bound({tenant, bite_.gpus});
         shelf != shelves.end() && shelf->first.first == tenant &&
         ranked.size() < most_leftovers_ranked;
         ++shelf) {
      const Amount left = shelf->first.second;
      ranked.emplace_back(prices_.of_leftover(bite_, left), left, &shelf->second);
    }
    work_.add(ranked.size() / 16);
    const auto end = ranked.begin() + std::min(ranked.size(), most_leftovers_tried);
    std::partial_sort(ranked.begin(), end, ranked.end());
    std::size_t priced = 0;
    for (auto each = ranked.begin(); each != end && priced < most_leftovers_priced; ++each) {
      if (search(*std::get<2>(*each), std::get<1>(*each))) ++priced;
    }
  }

  // Returns whether it saw a room that is large enough.
  bool search(const RoomIndex::Shelf& shelf, Amount leftover) {
    work_.add();
    if (shelf.rbegin()->cpus < bite_.cpus) return false;
    const auto first = shelf.lower_bound({.cpus = bite_.cpus, .memory = bite_.memory});
    const bool saw_tight = try_first_of(first, shelf.end(), leftover);
    return try_first_of(shelf.rbegin(), std::make_reverse_iterator(first), leftover) || saw_tight;
  }

  // Only a node whose offer would win is visited.
  template <typename Iterator>
  bool try_first_of(Iterator room, const Iterator& end, Amount leftover) {
    for (int steps = 0; room != end && steps < most_steps_on_shelf; ++room, ++steps) {
      if (room->memory < bite_.memory) continue;
      const Offer offer = price(*room, leftover);
      if (!(offer < best_)) return true;
      if (query_.skips(*offer.node) || !gpu_for(*offer.node, offer.gpus)) continue;
      best_ = offer;
      return true;
    }
    return false;
  }

  // Nothing if the node cannot keep an offer of those GPUs.
  [[nodiscard]] std::optional<SharedGpu> gpu_for(const Node& node, Amount offered) const {
    const Need& need = query_.need;
    const Room room = node.room(query_.access);
    if (!room.covers(need)) return std::nullopt;
    if (!is_part_of_gpu(need.gpus_with(node.gpu_memory))) return SharedGpu();
    if (!is_part_of_gpu(offered)) return room.name_new_gpu(need);
    for (const nodedb::GpuPart& taken : room.shared) {
      if (room.left_for(need, taken) == offered) return taken.gpu;
    }
    return std::nullopt;
  }

  const RoomQuery& query_;
  const GpuPrices& prices_;
  WorkMeter& work_;
  GpuPrices::Bite bite_;
  GpuPrices::Cost group_cost_ = 0;
  Offer best_;
};

}  // namespace

std::optional<Binding> find_cheapest_room(const RoomQuery& query, const GpuPrices& prices,
                                          WorkMeter& work) {
  return CheapestRoom(query, prices, work).find();
}

}  // namespace berth::scheduler
