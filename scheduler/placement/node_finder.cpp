#include "scheduler/placement/node_finder.h"

#include <algorithm>

#include "scheduler/placement/scoring/preferred_nodes.h"
#include "scheduler/placement/topology/broken_first.h"
#include "scheduler/placement/topology/compaction.h"

namespace berth::scheduler {
namespace {

// Most gangs that do not fit are told so by this sum, without a look at any node.
bool has_enough_in_all(const Members& members) {
  return std::ranges::all_of(members.at_least(), [](const Kind& family) {
    Totals free;
    for (const nodedb::NodeGroup* group : family.nodes->groups) free.add(group->free);
    for (const Node* node : family.nodes->included) free.add(node->free.without_debts());
    Totals wanted;
    wanted.add(family.need, family.members);
    return free.covers(wanted);
  });
}

}  // namespace

Packing NodeFinder::find(const PoolOption& option, const Charge& charge, Reach reach,
                         FitMemory& memory) const {
  if (reservations_.in(*option.host) == nullptr) reach = Reach::open;
  const Version version = changes_.of(*option.host).room;
  FitMemory::Failure& earlier = reach == Reach::open ? memory.in_open_room : memory.in_all_room;
  if (memory.in_all_room.at == version) return {memory.in_all_room.answer};
  if (earlier.at == version) return {earlier.answer};
  Packing packing = find({option, charge, reach, Availability::open});
  if (!packing) earlier = {version, packing.answer};
  return packing;
}

bool NodeFinder::may_have_room(const PoolOption& option) const {
  return std::ranges::all_of(option.members.at_least(), [&](const Kind& family) {
    work_.add(family.nodes->entries());
    const auto has_room = [&](const nodedb::NodeGroup* group) {
      return group->open.has_room(family.need) || group->reserved.has_room(family.need);
    };
    return !family.nodes->included.empty() || std::ranges::any_of(family.nodes->groups, has_room);
  });
}

bool NodeFinder::fits_busy_cluster(const PoolOption& option, const Charge& charge,
                                   Reach reach) const {
  const auto is_busy = [&](const Executor& executor) {
    return capacity_.availability(*executor.cluster, charge.total) == Availability::busy;
  };
  return std::ranges::any_of(capacity_.executors(), is_busy) &&
         find({option, charge, reach, Availability::busy});
}

Answer NodeFinder::fits_if_drained(const PoolOption& option, const Charge& charge,
                                   FitMemory& memory) const {
  const Version version = changes_.of(*option.host).conditions;
  if (memory.if_drained.at == version) return memory.if_drained.answer;
  const Packing packing = RoomTally(option, work_).offer_until_fit([&](const Node& node) {
    Room room = node.room_of(node.allocatable);
    room.amounts.subtract(node.foreign);
    return capacity_.is_usable(node, charge.total) ? std::optional(room) : std::nullopt;
  });
  memory.if_drained = {version, packing.answer};
  return packing.answer;
}

Packing NodeFinder::find(Search search) const {
  if (reservations_.in(*search.option.host) == nullptr) search.reach = Reach::open;
  Packing packing = search.charge.members == 1 ? find_for_single(search) : find_for_gang(search);
  if (packing && search.charge.members > 1) move_to_best_liked_nodes(search, packing);
  if (packing && !search.option.members.layout().is_asked && !search.option.prefers_nodes) {
    move_to_broken_domains(search.option.members, packing.bindings, work_);
  }
  return packing;
}

// One order of the nodes cannot serve members that prefer different ones, and the choice of a
// topology's domains does not go by it. Reserved room and fewer domains still count for more.
void NodeFinder::move_to_best_liked_nodes(const Search& search, Packing& packing) const {
  const Members& members = search.option.members;
  const auto is_reserved = [](const Binding& binding) { return binding.node->withholds(); };
  if (!search.option.prefers_nodes || members.kinds().size() > most_families ||
      dislike_of(members, packing.bindings) == 0 ||
      (search.reach == Reach::all && std::ranges::any_of(packing.bindings, is_reserved))) {
    return;
  }
  const PoolOption choosy = on_best_liked_nodes(search.option, capacity_.fleet().labels());
  Packing liked = find_for_gang({choosy, search.charge, search.reach, search.wanted});
  if (liked && !(members.layout().is_asked &&
                 sprawl_of(packing.bindings).domains < sprawl_of(liked.bindings).domains)) {
    packing = std::move(liked);
  }
}

Packing NodeFinder::find_for_single(const Search& search) const {
  const auto accepts = [&](const Cluster& cluster) {
    return capacity_.availability(cluster, search.charge.total) == search.wanted;
  };
  std::optional<Binding> best;
  if (search.reach == Reach::all) {
    best = scorer_.pick(search.option, nodedb::Access::reserved, accepts);
  }
  if (!best) best = scorer_.pick(search.option, nodedb::Access::open, accepts);
  return best ? Packing{Answer::yes, {*best}} : Packing{Answer::no};
}

Packing NodeFinder::find_for_gang(const Search& search) const {
  if (!has_enough_in_all(search.option.members)) return {Answer::no};
  const auto accepts = [&](const Cluster& cluster) {
    return capacity_.availability(cluster, search.charge.total) == search.wanted;
  };
  RoomTally tally(search.option, work_);
  if (const Reservation* reservation = reservations_.in(*search.option.host)) {
    tally.suggest(reservation->nodes.bindings);
  }
  if (search.reach == Reach::all) tally.offer_free_room(nodedb::Access::reserved, accepts);
  tally.offer_free_room(nodedb::Access::open, accepts);

  const auto goes_first = [&](const Node& a, const Node& b) {
    if (search.reach == Reach::open) {
      return scorer_.goes_before(search.option, a, b, nodedb::Access::open);
    }
    return a.withholds() != b.withholds()
               ? a.withholds()
               : scorer_.goes_before(search.option, a, b, nodedb::Access::reserved);
  };
  const auto is_better = [&](const Bindings& a, const Bindings& b) {
    if (search.option.members.layout().is_asked) {
      const Sprawl one = sprawl_of(a);
      const Sprawl other = sprawl_of(b);
      if (one < other || other < one) return one < other;
    }
    if (search.option.prefers_nodes && a.front().node->withholds() == b.front().node->withholds()) {
      const std::uint64_t one = dislike_of(search.option.members, a);
      const std::uint64_t other = dislike_of(search.option.members, b);
      if (one != other) return one < other;
    }
    return goes_first(*a.front().node, *b.front().node);
  };
  Packing best;
  for (Domain& domain : tally.domains()) {
    if (!tally.has_enough(domain)) continue;
    std::ranges::sort(domain.nodes, [&](const NodeRoom* a, const NodeRoom* b) {
      return goes_first(*a->node, *b->node);
    });
    Packing packing = tally.pack(domain);
    if (packing.answer > best.answer || (packing && is_better(packing.bindings, best.bindings))) {
      best = std::move(packing);
    }
  }
  return best;
}

}  // namespace berth::scheduler
