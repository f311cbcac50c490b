#include "scheduler/backfill/earliest_fit.h"

#include <absl/container/flat_hash_set.h>

namespace berth::scheduler {

// The later it starts, the fewer nodes it could end on in time.
EarliestFit EarliestFitFinder::find(const Query& query) const {
  constexpr int most_tries = 4;
  Time ends_by = expected_end(capacity_.now(), query.limit_seconds);
  for (int tries = 1;; ++tries) {
    EarliestFit fit = find(query, ends_by);
    ends_by = std::max(ends_by, expected_end(fit.at, query.limit_seconds));
    const auto is_in_time = [&](const Binding& binding) {
      return ends_by <= binding.node->closes_at;
    };
    if (std::ranges::all_of(fit.packing.bindings, is_in_time)) return fit;
    if (tries == most_tries) ends_by = Time::max();
  }
}

EarliestFit EarliestFitFinder::find(const Query& query, Time ends_by) const {
  const PoolOption& option = query.option;
  const Reservation* const own = query.own;
  const NodeFilter filter{capacity_, query.charge.total, ends_by, query.passes};
  const auto is_in_territory = [&](const Node& node) { return query.territory.contains(node); };
  RoomTally tally(option, work_);
  tally.offer_free_room(filter, is_in_territory);
  EarliestFit fit;
  for (Domain& domain : tally.domains()) {
    fit.steps += domain.nodes.size();
    if (!fit.packing) fit.packing = tally.pack_as_room_grows(domain);
  }
  const auto give_back = [&](const Allocation& allocation) {
    ++fit.steps;
    work_.add();
    Node& node = *allocation.node;
    if (!filter.accepts(node) || !option.members.may_use(node) || !is_in_territory(node)) return;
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
  std::uint64_t ties_left = 100 + 16 * std::uint64_t{option.members.count()};
  for (const Ending& ending : runs_.on(*option.host).endings) {
    // Runs that end at the same time count too, so that the job need not take the idle nodes.
    if (fit.packing && (ending.at > fit.at || ties_left-- == 0)) break;
    if (fit.steps > query.most_steps) return {{Answer::unknown}, {}, fit.steps};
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
