#include "scheduler/backfill/earliest_fit.h"

#include <absl/container/flat_hash_set.h>

namespace berth::scheduler {
namespace {

// Past either, it goes on from the end of the last window in the way.
constexpr int most_starts_looked_at = 32;
constexpr int most_starts_searched = 6;
constexpr int searches_after_last_window = 3;

}  // namespace

// For a job that starts at `start` or later, on the nodes that are open to it at `start`.
class EarliestFitFinder::Search {
 public:
  Search(const EarliestFitFinder& finder, const Query& query, Time soonest, Time start)
      : runs_(finder.runs_),
        work_(finder.work_),
        query_(query),
        members_(query.option.members),
        soonest_(soonest),
        start_(start),
        filter_{.capacity = finder.capacity_,
                .request = query.charge.total,
                .ends_by = expected_end(start, query.limit_seconds),
                .passes = ReservationSet::all(),
                .starts_at = start},
        tally_(query.option, work_) {
    if (start > soonest) fit_.at = start;
  }

  EarliestFit run() && {
    tally_.offer_free_room(filter_, [&](const Node& node) { return is_open(node, start_); });
    offer_nodes_in_maintenance();
    for (Domain& domain : tally_.domains()) {
      fit_.steps += domain.nodes.size();
      if (!fit_.packing) fit_.packing = tally_.pack_as_room_grows(domain);
    }
    if (!let_runs_end()) return {{Answer::unknown}, {}, fit_.steps};
    if (!fit_.packing) fit_.packing = tally_.pack_undecided();
    if (fit_.packing) tighten();
    return std::move(fit_);
  }

  [[nodiscard]] static bool is_open(const Query& query, const Node& node, Time soonest,
                                    Time start) {
    const Time ends = expected_end(start, query.limit_seconds);
    return !node.closures.any_between(start, ends) &&
           query.territory.allows(node, ends, node.closures.any_between(soonest, start));
  }

 private:
  [[nodiscard]] bool is_open(const Node& node, Time start) const {
    return is_open(query_, node, soonest_, start);
  }
  [[nodiscard]] bool is_usable(const Node& node) const {
    return filter_.accepts(node) && members_.may_use(node) && is_open(node, start_);
  }

  // They are in no index.
  void offer_nodes_in_maintenance() {
    const auto is_enough_with = [&](Node* node) {
      work_.add();
      if (!is_usable(*node)) return false;
      const Domain& domain = tally_.domain_of(tally_.offer(*node, node->room()));
      return members_.are_alike() && members_.needs_only_tightest() &&
             domain.nodes.size() >= members_.count() && tally_.has_enough(domain);
    };
    for (const Kind& family : members_.at_least()) {
      for (const nodedb::NodeGroup* group : family.nodes->groups) {
        if (!group->nodes.front()->in_maintenance || !filter_.accepts(*group)) continue;
        std::ignore = std::ranges::any_of(group->nodes, is_enough_with);
      }
      for (Node* node : family.nodes->included) {
        if (node->in_maintenance) is_enough_with(node);
      }
    }
  }

  void give_back(const Allocation& allocation) {
    ++fit_.steps;
    work_.add();
    Node& node = *allocation.node;
    if (!is_usable(node)) return;
    NodeRoom& offered = tally_.offer(node, node.room());
    tally_.add_room(offered, allocation.holding());
    if (!fit_.packing) fit_.packing = tally_.pack_as_room_grows(tally_.domain_of(offered));
  }

  // Returns false if that takes too many steps.
  bool let_runs_end() {
    const Reservation* const own = query_.own;
    const auto yields = [&](Ref ref) {
      return own != nullptr && runs_[ref].yields_to == own->serial;
    };
    absl::flat_hash_set<Ref> given;
    for (const Ref ref : own == nullptr ? std::span<const Ref>() : own->backfilled) {
      if (yields(ref) && given.insert(ref).second) give_back(runs_[ref]);
    }
    std::uint64_t ties_left = 100 + 16 * std::uint64_t{members_.count()};
    for (const Ending& ending : runs_.on(*query_.option.host).endings) {
      // Runs that end at the same time count too, so that the job need not take the idle nodes.
      if (fit_.packing && (ending.at > fit_.at || ties_left-- == 0)) break;
      if (fit_.steps > query_.most_steps) return false;
      fit_.at = std::max(fit_.at, ending.at);
      if (!yields(ending.allocation)) give_back(runs_[ending.allocation]);
    }
    return true;
  }

  // Nodes that maintenance empties anyway go first, and then the busiest. That leaves the most room
  // open to others.
  void tighten() {
    const auto reopens = [&](const auto* each) {
      return each->node->closures.any_between(soonest_, start_);
    };
    Domain& domain = tally_.domain_of(*tally_.find(*fit_.packing.bindings.front().node));
    sort_by_score(domain);
    if (start_ > soonest_) std::ranges::stable_partition(domain.nodes, reopens);
    if (Packing tight = tally_.pack_quickly(domain)) fit_.packing = std::move(tight);
    fit_.follows_maintenance = std::ranges::any_of(
        fit_.packing.bindings, [&](const Binding& binding) { return reopens(&binding); });
  }

  const Runs& runs_;
  WorkMeter& work_;
  const Query& query_;
  const Members& members_;
  const Time soonest_;
  const Time start_;
  const NodeFilter filter_;
  RoomTally tally_;
  EarliestFit fit_;
};

// As time passes nodes close to the job, and open again. So a fit may come too late for its own
// nodes, or be beaten by one that waits for a window to end.
EarliestFit EarliestFitFinder::find(const Query& query) const {
  const Time soonest = std::max(capacity_.now(), query.not_before);
  EarliestFit best{.at = Time::max()};
  std::uint64_t steps = 0;
  int looks = 0;
  int searches = 0;
  for (Time start = soonest;
       start < best.at && searches < most_starts_searched + searches_after_last_window;) {
    const Opening opening = look_at_windows(query, start);
    Time next = opening.next;
    if (opening.may_suffice) {
      ++searches;
      EarliestFit fit = Search(*this, query, soonest, start).run();
      steps += fit.steps;
      const auto is_still_open = [&](const Binding& binding) {
        return Search::is_open(query, *binding.node, soonest, std::max(start, fit.at));
      };
      if (!fit.packing) {
        if (!best.packing) best.packing.answer = std::max(best.packing.answer, fit.packing.answer);
      } else if (!std::ranges::all_of(fit.packing.bindings, is_still_open)) {
        next = std::min(next, fit.at);
      } else if (fit.at < best.at) {
        best = std::move(fit);
      }
    }
    const bool has_patience = ++looks < most_starts_looked_at && searches < most_starts_searched;
    start = has_patience ? next : std::max(next, opening.last);
  }
  best.steps = steps;
  return best;
}

EarliestFitFinder::Opening EarliestFitFinder::look_at_windows(const Query& query,
                                                              Time start) const {
  Opening opening;
  if (capacity_.maintenance().windows().empty()) return opening;
  const Duration length = expected_end(start, query.limit_seconds) - start;
  const auto is_open = [&](const nodedb::Closures& closures) {
    work_.add(1 + closures.list().size() / 16);
    const Time opens = closures.find_opening(start, length);
    if (opens > start) opening.next = std::min(opening.next, opens);
    for (const nodedb::Closure& closure : closures.list()) {
      if (closure.until != Time::max()) opening.last = std::max(opening.last, closure.until);
    }
    return opens == start;
  };
  for (const Kind& family : query.option.members.at_least()) {
    Totals open;
    for (const nodedb::NodeGroup* group : family.nodes->groups) {
      if (is_open(group->closures)) open.add(group->capacity);
    }
    for (const Node* node : family.nodes->included) {
      if (is_open(node->closures)) open.add(node->allocatable);
    }
    Totals wanted;
    wanted.add(family.need, family.members);
    // Not every node has a limit on its pods.
    wanted.set(nodedb::pods_slot, 0);
    opening.may_suffice &= open.covers(wanted);
  }
  return opening;
}

}  // namespace berth::scheduler
