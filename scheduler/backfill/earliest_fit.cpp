#include "scheduler/backfill/earliest_fit.h"

#include <absl/container/flat_hash_set.h>

namespace berth::scheduler {

EarliestFit EarliestFitFinder::find(const PoolOption& option, const Charge& charge,
                                    const Reservation* own, std::uint64_t most_steps) const {
  RoomTally tally(option, work_);
  tally.offer_free_room(nodedb::Access::open, [&](const Cluster& cluster) {
    return capacity_.availability(cluster, charge.total) != Availability::closed;
  });
  EarliestFit fit;
  for (Domain& domain : tally.domains()) {
    fit.steps += domain.nodes.size();
    if (!fit.packing) fit.packing = tally.pack_as_room_grows(domain);
  }
  const auto give_back = [&](const Allocation& allocation) {
    ++fit.steps;
    work_.add();
    Node& node = *allocation.node;
    if (!capacity_.is_usable(node, charge.total) || !option.members.may_use(node)) return;
    NodeRoom& offered = tally.offer(node, node.room());
    tally.add_room(offered, allocation.holding());
    if (!fit.packing) fit.packing = tally.pack_as_room_grows(tally.domain_of(offered));
  };
  const auto yields = [&](Ref ref) {
    return own != nullptr && runs_[ref].yields_to == own->serial;
  };

  absl::flat_hash_set<Ref> given;
  for (const Ref ref : own == nullptr ? std::span<const Ref>() : own->backfilled) {
    if (yields(ref) && given.insert(ref).second) give_back(runs_[ref]);
  }
  for (const Ending& ending : runs_.on(*option.host).endings) {
    // Runs that end at the same time all count, so that the job need not take the idle nodes.
    if (fit.packing && ending.at > fit.at) break;
    if (fit.steps > most_steps) return {{Answer::unknown}, {}, fit.steps};
    fit.at = ending.at;
    if (!yields(ending.allocation)) give_back(runs_[ending.allocation]);
  }
  if (!fit.packing) fit.packing = tally.pack_undecided();
  if (!fit.packing) return fit;
  // The busiest nodes first, which leaves the most room open to others.
  Domain& domain = tally.domain_of(*tally.find(*fit.packing.bindings.front().node));
  sort_by_score(domain);
  if (Packing tight = tally.pack_quickly(domain)) {
    fit.packing = std::move(tight);
  }
  return fit;
}

}  // namespace berth::scheduler
