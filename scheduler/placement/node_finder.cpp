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

Packing NodeFinder::find(const RoomRequest& request, ReservationSet passes) const {
  const Version version = changes_.of(*request.option.host).room;
  const std::size_t windows = capacity_.maintenance().count_beginning_before(request.ends_by);
  FitMemory& memory = request.memory;
  for (const FitMemory::Outcome* earlier : {&memory.in_reserved_room, &memory.in_open_room}) {
    if (earlier->at == version && earlier->passes.includes(passes) && earlier->windows <= windows) {
      return {earlier->answer};
    }
  }
  Packing packing = find(request, passes, Availability::open);
  if (!packing) {
    (passes.empty() ? memory.in_open_room : memory.in_reserved_room) = {version, packing.answer,
                                                                        passes, windows};
  }
  return packing;
}

std::optional<Binding> NodeFinder::find_on_pinned_gpu(const RoomRequest& request,
                                                      ReservationSet passes,
                                                      const HostedRuns& hosted) const {
  const NodeFilter filter{capacity_, request.charge.total, request.ends_by, passes,
                          Availability::open};
  const Kind& job = request.option.members.kinds().front();
  std::optional<Binding> best;
  Amount least_left = one_gpu;
  work_.add(hosted.pinned_gpus.size() / 2);
  for (const auto& [name, pinned] : hosted.pinned_gpus) {
    Node& node = *pinned.first;
    const Amount part = job.need.gpus_with(node.gpu_memory);
    if (pinned.second + part > one_gpu || !filter.accepts(node) || !job.nodes->contains(node))
      continue;
    const Room room = filter.room_on(node);
    const Amount left = room.left_for(
        job.need, *std::ranges::find(room.shared, name.second, &nodedb::GpuPart::gpu));
    if (left < part || left >= least_left || !room.covers(job.need)) continue;
    best = {&node, 0, name.second};
    least_left = left;
    if (left == part) break;
  }
  return best;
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

bool NodeFinder::fits_busy_cluster(const RoomRequest& request, ReservationSet passes) const {
  const auto is_busy = [&](const Executor& executor) {
    return capacity_.availability(*executor.cluster, request.charge.total) == Availability::busy;
  };
  return std::ranges::any_of(capacity_.executors(), is_busy) &&
         find(request, passes, Availability::busy);
}

Answer NodeFinder::fits_if_drained(const RoomRequest& request) const {
  const Version version = changes_.of(*request.option.host).conditions;
  const std::size_t windows = capacity_.maintenance().count_beginning_before(request.ends_by);
  FitMemory::Outcome& earlier = request.memory.if_drained.at(windows == 0 ? 0 : 1);
  if (earlier.at == version && earlier.windows == windows) return earlier.answer;
  const NodeFilter filter{capacity_, request.charge.total, request.ends_by};
  const Packing packing = RoomTally(request.option, work_).offer_until_fit([&](const Node& node) {
    return filter.accepts(node) ? std::optional(node.drained_room()) : std::nullopt;
  });
  earlier = {version, packing.answer, {}, windows};
  return packing.answer;
}

Packing NodeFinder::find(const RoomRequest& request, ReservationSet passes,
                         Availability wanted) const {
  const NodeFilter filter{capacity_, request.charge.total, request.ends_by, passes, wanted};
  const Search search{request.option, filter};
  Packing packing = request.charge.members == 1 ? find_for_single(search) : find_for_gang(search);
  if (packing && search.option.members.layout().is_asked) move_off_gpu_nodes(search, packing);
  if (packing && request.charge.members > 1) move_to_best_liked_nodes(search, packing);
  if (packing && !search.option.members.layout().is_asked && !search.option.prefers_nodes) {
    move_to_broken_domains(search.option.members, packing.bindings, work_);
  }
  return packing;
}

// The choice of a topology's domains does not go by the score, and would strand GPUs.
void NodeFinder::move_off_gpu_nodes(const Search& search, Packing& packing) const {
  const auto has_gpus = [](const Binding& each) {
    return each.node->allocatable[nodedb::gpu_slot] > 0;
  };
  if (search.filter.request[nodedb::gpu_slot] > 0 ||
      std::ranges::none_of(packing.bindings, has_gpus) ||
      capacity_.config().placement_score != PlacementScore::keep_gpus_usable) {
    return;
  }
  NodeFilter filter = search.filter;
  filter.shuns_gpus = true;
  Packing elsewhere = find_for_gang({search.option, filter});
  if (elsewhere && sprawl_of(elsewhere.bindings).domains.front() <=
                       sprawl_of(packing.bindings).domains.front()) {
    packing = std::move(elsewhere);
  }
}

// One order of the nodes cannot serve members that prefer different ones, and the choice of a
// topology's domains does not go by it. Reserved room and fewer domains still count for more.
void NodeFinder::move_to_best_liked_nodes(const Search& search, Packing& packing) const {
  const Members& members = search.option.members;
  const auto is_reserved = [](const Binding& binding) { return binding.node->withholds(); };
  if (!search.option.prefers_nodes || members.kinds().size() > most_families ||
      dislike_of(members, packing.bindings) == 0 ||
      (!search.filter.passes.empty() && std::ranges::any_of(packing.bindings, is_reserved))) {
    return;
  }
  const PoolOption choosy = on_best_liked_nodes(search.option, capacity_.fleet().labels());
  Packing liked = find_for_gang({choosy, search.filter});
  if (liked && !(members.layout().is_asked &&
                 sprawl_of(packing.bindings).domains < sprawl_of(liked.bindings).domains)) {
    packing = std::move(liked);
  }
}

Packing NodeFinder::find_for_single(const Search& search) const {
  std::optional<Binding> best;
  if (!search.filter.passes.empty()) {
    best = scorer_.pick(search.option, nodedb::Access::reserved, search.filter);
  }
  if (!best) best = scorer_.pick(search.option, nodedb::Access::open, search.filter);
  return best ? Packing{Answer::yes, {*best}} : Packing{Answer::no};
}

Packing NodeFinder::find_for_gang(const Search& search) const {
  if (!has_enough_in_all(search.option.members)) return {Answer::no};
  const auto goes_first = [&](const Node& a, const Node& b) {
    if (search.filter.passes.empty()) {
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
  const auto pack_among = [&](const RoomTally::NodePredicate& is_allowed) {
    RoomTally tally(search.option, work_);
    for (const Reservation& reservation : reservations_.in(*search.option.host)) {
      tally.suggest(reservation.nodes.bindings);
    }
    tally.offer_free_room(search.filter, is_allowed);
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
  };

  // The tally takes only the tightest nodes, and a topology has its say before their order does.
  const auto is_on_suspect = [](const Binding& each) {
    return each.node->restraint.is_last_resort;
  };
  Packing packing = pack_among({});
  if (!packing || std::ranges::none_of(packing.bindings, is_on_suspect)) return packing;
  Packing elsewhere = pack_among([](const Node& node) { return !node.restraint.is_last_resort; });
  const Members& members = search.option.members;
  if (elsewhere && (!search.option.prefers_nodes || dislike_of(members, elsewhere.bindings) <=
                                                        dislike_of(members, packing.bindings))) {
    return elsewhere;
  }
  return packing;
}

}  // namespace berth::scheduler
