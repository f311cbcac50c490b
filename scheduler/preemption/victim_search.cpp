#include "scheduler/preemption/victim_search.h"

#include <algorithm>
#include <limits>
#include <ranges>

namespace berth::scheduler {
namespace {

// Once some victims would do, more are looked at for a way with fewer: this many for each run that
// would be killed, up to a limit.
std::size_t second_looks_for(std::size_t runs) { return std::min<std::size_t>(512 * runs, 30'000); }

// A victim with what it holds on one node.
struct Occupant {
  const Victim* victim = nullptr;
  Holding holding;
};

using Occupants = std::vector<Occupant>;

// In the order of its members.
std::vector<std::pair<Node*, Occupant>> split_by_node(const Victim& victim) {
  std::vector<std::pair<Node*, Occupant>> parts;
  absl::flat_hash_map<const Node*, std::size_t> places;
  for (const Allocation* run : victim.allocations) {
    const std::size_t place = victim.allocations.size() == 1
                                  ? 0
                                  : places.try_emplace(run->node, parts.size()).first->second;
    if (place == parts.size()) parts.emplace_back(run->node, Occupant{&victim});
    parts[place].second.holding.add(run->holding());
  }
  return parts;
}

// Those of the gathered that are needed to free one more place on a node, in their order. Empty if
// all of them together free none.
VictimList free_a_place(const Occupants& gathered, const Room& before, const Kind& kind,
                        WorkMeter& work) {
  work.add(1 + gathered.size() / 4);
  const Amount places = before.times_covered(kind.need, kind.members);
  const auto has_more = [&](const Room& room) {
    return room.times_covered(kind.need, kind.members) > places;
  };
  Room room = before;
  for (const Occupant& occupant : gathered) room.give_back(occupant.holding);
  if (!has_more(room)) return {};
  const auto is_spared = [&](const Occupant* occupant) {
    Room rest = room;
    rest.subtract(occupant->holding);
    if (has_more(rest)) room = rest;
    return has_more(rest);
  };
  // Those that cost most are the first to be spared, and among equals the later. The latest comes
  // last, since the others have had their chance without it.
  std::vector<const Occupant*> needed;
  for (const Occupant& occupant : gathered | std::views::reverse | std::views::drop(1)) {
    needed.push_back(&occupant);
  }
  std::ranges::stable_sort(needed, std::greater<>(), [](const Occupant* occupant) {
    return std::max<std::size_t>(occupant->victim->runs_killed(), 1);
  });
  needed.push_back(&gathered.back());
  std::erase_if(needed, is_spared);
  std::ranges::sort(needed);
  VictimList victims;
  for (const Occupant* occupant : needed) victims.push_back(occupant->victim);
  return victims;
}

// Victims are offered one by one and gather on their nodes. They count only once they free a whole
// place there, since fair share allows only so many and scattered ones would use that up in vain.
class GangSearch {
 public:
  GangSearch(Victims& victims, const Members& members, RoomTally& tally, WorkMeter& work)
      : victims_(victims), members_(members), tally_(tally), work_(work) {}

  // Returns whether the gang now fits.
  bool offer(const Victim& victim) {
    for (auto& [node, occupant] : split_by_node(victim)) {
      if (is_taken_.contains(&victim)) break;
      if (NodeRoom* room = room_on(*node); room != nullptr && gather(*room, occupant)) return true;
    }
    return false;
  }

  bool try_undecided() {
    packing_ = tally_.pack_undecided();
    return static_cast<bool>(packing_);
  }

  // Spares every victim, dearest first, without whom the gang still fits.
  VictimChoice finish() {
    const Domain& domain = tally_.domain_of(*tally_.find(*packing_.bindings.front().node));
    std::optional<Needs> bound;
    VictimList kept;
    const Work start = work_.total();
    for (const Victim* victim : taken_ | std::views::reverse) {
      count(*victim, -1);
      bool is_needed = !tally_.has_enough(domain);
      if (!is_needed && !members_.are_alike()) {
        if (!bound) bound = bound_needs();
        is_needed = !leaves_room_for(*bound, *victim);
        Packing other =
            is_needed && work_.since(start) < most_repacking ? tally_.pack(domain) : Packing();
        if (other) {
          packing_ = std::move(other);
          bound.reset();
          is_needed = false;
        }
      }
      if (is_needed) count(*kept.emplace_back(victim), 1);
    }
    if (members_.are_alike()) packing_ = tally_.pack(domain);
    std::ranges::reverse(kept);
    taken_ = kept;
    return {packing_.bindings, kept};
  }

  // Leaves the tally with the room that it had.
  void give_back() {
    for (const Victim* victim : std::exchange(taken_, {})) count(*victim, -1);
  }

 private:
  using Needs = absl::flat_hash_map<const Node*, Holding>;
  static constexpr Work most_repacking = 200'000;

  NodeRoom* room_on(Node& node) {
    if (!victims_.may_use(node)) return nullptr;
    NodeRoom* known = tally_.find(node);
    return known != nullptr ? known : &tally_.offer(node, victims_.room_on(node));
  }

  bool gather(NodeRoom& node, const Occupant& newest) {
    // Unlike members may share a node, so for them any room may be the room that was missing.
    if (!members_.are_alike()) return take({newest.victim}, node) && fits_with(*newest.victim);
    gathered_[&node].push_back(newest);
    // A gang that is taken for one node may complete what has gathered on its others.
    for (std::vector<NodeRoom*> nodes{&node}; !nodes.empty();) {
      NodeRoom& next = *nodes.back();
      nodes.pop_back();
      Occupants& gathered = gathered_[&next];
      std::erase_if(gathered,
                    [&](const Occupant& each) { return is_taken_.contains(each.victim); });
      const VictimList victims =
          free_a_place(gathered, next.room, members_.at_least().front(), work_);
      if (victims.empty() || !take(victims, next)) continue;
      for (const Victim* victim : victims) {
        if (fits_with(*victim)) return true;
        for (const Allocation* run : victim->allocations) {
          if (NodeRoom* other = tally_.find(*run->node)) nodes.push_back(other);
        }
      }
    }
    return false;
  }

  // Only one domain's victims will be evicted, so each domain has the queues' whole excess to use.
  bool take(const VictimList& victims, const NodeRoom& for_node) {
    if (!victims_.take(victims, tolls_[for_node.domain])) return false;
    for (const Victim* victim : victims) {
      is_taken_.insert(victim);
      taken_.push_back(victim);
      count(*victim, 1);
    }
    return true;
  }

  bool fits_with(const Victim& victim) {
    absl::flat_hash_set<std::uint32_t> tried;
    return std::ranges::any_of(victim.allocations, [&](const Allocation* run) {
      const NodeRoom* freed = tally_.find(*run->node);
      if (freed == nullptr || !tried.insert(freed->domain).second) return false;
      packing_ = tally_.pack_as_room_grows(tally_.domain_of(*freed));
      return static_cast<bool>(packing_);
    });
  }

  void count(const Victim& victim, int sign) {
    for (const Allocation* run : victim.allocations) {
      if (NodeRoom* room = room_on(*run->node)) tally_.add_room(*room, run->holding(), sign);
    }
  }

  [[nodiscard]] Needs bound_needs() const {
    Needs needs;
    for (const Binding& binding : packing_.bindings) {
      needs[binding.node].add(members_.holding_of(binding));
    }
    return needs;
  }

  [[nodiscard]] bool leaves_room_for(const Needs& bound, const Victim& spared) const {
    return std::ranges::all_of(spared.allocations, [&](const Allocation* run) {
      const auto needed = bound.find(run->node);
      if (needed == bound.end()) return true;
      Room room = tally_.find(*run->node)->room;
      room.subtract(needed->second);
      return room.is_solvent_in(needed->second);
    });
  }

  Victims& victims_;
  const Members& members_;
  RoomTally& tally_;
  WorkMeter& work_;
  absl::flat_hash_map<const NodeRoom*, Occupants> gathered_;
  absl::flat_hash_map<std::uint32_t, Toll> tolls_;
  absl::flat_hash_set<const Victim*> is_taken_;
  VictimList taken_;
  Packing packing_;
};

// The places that `freed` adds on a node, or else the part of one.
double places_gained(const Room& room, const Holding& freed, const Kind& kind) {
  Room after = room;
  after.give_back(freed);
  const Amount places = room.times_covered(kind.need, kind.members);
  const Amount gained = after.times_covered(kind.need, kind.members) - places;
  if (gained > 0) return static_cast<double>(gained);
  double part = 0;
  double shortages = 0;
  for (Slot slot = 0; slot < kind.need.size(); ++slot) {
    const Wide short_by = Wide{kind.need[slot]} * (places + 1) - room.amounts[slot];
    if (kind.need[slot] == 0 || short_by <= 0) continue;
    part += std::min(1.0, static_cast<double>(freed.amounts[slot]) / static_cast<double>(short_by));
    ++shortages;
  }
  return shortages == 0 ? 0 : part / shortages;
}

// The runs that a victim costs for each place that it frees and the gang lacks.
double price_of(const Victim& victim, const Victims& victims, const Members& members,
                double places_missing) {
  double places = 0;
  for (const auto& [node, occupant] : split_by_node(victim)) {
    if (!victims.may_use(*node)) continue;
    double most = 0;
    for (const Kind& family : members.at_least()) {
      if (!family.nodes->contains(*node)) continue;
      most = std::max(most, places_gained(victims.room_on(*node), occupant.holding, family));
    }
    places += most;
  }
  if (places == 0) return std::numeric_limits<double>::infinity();
  return static_cast<double>(victim.runs_killed()) / std::min(places, places_missing);
}

}  // namespace

std::optional<VictimChoice> choose_for_single(Victims& victims, const Kind& job, WorkMeter& work) {
  std::optional<VictimChoice> best;
  std::size_t second_looks = 0;
  absl::flat_hash_map<const Node*, Occupants> gathered_on;
  victims.any_of([&](const Victim& victim) {
    if (best && (victim.is_dearer_than(*best->victims.back()) ||
                 ++second_looks > second_looks_for(runs_killed(best->victims)))) {
      return true;
    }
    for (auto& [node, occupant] : split_by_node(victim)) {
      if (!victims.may_use(*node)) continue;
      Occupants& gathered = gathered_on[node];
      gathered.push_back(std::move(occupant));
      VictimList enough = free_a_place(gathered, victims.room_on(*node), job, work);
      Toll toll;
      if (enough.empty() || (best && runs_killed(enough) >= runs_killed(best->victims)) ||
          !victims.take(enough, toll)) {
        continue;
      }
      Room room = victims.room_on(*node);
      for (const Occupant& each : gathered) {
        if (std::ranges::count(enough, each.victim) > 0) room.give_back(each.holding);
      }
      best = {{{node, 0, room.tightest_gpu(job.need)}}, std::move(enough)};
    }
    return best && runs_killed(best->victims) <= 1;
  });
  return best;
}

std::optional<VictimChoice> choose_for_gang(Victims& victims, const Members& members,
                                            RoomTally& tally, WorkMeter& work) {
  const double places_missing = std::max(1U, members.count() - tally.most_members());
  const Work start = work.total();
  GangSearch youngest_first(victims, members, tally, work);
  std::optional<VictimChoice> choice;
  VictimList seen;
  std::size_t enough_seen = 0;
  std::size_t second_looks = 0;
  victims.any_of([&](const Victim& victim) {
    if (choice && (victim.is_dearer_than(*seen[enough_seen - 1]) || second_looks-- == 0))
      return true;
    seen.push_back(&victim);
    if (choice || !youngest_first.offer(victim)) return false;
    choice = youngest_first.finish();
    enough_seen = seen.size();
    second_looks = second_looks_for(runs_killed(choice->victims));
    return runs_killed(choice->victims) <= 1;
  });
  if (!choice && youngest_first.try_undecided()) choice = youngest_first.finish();
  constexpr Work most_work_for_second_search = 500'000;
  if (!choice || runs_killed(choice->victims) <= 1 ||
      work.since(start) > most_work_for_second_search) {
    return choice;
  }

  youngest_first.give_back();
  std::vector<std::tuple<Grounds, Rank, double, std::size_t>> by_price;
  for (const Victim* victim : seen) {
    work.add(victim->allocations.size() * members.at_least().size());
    by_price.emplace_back(victim->grounds, victim->rank,
                          price_of(*victim, victims, members, places_missing), by_price.size());
  }
  std::ranges::sort(by_price);
  GangSearch cheapest_first(victims, members, tally, work);
  const auto completes = [&](const auto& entry) {
    return cheapest_first.offer(*seen[std::get<3>(entry)]);
  };
  if (!std::ranges::any_of(by_price, completes)) return choice;
  VictimChoice cheaper = cheapest_first.finish();
  return runs_killed(cheaper.victims) < runs_killed(choice->victims) ? cheaper : choice;
}

}  // namespace berth::scheduler
