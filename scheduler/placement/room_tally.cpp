#include "scheduler/placement/room_tally.h"

#include <algorithm>
#include <bit>

#include "scheduler/placement/score.h"
#include "scheduler/placement/topology/compaction.h"
#include "scheduler/placement/topology/segments.h"

namespace berth::scheduler {
namespace {

// Up to this much in vain, every bit of new room gets a try, so small cases are exact.
constexpr Work patience = 30'000;
constexpr Work work_per_easy_member = 100;
// Unlike members that fit are packed again and again to find fewer domains, for at most this much.
constexpr Work most_work_for_compaction = 300'000;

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

NodeRoom& RoomTally::offer(Node& node, const Room& room) {
  NodeRoom*& offered = by_node_[&node];
  if (offered != nullptr) return *offered;
  const auto [entry, is_new] = domain_ids_.try_emplace(members_.domain_of(node), domains_.size());
  if (is_new) domains_.emplace_back().places.resize(members_.at_least().size());
  offered = &nodes_.emplace_back(NodeRoom{&node, room, entry->second});
  domain_of(*offered).nodes.push_back(offered);
  count(*offered, 1);
  return *offered;
}

void RoomTally::add_room(NodeRoom& node, const Holding& holding, Amount times) {
  count(node, -1);
  node.room.give_back(holding, times);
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
  if (has_place && !members_.are_alike()) domain.room.add(node.room.for_many_pods(), sign);
  if (const Layout& layout = members_.layout(); layout.segment_level) {
    std::int64_t& places =
        segment_places_[{node.domain, node.node->domains[*layout.segment_level]}];
    domain.places_in_segments -= places - places % layout.segment_size;
    places += sign * places_on(members_, node);
    domain.places_in_segments += places - places % layout.segment_size;
  }
}

void RoomTally::offer_free_room(const NodeFilter& filter, const NodePredicate& is_allowed) {
  const auto is_reached = [&](const Node& node) {
    return filter.reaches(node, nodedb::Access::reserved) && (!is_allowed || is_allowed(node));
  };
  if (!filter.passes.empty()) offer_free_room(nodedb::Access::reserved, filter, is_reached);
  offer_free_room(nodedb::Access::open, filter, is_allowed);
}

void RoomTally::offer_free_room(nodedb::Access access, const NodeFilter& filter,
                                const NodePredicate& is_allowed) {
  const auto offer_if_free = [&](Node& node, const Need& need) {
    if (node.has_room(need, access) && filter.accepts(node) && members_.may_use(node) &&
        (!is_allowed || is_allowed(node))) {
      offer(node, node.room(access));
    }
  };
  for (const Kind& family : members_.at_least()) {
    work_.add(family.nodes->entries());
    for (const nodedb::NodeGroup* group : family.nodes->groups) {
      if (filter.accepts(*group)) offer_free_room(family, *group, access, is_allowed);
    }
    for (Node* node : family.nodes->included) offer_if_free(*node, family.need);
  }
  for (const std::span<const Binding> suggestion : suggestions_) {
    for (const Binding& binding : suggestion) {
      offer_if_free(*binding.node, members_.kinds()[binding.kind].need);
    }
  }
}

void RoomTally::offer_free_room(const Kind& family, const nodedb::NodeGroup& group,
                                nodedb::Access access, const NodePredicate& is_allowed) {
  absl::flat_hash_map<std::uint32_t, std::int64_t> places_by_domain;
  const bool suits_all = members_.is_exact() && !members_.layout().required_level;
  group.find_room(family.need, access, [&](Node& node) {
    work_.add();
    if (suits_all ? family.nodes->excludes(node) : !members_.may_use(node)) return false;
    if (is_allowed && !is_allowed(node)) return false;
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
  const std::optional<Room> room = room_of(node);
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
      packing = pack_greedily_on(domain.nodes);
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
  if (members_.layout().segment_level && domain.places_in_segments < members_.count()) return false;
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
    if (members_.layout().segment_level) members = std::min(members, domain.places_in_segments);
    most = std::max(most, members);
  }
  return static_cast<std::uint32_t>(most);
}

Packing RoomTally::pack(const Domain& domain) {
  if (!has_enough(domain)) return {Answer::no};
  Packing packing = pack_greedily_on(domain.nodes);
  if (packing.answer == Answer::unknown) packing = follow_suggestions(domain);
  if (packing.answer == Answer::unknown) packing = search_on(domain.nodes);
  return compacted(std::move(packing), domain);
}

Packing RoomTally::pack_quickly(const Domain& domain) {
  return compacted(pack_greedily_on(domain.nodes), domain);
}

Packing RoomTally::pack_greedily_on(std::span<NodeRoom* const> nodes) {
  if (!members_.layout().segment_level) return pack_greedily(members_, nodes, work_);
  return pack_segments(members_, nodes, work_per_easy_member * (members_.count() + nodes.size()),
                       work_);
}

Packing RoomTally::search_on(std::span<NodeRoom* const> nodes) {
  if (allowance_ == 0) return {Answer::unknown};
  const Work start = work_.total();
  Packing packing = members_.layout().segment_level
                        ? pack_segments(members_, nodes, allowance_, work_)
                        : pack_by_search(members_, nodes, allowance_, work_);
  allowance_ -= std::min(allowance_, work_.since(start));
  return packing;
}

Packing RoomTally::follow_suggestions(const Domain& domain) const {
  for (const std::span<const Binding> suggestion : suggestions_) {
    if (!has_room_for(suggestion, domain)) continue;
    Bindings bindings(suggestion.begin(), suggestion.end());
    if (house_all(members_, domain.nodes, bindings, work_))
      return {Answer::yes, std::move(bindings)};
  }
  return {Answer::unknown};
}

Packing RoomTally::compacted(Packing packing, const Domain& domain) {
  if (!packing || !members_.layout().is_asked) return packing;
  const Work start = work_.total();
  work_.add(20 + 2 * domain.nodes.size());
  const auto pack_on = [&](const NodeRooms& nodes) {
    Packing found = pack_greedily_on(nodes);
    return found.answer == Answer::unknown ? search_on(nodes) : found;
  };
  const auto holds = [&](const NodeRooms& nodes) {
    return work_.since(start) < most_work_for_compaction && pack_on(nodes);
  };
  Packing compact = pack_on(narrow_to_few_domains(members_, domain.nodes, holds, work_));
  return compact && !(sprawl_of(packing.bindings) < sprawl_of(compact.bindings)) ? compact
                                                                                 : packing;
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
    const Room& room = offered->room;
    return (members_.are_plain() ? room.for_one_pod() : room.for_many_pods())
        .covers(needed[binding.node]);
  });
}

void sort_by_score(Domain& domain) {
  std::ranges::sort(domain.nodes, [](const NodeRoom* a, const NodeRoom* b) {
    return scores_better(*a->node, *b->node);
  });
}

}  // namespace berth::scheduler
