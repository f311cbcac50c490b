#include "scheduler/preemption.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include <absl/container/flat_hash_set.h>

#include "scheduler/fair_share.h"

namespace berth::scheduler {
namespace {

using nodedb::Access;
using nodedb::Domain;
using nodedb::Spot;

// Once some victims would do, this many more runs are looked at for a way with fewer.
constexpr std::size_t most_second_looks = 512;

struct Candidate {
  Victim victim;
  Rank rank = 0;
  absl::InlinedVector<const Holding*, 1> holdings;
  Totals charge;
  bool is_taken = false;

  [[nodiscard]] Amounts need_on(const Node& node) const {
    Amounts sum;
    for (const Holding* holding : holdings) {
      if (holding->node == &node) sum.add(holding->need);
    }
    return sum;
  }
};

using Candidates = std::vector<Candidate*>;

// Claims are free to take back, since nothing of theirs has started.
std::size_t runs_killed(const Candidates& victims) {
  std::size_t runs = 0;
  for (const Candidate* victim : victims) {
    if (victim->holdings.front()->phase == Phase::live) runs += victim->holdings.size();
  }
  return runs;
}

// Runs are offered cheapest first and gather on their nodes. They count only once they free a whole
// place there, since fair share allows only so many and scattered ones would use that up in vain.
class Search {
 public:
  Search(World& world, const Bid& bid, const Option& option, std::uint64_t& effort)
      : world_(world),
        bid_(bid),
        option_(option),
        pool_(*option.pool),
        effort_(effort),
        prospect_(prospect_of(pool_, pool_.account(bid.queue), bid.verdict.total)),
        access_(passage_of(world, bid, option) == Passage::free ? Access::reserved : Access::open),
        may_disturb_reservation_(access_ == Access::reserved || has_better_claim(bid, pool_)),
        tally_(option.parts, bid.verdict.ask.uniformity_label) {}

  std::optional<Eviction> run() {
    if (offer_unclaimed_room() || offer_passers() || offer_outranked() || offer_over_share() ||
        best_) {
      return finish();
    }
    return std::nullopt;
  }

 private:
  // Each of these returns whether the search is over.
  bool offer_unclaimed_room() {
    if (!is_single()) {
      const auto accepts = [&](const Cluster& cluster) { return is_open(cluster); };
      if (access_ == Access::reserved) tally_.offer_free_room(access_, accepts);
      tally_.offer_free_room(Access::open, accepts);
      for (Domain& domain : tally_.domains()) {
        for (Spot* spot : domain.spots) {
          if (may_evict_on(*spot->node))
            tally_.add_room(*spot, world_.holdings.leaving(*spot->node));
        }
      }
    }
    for (auto entry = pool_.emptying.begin(); entry != pool_.emptying.end();) {
      ++effort_;
      Node& node = *entry->second;
      Amounts room = world_.holdings.leaving(node);
      room.add(node.free);
      if (!room.covers(pool_.least_need)) {
        entry = pool_.emptying.erase(entry);
        continue;
      }
      ++entry;
      if (const Spot* spot = spot_on(node); spot != nullptr && solves(tally_.domain_of(*spot))) {
        return true;
      }
    }
    return false;
  }

  bool offer_passers() {
    if (!pool_.reservation || pool_.reservation->job != bid_.job) return false;
    return std::ranges::any_of(pool_.reservation->passers | std::views::reverse, [&](Ref ref) {
      const Holding& holding = world_.holdings[ref];
      return holding.passed == pool_.reservation->serial && holding.phase != Phase::stopping &&
             offer(holding, Grounds::passed_reservation);
    });
  }

  bool offer_outranked() {
    for (const Evictable& run : pool_.evictable) {
      const bool borrows = is_borrower(run.rank);
      if (run.rank >= option_.rank() || (!borrows && pool_.config.disable_urgency_scheduling))
        break;
      if (offer(world_.holdings[run.holding],
                borrows ? Grounds::borrowed_node : Grounds::urgency)) {
        return true;
      }
    }
    return false;
  }

  bool offer_over_share() {
    if (prospect_.standing == Standing::beyond) return false;
    Totals least;
    least.add(pool_.least_need);
    for (const Account* account : pool_.over_share) {
      ++effort_;
      if (account->queue == &bid_.queue || !is_fair(*account, account->usage.allocated, least)) {
        continue;
      }
      for (const Evictable& run : account->evictable) {
        if (run.rank > option_.rank()) break;
        if (offer(world_.holdings[run.holding], Grounds::fair_share)) return true;
      }
    }
    return false;
  }

  bool offer(const Holding& holding, Grounds grounds) {
    ++effort_;
    if (best_) {
      const Candidate& last = *best_->back();
      const bool is_dearer = grounds != last.victim.grounds || holding.rank() > last.rank;
      if (is_dearer || ++second_looks_ > most_second_looks) return true;
    }
    Job& leader = world_.jobs.leader(world_.jobs[holding.job]);
    if (spot_on(*holding.node) == nullptr || !seen_.insert(&leader).second) return false;
    Candidate& candidate = candidates_.emplace_back(Candidate{{&leader, grounds}, holding.rank()});
    for (const Ref member : world_.jobs.unit(leader)) {
      candidate.holdings.push_back(&world_.holdings[world_.jobs[member].run]);
      candidate.charge.add(candidate.holdings.back()->charge);
    }
    return std::ranges::any_of(candidate.holdings, [&](const Holding* member) {
      Spot* spot = candidate.is_taken ? nullptr : spot_on(*member->node);
      return spot != nullptr && gather(*spot, candidate);
    });
  }

  bool gather(Spot& spot, Candidate& candidate) {
    Candidates& gathered = gathered_[&spot];
    if (!gathered.empty() && gathered.back() == &candidate) return false;
    std::erase_if(gathered, [](const Candidate* each) { return each->is_taken; });
    gathered.push_back(&candidate);
    // Unlike members may share a node, so for them any room may be the room that was missing.
    Candidates victims = option_.parts.size() > 1 ? Candidates{&candidate} : free_a_place(spot);
    if (victims.empty() || !is_fair(victims, spot.domain)) return false;
    if (is_single()) {
      if (best_ && runs_killed(victims) >= runs_killed(*best_)) return false;
      best_ = std::move(victims);
      seating_ = {{spot.node, 0}};
      return runs_killed(*best_) <= 1;
    }
    for (Candidate* victim : victims) {
      victim->is_taken = true;
      taken_.push_back(victim);
      count(*victim, 1);
    }
    return std::ranges::any_of(victims, [&](const Candidate* victim) {
      return std::ranges::any_of(victim->holdings, [&](const Holding* holding) {
        const Spot* freed = tally_.find(*holding->node);
        return freed != nullptr && solves(tally_.domain_of(*freed));
      });
    });
  }

  // The gathered runs that free one more place on the node, the newest of them included.
  Candidates free_a_place(const Spot& spot) {
    const Amounts& need = option_.parts.front().need;
    const auto places = [&](const Amounts& room) {
      return room.times_covered(need, bid_.verdict.members);
    };
    const auto can_spare = [&](Amounts room, const Candidate* victim) {
      room.subtract(victim->need_on(*spot.node));
      return places(room) > places(spot.room);
    };
    Candidates victims = gathered_[&spot];
    Amounts room = spot.room;
    for (const Candidate* victim : victims) room.add(victim->need_on(*spot.node));
    if (places(room) == places(spot.room)) return {};
    for (std::size_t index = victims.size() - 1; index-- > 0;) {
      if (!can_spare(room, victims[index])) continue;
      room.subtract(victims[index]->need_on(*spot.node));
      victims.erase(victims.begin() + static_cast<std::ptrdiff_t>(index));
    }
    return can_spare(room, victims.back()) ? Candidates() : victims;
  }

  [[nodiscard]] bool is_fair(const Account& victim, const Totals& held, const Totals& lost) const {
    return may_lose(world_.site, pool_, victim, held, lost, prospect_,
                    pool_.account(bid_.queue).entitlement);
  }

  // Only one domain's victims will be evicted, so each domain has the queues' whole excess to use.
  bool is_fair(const Candidates& victims, std::uint32_t domain) {
    absl::flat_hash_map<std::pair<std::uint32_t, const Account*>, Totals> left;
    for (const Candidate* victim : victims) {
      const Holding& holding = *victim->holdings.front();
      const Account& account = holding.pool->account(*holding.queue);
      const auto earlier = left_.find({domain, &account});
      Totals& held =
          left.try_emplace({domain, &account},
                           earlier == left_.end() ? account.usage.allocated : earlier->second)
              .first->second;
      if (victim->victim.grounds == Grounds::fair_share &&
          !is_fair(account, held, victim->charge)) {
        return false;
      }
      held.subtract(victim->charge);
    }
    if (is_single()) return true;
    for (auto& [key, held] : left) left_[key] = std::move(held);
    return true;
  }

  void count(const Candidate& victim, int sign) {
    for (const Holding* holding : victim.holdings) {
      if (Spot* spot = spot_on(*holding->node)) tally_.add_room(*spot, holding->need, sign);
    }
  }

  bool solves(Domain& domain) {
    std::optional<Seating> seating = tally_.pack(domain);
    if (!seating) return false;
    solved_in_ = &domain;
    seating_ = std::move(*seating);
    return true;
  }

  // Spares every victim, dearest first, without whom the gang still fits.
  void trim() {
    for (Candidate* victim : taken_ | std::views::reverse) {
      count(*victim, -1);
      victim->is_taken =
          option_.parts.size() == 1 ? !tally_.has_enough(*solved_in_) : !solves(*solved_in_);
      if (victim->is_taken) count(*victim, 1);
    }
    std::erase_if(taken_, [](const Candidate* victim) { return !victim->is_taken; });
    if (option_.parts.size() == 1) BERTH_CHECK(solves(*solved_in_));
  }

  Eviction finish() {
    if (!taken_.empty()) trim();
    Eviction eviction{.seating = std::move(seating_)};
    for (const Candidate* victim : best_.value_or(taken_)) {
      eviction.victims.push_back(victim->victim);
    }
    return eviction;
  }

  // Null if the job may not take the room of the node's runs.
  Spot* spot_on(Node& node) {
    if (!may_evict_on(node)) return nullptr;
    if (Spot* known = tally_.find(node)) return known;
    if (!node.takes_work() || !is_open(*node.cluster) || !tally_.suits_any_part(node))
      return nullptr;
    Amounts room = node.room(access_);
    if (!pool_.stopping.is_zero()) room.add(world_.holdings.leaving(node));
    return &tally_.offer(node, room);
  }

  [[nodiscard]] bool may_evict_on(const Node& node) const {
    return may_disturb_reservation_ || !pool_.reservation->plan.contains(node.id);
  }
  [[nodiscard]] bool is_open(const Cluster& cluster) const {
    return world_.site.availability(cluster, bid_.verdict.total) == Availability::open;
  }
  [[nodiscard]] bool is_single() const { return bid_.verdict.members == 1; }

  World& world_;
  const Bid& bid_;
  const Option& option_;
  Pool& pool_;
  std::uint64_t& effort_;
  const Prospect prospect_;
  const Access access_;
  const bool may_disturb_reservation_;
  nodedb::RoomTally tally_;

  absl::flat_hash_set<const Job*> seen_;
  std::deque<Candidate> candidates_;
  absl::flat_hash_map<const Spot*, Candidates> gathered_;
  Seating seating_;
  // For a single job.
  std::optional<Candidates> best_;
  std::size_t second_looks_ = 0;
  // For a gang: its victims so far, and what they leave their queues.
  Candidates taken_;
  absl::flat_hash_map<std::pair<std::uint32_t, const Account*>, Totals> left_;
  Domain* solved_in_ = nullptr;
};

}  // namespace

bool may_preempt(const Pool& pool, const Account& account, Rank rank, const Totals& job) {
  if (pool.evictable.empty()) return false;
  const Rank lowest = pool.evictable.begin()->rank;
  if (is_borrower(lowest) || (lowest < rank && !pool.config.disable_urgency_scheduling))
    return true;
  if (pool.over_share.empty()) return false;
  const Standing standing = prospect_of(pool, account, job).standing;
  return standing == Standing::within || (standing == Standing::crossing && pool.has_spare_runs);
}

bool may_preempt(const Bid& bid, const Option& option) {
  Pool& pool = *option.pool;
  if (option.is_guest || pool.evictable.empty()) return false;
  if (pool.reservation && pool.reservation->job == bid.job && !pool.reservation->passers.empty()) {
    return true;
  }
  return may_preempt(pool, pool.account(bid.queue), option.rank(), bid.verdict.total);
}

std::optional<Eviction> plan_eviction(World& world, const Bid& bid, const Option& option,
                                      std::uint64_t& effort) {
  return Search(world, bid, option, effort).run();
}

}  // namespace berth::scheduler
