#include "scheduler/seating.h"

#include <algorithm>
#include <bit>

#include <absl/container/flat_hash_set.h>

namespace berth::scheduler {
namespace {

using nodedb::Access;
using nodedb::Domain;
using nodedb::NodeSet;
using nodedb::RoomTally;
using nodedb::Spot;

// Most gangs that do not fit are told so by this sum, without a look at any node.
bool may_have_room(const Option& option) {
  return std::ranges::all_of(option.parts, [](const nodedb::GangPart& part) {
    Totals free;
    for (const nodedb::NodeGroup* group : part.nodes.groups) free.add(group->free);
    for (const Node* node : part.nodes.included) free.add(node->free.without_debts());
    Totals wanted;
    wanted.add(part.need, part.members);
    return free.covers(wanted);
  });
}

template <typename ClusterFilter>
std::optional<Seating> seat_single(const nodedb::GangPart& job, Reach reach,
                                   const ClusterFilter& accepts) {
  Node* node = nullptr;
  if (reach == Reach::all) node = job.nodes.best_fit(job.need, Access::reserved, accepts);
  if (node == nullptr) node = job.nodes.best_fit(job.need, Access::open, accepts);
  return node == nullptr ? std::nullopt : std::optional(Seating{{node, 0}});
}

std::optional<Seating> seat_gang(const Verdict& verdict, const Option& option, Reach reach,
                                 const std::function<bool(const Cluster&)>& accepts) {
  if (!may_have_room(option)) return std::nullopt;
  RoomTally tally(option.parts, verdict.ask.uniformity_label);
  if (reach == Reach::all) tally.offer_free_room(Access::reserved, accepts);
  tally.offer_free_room(Access::open, accepts);

  const auto goes_first = [&](const Node& a, const Node& b) {
    const bool a_withholds = a.reserved_entry != nodedb::FitIndex::none;
    const bool b_withholds = b.reserved_entry != nodedb::FitIndex::none;
    if (reach == Reach::all && a_withholds != b_withholds) return a_withholds;
    return NodeSet::fits_better(a, b);
  };
  std::optional<Seating> best;
  for (Domain& domain : tally.domains()) {
    if (!tally.has_enough(domain)) continue;
    std::ranges::sort(domain.spots,
                      [&](const Spot* a, const Spot* b) { return goes_first(*a->node, *b->node); });
    std::optional<Seating> seating = tally.pack(domain);
    if (seating && (!best || goes_first(*seating->front().node, *best->front().node))) {
      best = std::move(seating);
    }
  }
  return best;
}

}  // namespace

std::optional<Seating> find_seats(const Site& site, const Verdict& verdict, const Option& option,
                                  Reach reach, Availability wanted) {
  if (!option.host->reservation) reach = Reach::open;
  const std::uint64_t version = option.host->room_version;
  const bool is_remembered = wanted == Availability::open;
  if (is_remembered && (option.no_room_at == version ||
                        (reach == Reach::open && option.no_open_room_at == version))) {
    return std::nullopt;
  }
  const auto accepts = [&](const Cluster& cluster) {
    return site.availability(cluster, verdict.total) == wanted;
  };
  std::optional<Seating> seating = verdict.members == 1
                                       ? seat_single(option.parts.front(), reach, accepts)
                                       : seat_gang(verdict, option, reach, accepts);
  if (!seating && is_remembered) {
    option.no_open_room_at = version;
    if (reach == Reach::all || !option.host->reservation) option.no_room_at = version;
  }
  return seating;
}

bool fits_if_drained(const Site& site, const Verdict& verdict, const Option& option) {
  if (std::exchange(option.drained_at, option.host->condition_version) !=
      option.host->condition_version) {
    RoomTally tally(option.parts, verdict.ask.uniformity_label);
    option.fits_if_drained = fits_in(tally, option, [&](const Node& node) {
      Amounts room = node.allocatable;
      room.subtract(node.foreign);
      return is_usable(site, verdict, node) ? std::optional(room) : std::nullopt;
    });
  }
  return option.fits_if_drained;
}

bool fits_in(RoomTally& tally, const Option& option,
             const std::function<std::optional<Amounts>(const Node&)>& room_of) {
  const auto offer = [&](Node& node) {
    const std::optional<Amounts> room = tally.find(node) == nullptr ? room_of(node) : std::nullopt;
    if (!room) return false;
    const Domain& domain = tally.domain_of(tally.offer(node, *room));
    // Packing unlike members is costly, so it is tried again only when the spots have doubled.
    return tally.has_enough(domain) &&
           (option.parts.size() == 1 ||
            (std::has_single_bit(domain.spots.size()) && tally.pack(domain)));
  };
  absl::flat_hash_set<const nodedb::NodeGroup*> offered;
  for (const nodedb::GangPart& part : option.parts) {
    const auto is_offered = [&](const nodedb::NodeGroup* group) { return offered.contains(group); };
    if (part.nodes.included.empty() && std::ranges::all_of(part.nodes.groups, is_offered)) continue;
    if (part.nodes.any_of(offer)) return true;
    if (part.nodes.excluded.empty()) {
      offered.insert(part.nodes.groups.begin(), part.nodes.groups.end());
    }
  }
  return std::ranges::any_of(tally.domains(),
                             [&](const Domain& domain) { return tally.pack(domain).has_value(); });
}

std::optional<Seating> pack_tightly(const RoomTally& tally, Domain& domain) {
  std::ranges::sort(domain.spots, [](const Spot* a, const Spot* b) {
    return NodeSet::fits_better(*a->node, *b->node);
  });
  return tally.pack(domain);
}

}  // namespace berth::scheduler
