#include "scheduler/placement/room_tally.h"

#include <algorithm>
#include <bit>

#include "scheduler/placement/score.h"

namespace berth::scheduler {
namespace {

// Up to this much in vain, every bit of new room gets a try, so small cases are exact.
constexpr Work patience = 30'000;

}  // namespace

RoomTally::RoomTally(const PoolOption& option, WorkMeter& work, Work allowance)
    : members_(option.members), work_(work), full_allowance_(allowance), allowance_(allowance) {
  suggest(option.proof);
}

void RoomTally::suggest(std::span<const Binding> bindings) {
  if (members_.are_alike() || bindings.size() != members_.count()) return;
  auto binding = bindings.begin();
  for (std::size_t index = 0; index < members_.kinds().size(); ++index) {
    const Kind& kind = members_.kinds()[index];
    for (const auto end = binding + kind.members; binding != end; ++binding) {
      if (binding->kind != index || !kind.nodes->contains(*binding->node)) return;
    }
  }
  suggestions_.push_back(bindings);
}

NodeRoom* RoomTally::find(const Node& node) const {
  const auto found = by_node_.find(&node);
  return found == by_node_.end() ? nullptr : found->second;
}

NodeRoom& RoomTally::offer(Node& node, const Amounts& room) {
  NodeRoom*& offered = by_node_[&node];
  if (offered != nullptr) return *offered;
  const auto [entry, is_new] = domain_ids_.try_emplace(members_.domain_of(node), domains_.size());
  if (is_new) domains_.emplace_back().places.resize(members_.at_least().size());
  offered = &nodes_.emplace_back(NodeRoom{&node, room, entry->second});
  domain_of(*offered).nodes.push_back(offered);
  count(*offered, 1);
  return *offered;
}

void RoomTally::add_room(NodeRoom& node, const Amounts& amounts, Amount times) {
  count(node, -1);
  node.room.add(amounts, times);
  count(node, 1);
}

void RoomTally::count(const NodeRoom& node, int sign) {
  const std::span<const Kind> families = members_.at_least();
  Domain& domain = domain_of(node);
  work_.add(families.size());
  bool has_place = false;
  for (std::size_t index = 0; index < families.size(); ++index) {
    if (families.size() > 1 && !families[index].nodes->contains(*node.node)) continue;
    const Amount places = node.room.times_covered(families[index].need, members_.count());
    domain.places[index] += sign * places;
    has_place |= places > 0;
  }
  if (has_place && !members_.are_alike()) domain.room.add(node.room.without_debts(), sign);
}

void RoomTally::offer_free_room(nodedb::Access access, const ClusterFilter& accepts) {
  const auto offer_if_free = [&](Node& node, const Amounts& need) {
    if (node.has_room(need, access) && accepts(*node.cluster) && members_.may_use(node)) {
      offer(node, node.room(access));
    }
  };
  for (const Kind& family : members_.at_least()) {
    work_.add(family.nodes->entries());
    for (const nodedb::NodeGroup* group : family.nodes->groups) {
      if (accepts(*group->cluster)) offer_free_room(family, *group, access);
    }
    for (Node* node : family.nodes->included) offer_if_free(*node, family.need);
  }
  for (const std::span<const Binding> suggestion : suggestions_) {
    for (const auto [node, kind] : suggestion) offer_if_free(*node, members_.kinds()[kind].need);
  }
}

void RoomTally::offer_free_room(const Kind& family, const nodedb::NodeGroup& group,
                                nodedb::Access access) {
  absl::flat_hash_map<std::uint32_t, std::int64_t> places_by_domain;
  group.index(access).find(family.need, [&](Node& node) {
    work_.add();
    if (members_.is_exact() ? family.nodes->excludes(node) : !members_.may_use(node)) return false;
    const NodeRoom& offered = offer(node, node.room(access));
    std::int64_t& places = places_by_domain[offered.domain];
    // One member of another kind can spoil a whole node, so among unlike members it counts once.
    places += members_.are_alike() ? offered.room.times_covered(family.need, members_.count()) : 1;
    return places >= members_.count() && members_.needs_only_tightest();
  });
}

const NodeRoom* RoomTally::offer_if_new(Node& node, const RoomOf& room_of) {
  work_.add();
  if (find(node) != nullptr || !members_.may_use(node)) return nullptr;
  const std::optional<Amounts> room = room_of(node);
  return room ? &offer(node, *room) : nullptr;
}

void RoomTally::offer_all(const RoomOf& room_of) {
  for (const Kind& family : members_.at_least()) {
    family.nodes->any_of([&](Node& node) {
      offer_if_new(node, room_of);
      return false;
    });
  }
}

Packing RoomTally::offer_until_fit(const RoomOf& room_of) {
  Packing packing;
  const auto fits_with = [&](Node& node) {
    const NodeRoom* offered = offer_if_new(node, room_of);
    if (offered == nullptr) return false;
    const Domain& domain = domain_of(*offered);
    // Packing unlike members is costly, so it is tried again only when the nodes have doubled.
    if (has_enough(domain) && (members_.are_alike() || std::has_single_bit(domain.nodes.size()))) {
      packing = pack_greedily(members_, domain.nodes, work_);
    }
    return static_cast<bool>(packing);
  };
  for (const Kind& family : members_.at_least()) {
    if (family.nodes->any_of(fits_with)) return packing;
  }
  for (Domain& domain : domains_) domain.is_undecided = true;
  return pack_undecided();
}

bool RoomTally::has_enough(const Domain& domain) const {
  const std::span<const Kind> families = members_.at_least();
  for (std::size_t index = 0; index < families.size(); ++index) {
    if (domain.places[index] < families[index].members) return false;
  }
  return members_.are_alike() || domain.room.covers(members_.total_need());
}

std::uint32_t RoomTally::most_members() const {
  const std::span<const Kind> families = members_.at_least();
  std::int64_t most = 0;
  for (const Domain& domain : domains_) {
    std::int64_t members = 0;
    for (std::size_t index = 0; index < families.size(); ++index) {
      members += std::min<std::int64_t>(domain.places[index], families[index].members);
    }
    most = std::max(most, members);
  }
  return static_cast<std::uint32_t>(most);
}

Packing RoomTally::pack(const Domain& domain) {
  if (!has_enough(domain)) return {Answer::no};
  Packing packing = pack_greedily(members_, domain.nodes, work_);
  if (packing.answer != Answer::unknown) return packing;
  for (const std::span<const Binding> suggestion : suggestions_) {
    if (has_room_for(suggestion, domain))
      return {Answer::yes, {suggestion.begin(), suggestion.end()}};
  }
  if (allowance_ == 0) return packing;
  const Work start = work_.total();
  packing = pack_by_search(members_, domain.nodes, allowance_, work_);
  allowance_ -= std::min(allowance_, work_.since(start));
  return packing;
}

Packing RoomTally::pack_as_room_grows(Domain& domain) {
  if (!has_enough(domain)) return {Answer::no};
  domain.is_undecided = true;
  if (wasted_ > patience && ++domain.calls < domain.next_try) return {Answer::unknown};
  domain.next_try = 2 * domain.calls;
  const Work start = work_.total();
  sort_by_score(domain);
  Packing packing = pack(domain);
  if (!packing) wasted_ += work_.since(start);
  domain.is_undecided = packing.answer == Answer::unknown;
  return packing;
}

Packing RoomTally::pack_undecided() {
  allowance_ = full_allowance_;
  Answer answer = Answer::no;
  for (Domain& domain : domains_) {
    if (!domain.is_undecided || !has_enough(domain)) continue;
    sort_by_score(domain);
    Packing packing = pack(domain);
    if (packing) return packing;
    answer = std::max(answer, packing.answer);
  }
  return {answer};
}

bool RoomTally::has_room_for(std::span<const Binding> bindings, const Domain& domain) const {
  absl::flat_hash_map<const Node*, Amounts> needed;
  return std::ranges::all_of(bindings, [&](const Binding& binding) {
    work_.add();
    const NodeRoom* offered = find(*binding.node);
    if (offered == nullptr || &domains_[offered->domain] != &domain) return false;
    needed[binding.node].add(members_.kinds()[binding.kind].need);
    return offered->room.covers(needed[binding.node]);
  });
}

void sort_by_score(Domain& domain) {
  std::ranges::sort(domain.nodes, [](const NodeRoom* a, const NodeRoom* b) {
    return scores_better(*a->node, *b->node);
  });
}

}  // namespace berth::scheduler
