#include "scheduler/placement/packing.h"

#include <algorithm>
#include <map>
#include <numeric>

#include <absl/container/flat_hash_map.h>

#include "scheduler/placement/housing.h"

namespace berth::scheduler {
namespace {

// Collects the nodes of each kind's members.
class Binder {
 public:
  explicit Binder(const Members& members) : members_(members), bindings_(members.count()) {
    std::size_t start = 0;
    for (std::size_t kind = 0; kind < members.kinds().size(); ++kind) {
      next_.push_back(start);
      ends_.push_back(start += members.kinds()[kind].members);
    }
  }

  [[nodiscard]] std::size_t missing(std::size_t kind) const { return ends_[kind] - next_[kind]; }

  void bind(Node* node, std::size_t kind, std::size_t count) {
    for (; count > 0; --count) bindings_[next_[kind]++] = {node, static_cast<std::uint32_t>(kind)};
  }

  // Leaves empty the places that no member is left for.
  void bind_families(Node* node, const Pattern& pattern) {
    for (std::size_t family = 0; family < most_families; ++family) {
      std::size_t& kind = next_kinds_[family];
      for (std::size_t places = pattern[family]; places > 0 && kind < next_.size();) {
        const std::size_t count =
            members_.family_of(kind) == family ? std::min(places, missing(kind)) : 0;
        bind(node, kind, count);
        places -= count;
        if (places > 0) ++kind;
      }
    }
  }

  [[nodiscard]] Packing finish() && {
    if (next_ != ends_) return {Answer::unknown};
    return {Answer::yes, std::move(bindings_)};
  }

 private:
  const Members& members_;
  Bindings bindings_;
  absl::InlinedVector<std::size_t, 2> next_;
  absl::InlinedVector<std::size_t, 2> ends_;
  std::array<std::size_t, most_families> next_kinds_{};
};

Packing fill_with_alike(const Members& members, std::span<NodeRoom* const> nodes, WorkMeter& work) {
  const Kind& all = members.at_least().front();
  Binder binder(members);
  std::uint32_t missing = all.members;
  for (auto next = nodes.begin(); missing > 0; ++next) {
    if (next == nodes.end()) return {Answer::no};
    work.add();
    const auto count = static_cast<std::uint32_t>((*next)->room.times_covered(all.need, missing));
    if (count > 0) binder.bind_families((*next)->node, {count});
    missing -= count;
  }
  return std::move(binder).finish();
}

// Each kind in turn takes the first nodes that have room.
class FirstFit {
 public:
  FirstFit(const Members& members, std::span<NodeRoom* const> nodes, WorkMeter& work)
      : members_(members), nodes_(nodes), work_(work), binder_(members) {
    for (const NodeRoom* node : nodes) rooms_.push_back(node->room);
    for (std::size_t start = 0; start < nodes.size(); start += block_size) {
      most_in_block_.push_back(most_from(start));
    }
    work.add(nodes.size());
  }

  Packing pack(std::span<const std::size_t> order) && {
    constexpr Work most_work = 1'000'000;
    const Work start = work_.total();
    for (const std::size_t kind : order) {
      place(kind);
      if (binder_.missing(kind) > 0 || work_.since(start) > most_work) break;
    }
    return std::move(binder_).finish();
  }

 private:
  static constexpr std::size_t block_size = 64;

  [[nodiscard]] Amounts most_from(std::size_t start) const {
    Amounts most;
    for (std::size_t at = start; at < std::min(start + block_size, rooms_.size()); ++at) {
      most.raise_to(rooms_[at].for_one_pod());
    }
    return most;
  }

  void place_on(std::size_t at, std::size_t kind) {
    const Kind& alike = members_.kinds()[kind];
    if (!rooms_[at].covers(alike.need) || !alike.nodes->contains(*nodes_[at]->node)) return;
    const Amount count =
        rooms_[at].times_covered(alike.need, static_cast<Amount>(binder_.missing(kind)));
    rooms_[at].take_many(alike.need, count);
    binder_.bind(nodes_[at]->node, kind, count);
  }

  void place(std::size_t kind) {
    work_.add(most_in_block_.size() / 8);
    for (std::size_t start = 0; start < rooms_.size(); start += block_size) {
      Amounts& most = most_in_block_[start / block_size];
      if (!most.covers(members_.kinds()[kind].need)) continue;
      work_.add(block_size / 2);
      for (std::size_t at = start; at < std::min(start + block_size, rooms_.size()); ++at) {
        place_on(at, kind);
        if (binder_.missing(kind) == 0) return;
      }
      most = most_from(start);
    }
  }

  const Members& members_;
  std::span<NodeRoom* const> nodes_;
  WorkMeter& work_;
  Binder binder_;
  std::vector<Room> rooms_;
  // May be too high, never too low. With thousands of kinds, this is what skips the full nodes.
  std::vector<Amounts> most_in_block_;
};

// Each node in turn takes whichever family is furthest behind, which pairs members that need
// different things.
Packing fill_in_proportion(const Members& members, std::span<NodeRoom* const> nodes,
                           WorkMeter& work) {
  const std::span<const Kind> families = members.at_most();
  Binder binder(members);
  Pattern placed{};
  const auto progress = [&](std::size_t family) {
    return static_cast<double>(placed[family]) / families[family].members;
  };
  for (const NodeRoom* node : nodes) {
    Pattern pattern{};
    for (Room room = node->room;;) {
      work.add(1 + families.size() / 4);
      std::optional<std::size_t> next;
      for (std::size_t family = 0; family < families.size(); ++family) {
        if (progress(family) < (next ? progress(*next) : 1) && room.covers(families[family].need) &&
            families[family].nodes->contains(*node->node)) {
          next = family;
        }
      }
      if (!next) break;
      room.take_many(families[*next].need, 1);
      ++placed[*next];
      ++pattern[*next];
    }
    binder.bind_families(node->node, pattern);
  }
  return std::move(binder).finish();
}

// Room that no set of members could use is left out, so that nodes which differ by a few bytes are
// of one type.
class Typing {
 public:
  // The families that it suits, its room, and all else that tells apart nodes for members that are
  // not plain.
  using Type = std::tuple<std::uint32_t, Amounts, std::vector<Amount>>;

  explicit Typing(std::span<const Kind> families) : families_(families) {
    for (const Kind& family : families) {
      are_plain_ &= family.need.is_plain();
      for (Slot slot = 0; slot < family.need.size(); ++slot) {
        steps_.set(slot, std::gcd(steps_[slot], family.need[slot]));
      }
    }
  }

  [[nodiscard]] bool are_plain() const { return are_plain_; }

  [[nodiscard]] Type type_of(const NodeRoom& node) const {
    std::uint32_t suits = 0;
    Totals usable;
    for (std::size_t index = 0; index < families_.size(); ++index) {
      const Kind& family = families_[index];
      if (!node.room.covers(family.need) || !family.nodes->contains(*node.node)) continue;
      suits |= 1U << index;
      usable.add(family.need, node.room.times_covered(family.need, family.members));
    }
    Amounts all = node.room.for_many_pods();
    if (are_plain_) all.set(nodedb::gpu_slot, node.room.whole_gpus());
    Amounts room;
    for (Slot slot = 0; slot < steps_.size(); ++slot) {
      const auto most = static_cast<Amount>(std::clamp<Wide>(all[slot], 0, usable[slot]));
      room.set(slot, steps_[slot] == 0 ? 0 : most - most % steps_[slot]);
    }
    return {suits, room, are_plain_ ? std::vector<Amount>() : details_of(node.room)};
  }

 private:
  static std::vector<Amount> details_of(const Room& room) {
    std::vector<Amount> details;
    for (const nodedb::GpuPart& taken : room.shared) {
      if (taken.amount < one_gpu) details.push_back(taken.gpu.tenant * one_gpu + taken.amount);
    }
    std::ranges::sort(details);
    details.insert(details.end(), {room.whole_gpus(), room.gpu_memory, room.separates_tenants,
                                   room.avoided, room.matched});
    return details;
  }

  std::span<const Kind> families_;
  bool are_plain_ = true;
  Amounts steps_;
};

Packing pack_families(const Members& members, std::span<const Kind> families,
                      std::span<NodeRoom* const> nodes, Work allowance, WorkMeter& work) {
  const Typing typing(families);
  std::map<Typing::Type, std::vector<const NodeRoom*>> by_type;
  for (const NodeRoom* node : nodes) {
    auto type = typing.type_of(*node);
    if (std::get<0>(type) != 0) by_type[std::move(type)].push_back(node);
  }
  work.add(nodes.size() * families.size());
  std::vector<NodeType> types;
  std::vector<std::uint32_t> counts;
  for (const auto& [type, alike] : by_type) {
    types.push_back({std::get<1>(type), std::get<0>(type),
                     typing.are_plain() ? nullptr : &alike.front()->room});
    counts.push_back(static_cast<std::uint32_t>(alike.size()));
  }
  const BinPacking packed = pack_bins(families, types, counts, allowance, work);
  if (packed.answer != Answer::yes) return {packed.answer};
  Binder binder(members);
  auto patterns = packed.patterns.begin();
  for (const auto& [type, alike] : by_type) {
    for (std::size_t index = 0; index < patterns->size(); ++index) {
      binder.bind_families(alike[index]->node, (*patterns)[index]);
    }
    ++patterns;
  }
  return std::move(binder).finish();
}

// Binds the pinned members, and has `pack_others` fit the rest into the room that they leave.
template <typename Pack>
Packing pack_around_pinned(const Members& members, std::span<NodeRoom* const> nodes,
                           WorkMeter& work, const Pack& pack_others) {
  const Members::Pinning& pinning = *members.pinning();
  work.add(2 * nodes.size() + members.count());
  std::vector<NodeRoom> rooms;
  absl::flat_hash_map<const Node*, std::size_t> places;
  for (const NodeRoom* node : nodes) {
    places.emplace(node->node, rooms.size());
    rooms.push_back(*node);
  }
  Binder binder(members);
  for (const auto& [index, node] : pinning.nodes_by_kind) {
    const Kind& kind = members.kinds()[index];
    const auto place = places.find(node);
    if (place == places.end()) return {Answer::no};
    Room& room = rooms[place->second].room;
    if (room.times_covered(kind.need, kind.members) < kind.members) return {Answer::no};
    room.take_many(kind.need, kind.members);
    binder.bind(node, index, kind.members);
  }
  if (pinning.others) {
    std::vector<NodeRoom*> left;
    for (NodeRoom& room : rooms) {
      if (pinning.others->may_use(*room.node)) left.push_back(&room);
    }
    const Packing packing = pack_others(*pinning.others, left);
    if (!packing) return {packing.answer};
    for (const Binding& binding : packing.bindings) {
      binder.bind(binding.node, pinning.other_kinds[binding.kind], 1);
    }
  }
  return std::move(binder).finish();
}

Packing bind_greedily(const Members& members, std::span<NodeRoom* const> nodes, WorkMeter& work) {
  if (members.pinning() != nullptr) {
    return pack_around_pinned(members, nodes, work, [&](const Members& others, const auto& left) {
      return pack_greedily(others, left, work);
    });
  }
  if (members.are_alike()) return fill_with_alike(members, nodes, work);
  std::vector<std::size_t> order(members.kinds().size());
  std::iota(order.begin(), order.end(), 0);
  if (Packing packing = FirstFit(members, nodes, work).pack(order)) return packing;
  if (Packing packing = fill_in_proportion(members, nodes, work)) return packing;

  std::vector<std::size_t> choices;
  for (const Kind& kind : members.kinds()) choices.push_back(kind.nodes->size());
  if (std::ranges::is_sorted(choices)) return {Answer::unknown};
  std::ranges::stable_sort(order, {}, [&](std::size_t kind) { return choices[kind]; });
  return FirstFit(members, nodes, work).pack(order);
}

Packing bind_by_search(const Members& members, std::span<NodeRoom* const> nodes, Work allowance,
                       WorkMeter& work) {
  if (members.pinning() != nullptr) {
    return pack_around_pinned(members, nodes, work, [&](const Members& others, const auto& left) {
      return pack_by_search(others, left, allowance, work);
    });
  }
  if (members.is_exact()) return pack_families(members, members.at_least(), nodes, allowance, work);
  Packing packing = pack_families(members, members.at_most(), nodes, allowance / 2, work);
  if (packing) return packing;
  const Answer at_best =
      pack_families(members, members.at_least(), nodes, allowance / 2, work).answer;
  return {std::min(at_best, Answer::unknown)};
}

// Those two choose only nodes.
Packing housed(Packing packing, const Members& members, std::span<NodeRoom* const> nodes,
               WorkMeter& work) {
  if (packing && !house_all(members, nodes, packing.bindings, work)) return {Answer::unknown};
  return packing;
}

}  // namespace

bool house_all(const Members& members, std::span<NodeRoom* const> nodes, Bindings& bindings,
               WorkMeter& work) {
  if (members.are_plain()) return true;
  absl::flat_hash_map<const Node*, std::vector<Binding*>> by_node;
  for (Binding& binding : bindings) by_node[binding.node].push_back(&binding);
  work.add(bindings.size() + nodes.size() / 4);
  return std::ranges::all_of(nodes, [&](const NodeRoom* node) {
    const auto bound = by_node.find(node->node);
    if (bound == by_node.end()) return true;
    std::vector<const Need*> pods;
    for (const Binding* binding : bound->second)
      pods.push_back(&members.kinds()[binding->kind].need);
    const std::optional<std::vector<SharedGpu>> gpus = house(node->room, pods, work);
    for (std::size_t pod = 0; gpus && pod < pods.size(); ++pod)
      bound->second[pod]->gpu = (*gpus)[pod];
    return gpus.has_value();
  });
}

Packing pack_greedily(const Members& members, std::span<NodeRoom* const> nodes, WorkMeter& work) {
  return housed(bind_greedily(members, nodes, work), members, nodes, work);
}

Packing pack_by_search(const Members& members, std::span<NodeRoom* const> nodes, Work allowance,
                       WorkMeter& work) {
  return housed(bind_by_search(members, nodes, allowance, work), members, nodes, work);
}

}  // namespace berth::scheduler
