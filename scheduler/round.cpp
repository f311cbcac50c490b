#include "scheduler/round.h"

#include <algorithm>
#include <limits>

#include "scheduler/claims.h"
#include "scheduler/evictions.h"
#include "scheduler/intake.h"
#include "scheduler/procession.h"
#include "scheduler/sieve.h"

namespace berth::scheduler {
namespace {

// The budget keeps a round, and so the wait of every call and lease behind it, short.
constexpr std::uint64_t most_placements = 10'000;
constexpr std::uint64_t most_preemption_effort = 200'000;
// A placement can move the entitlements, so pools are passed again until they are at rest.
constexpr int most_sweeps = 12;

// Jobs that wait for a busy executor keep their places, but only this many are stepped over.
constexpr int most_busy_lanes = 200;

struct Budget {
  std::uint64_t placements = 0;
  std::uint64_t preemption_effort = 0;
  // By pool id, for maximumResourceFractionToSchedule.
  absl::flat_hash_map<std::uint32_t, Totals> handed_out;
};

// One look at one pool.
class Pass {
 public:
  Pass(World& world, Pool& pool, Budget& budget)
      : world_(world), pool_(pool), budget_(budget), sieve_(world, pool) {}

  void serve_home() {
    check_reserved_job();
    if (pool_.waiting.empty()) return;
    divide(world_.site, world_.holdings, pool_);
    if (world_.site.config.reservations) {
      if (pool_.reservation && has_more_urgent_jobs()) serve_in_order();
      if (pool_.reservation) hand_over_within_queue();
      if (pool_.reservation) serve_reserved_job();
      if (!pool_.reservation) serve_in_order();
      if (!pool_.reservation && busy_lanes_ < most_busy_lanes) return;
    }
    backfill();
  }

  void serve_guests() {
    std::vector<Lane*> lanes;
    for (const auto& [shape, here] : pool_.waiting) {
      const auto has_room = [&, shape = shape](const Option& option) {
        return option.is_guest && find_seats(world_.site, *shape->verdict, option, Reach::all);
      };
      if (std::ranges::none_of(here->options, has_room)) continue;
      for (const auto& [name, lane] : shape->lanes) lanes.push_back(lane);
    }
    for (Procession turns(pool_, lanes, false); turns.current() != nullptr && has_budget();) {
      Lane& lane = *turns.current();
      turns.advance(
          std::ranges::any_of(lane.verdict().in(pool_)->options, [&](const Option& option) {
            return option.is_guest && serve(lane, first_of(lane), option) == Obstacle::none;
          }));
    }
  }

 private:
  [[nodiscard]] Job& first_of(const Lane& lane) const {
    return world_.jobs[lane.jobs.begin()->ref];
  }
  [[nodiscard]] const Option& home_of(const Lane& lane) const {
    return *lane.verdict().home_in(pool_);
  }
  [[nodiscard]] std::int32_t reserved_priority() const {
    return pool_.reservation ? pool_.reservation->verdict->job_class->rules.priority
                             : std::numeric_limits<std::int32_t>::min();
  }
  [[nodiscard]] Lane* reserved_lane() const {
    const Job* job = world_.jobs.find(pool_.reservation->job);
    return job == nullptr ? nullptr : world_.lines.lane_of(*job);
  }

  void check_reserved_job() {
    if (!pool_.reservation) return;
    const Lane* lane = reserved_lane();
    if (lane == nullptr || lane->verdict().home_in(pool_) == nullptr) {
      give_up_reservation(world_, pool_);
    } else {
      pool_.reservation->verdict = lane->shape->verdict;
    }
  }

  [[nodiscard]] bool has_more_urgent_jobs() const {
    return pool_.waiting_priorities.most() > reserved_priority();
  }

  // Serves the line up to the first job that lacks nothing but room, which gets the reservation.
  // While there is one, only more urgent jobs are served, and may take it over.
  void serve_in_order() {
    for (Procession turns(pool_, std::bind_front(&Sieve::may_belong, &sieve_));
         turns.current() != nullptr && has_budget();) {
      Lane& lane = *turns.current();
      if (lane.verdict().job_class->rules.priority <= reserved_priority()) return;
      const Obstacle obstacle = serve(lane, first_of(lane), home_of(lane));
      if (obstacle == Obstacle::room && try_to_reserve(lane)) return;
      if (obstacle == Obstacle::busy_executor && ++busy_lanes_ >= most_busy_lanes) return;
      move_on(turns, obstacle);
    }
  }

  static void move_on(Procession& turns, Obstacle obstacle) {
    if (obstacle == Obstacle::rate_limit) return turns.skip_queue();
    turns.advance(obstacle == Obstacle::none);
  }

  bool try_to_reserve(const Lane& lane) {
    const auto first = std::ranges::find_if(lane.jobs, [&](const Place& place) {
      return find_reservation(world_, place.job) == nullptr;
    });
    if (first == lane.jobs.end() ||
        find_reached_cap(world_.site, lane.verdict(), first->job, *lane.queue, pool_)) {
      return false;
    }
    reserve(world_, pool_, lane, first->job);
    is_newly_reserved_ = renew_plan(world_, pool_);
    if (!is_newly_reserved_) drop_reservation(pool_);
    return is_newly_reserved_;
  }

  // A queue's own priorities say which of its jobs is the more urgent.
  void hand_over_within_queue() {
    const JobId reserved = pool_.reservation->job;
    const Lane& own = *reserved_lane();
    Place peers = world_.lines.place_of(*world_.jobs.find(reserved), own.verdict());
    peers = {peers.negated_class_priority, peers.priority};
    const Place first_of_class{peers.negated_class_priority};
    for (const auto* entry = own.queue->lanes.next(&first_of_class, {});
         entry != nullptr && entry->first < peers;
         entry = own.queue->lanes.next(&entry->first, {})) {
      const auto [place, lane] = *entry;
      const Option* home = lane->verdict().home_in(pool_);
      if (home == nullptr || find_reservation(world_, place.job) != nullptr ||
          find_reached_cap(world_.site, lane->verdict(), reserved, *lane->queue, pool_) ||
          !fits_if_drained(world_.site, lane->verdict(), *home) ||
          decide(world_, bid_of(*lane, place.job), *home, nullptr).starts()) {
        continue;
      }
      reserve(world_, pool_, *lane, place.job);
      is_newly_reserved_ = false;
      return;
    }
  }

  void serve_reserved_job() {
    if (is_newly_reserved_) return;
    excuse_entitled_passers(world_, pool_);
    Lane& lane = *reserved_lane();
    const Obstacle obstacle =
        has_budget() ? serve(lane, *world_.jobs.find(pool_.reservation->job), home_of(lane))
                     : Obstacle::room;
    if (obstacle == Obstacle::none) return;
    const bool lacks_more = obstacle == Obstacle::cordoned_queue || obstacle == Obstacle::cap ||
                            obstacle == Obstacle::closed_nodes;
    if (lacks_more || !renew_plan(world_, pool_)) give_up_reservation(world_, pool_);
  }

  // Serves the lanes that have room or may preempt, and looks at few others.
  void backfill() {
    const bool shortest_first =
        pool_.reservation && world_.site.config.backfill_order == BackfillOrder::shortest_first;
    Procession in_line(pool_, std::bind_front(&Sieve::may_start, &sieve_));
    if (!shortest_first) return serve_all(in_line);
    std::vector<Lane*> lanes;
    for (; in_line.current() != nullptr; in_line.advance(false)) lanes.push_back(in_line.current());
    Procession by_length(pool_, lanes, true);
    serve_all(by_length);
  }

  void serve_all(Procession& turns) {
    while (turns.current() != nullptr && has_budget()) {
      Lane& lane = *turns.current();
      move_on(turns, serve(lane, first_of(lane), home_of(lane)));
    }
  }

  Obstacle serve(Lane& lane, Job& job, const Option& option) {
    ++world_.work;
    const Bid bid = bid_of(lane, job.id);
    const auto has_orders = [&](Ref member) { return world_.jobs[member].pending_orders > 0; };
    if (std::ranges::any_of(world_.jobs.unit(job), has_orders)) return put_off();

    const bool is_reserved = pool_.reservation && pool_.reservation->job == job.id;
    const bool is_hopeless =
        !is_reserved && lane.unyielding_pool == &pool_ && lane.unyielding_at == pool_.changes;
    const bool has_effort = budget_.preemption_effort < most_preemption_effort;
    const Decision decision = decide(
        world_, bid, option, has_effort && !is_hopeless ? &budget_.preemption_effort : nullptr);

    if (decision.obstacle == Obstacle::rate_limit) {
      world_.rate_allows_at =
          std::min(world_.rate_allows_at.value_or(Time::max()), decision.rate_allows_at);
    } else if (decision.obstacle == Obstacle::room && !is_hopeless) {
      if (!has_effort) pool_.dirty = true;
      lane.unyielding_pool = has_effort ? &pool_ : nullptr;
      lane.unyielding_at = divided_at_;
    }
    if (decision.obstacle == Obstacle::cap && decision.cap.reserved > 0) {
      // What is left of the cap may be kept for a later job of this very lane.
      Job* mate = &job == &first_of(lane) ? find_reserved_elsewhere(lane) : nullptr;
      if (mate != nullptr && mate != &job && serve(lane, *mate, option) == Obstacle::none) {
        return put_off();
      }
    }
    if (!decision.starts()) return decision.obstacle;
    if (Pool* free = decision.victims.empty() ? nullptr : find_free_pool(world_, bid, pool_)) {
      free->dirty = true;
      return put_off();
    }
    place(world_, job, bid, option, decision);
    budget_.placements += bid.verdict.members;
    if (round_fractions() != nullptr) budget_.handed_out[pool_.nodes->id()].add(bid.verdict.total);
    return Obstacle::none;
  }

  [[nodiscard]] Job* find_reserved_elsewhere(const Lane& lane) const {
    for (const Pool& other : world_.site.all_pools()) {
      Job* job = &other != &pool_ && other.reservation ? world_.jobs.find(other.reservation->job)
                                                       : nullptr;
      if (job != nullptr && job->lane == lane.self) return job;
    }
    return nullptr;
  }

  // The job is passed over for now, and the pool is looked at again.
  Obstacle put_off() {
    pool_.dirty = true;
    return Obstacle::busy_executor;
  }

  [[nodiscard]] const Fractions* round_fractions() const {
    const FractionCaps& caps = world_.site.config.max_fraction_per_round;
    const auto own = caps.by_pool.find(pool_.name());
    const Fractions& fractions = own == caps.by_pool.end() ? caps.in_any_pool : own->second;
    return fractions.empty() ? nullptr : &fractions;
  }

  bool has_budget() {
    bool has_some = budget_.placements < most_placements;
    if (const Fractions* fractions = round_fractions()) {
      for (const auto& [name, fraction] : *fractions) {
        const std::optional<Slot> slot = world_.site.fleet.slots().find(name);
        const Wide handed_out = slot ? budget_.handed_out[pool_.nodes->id()][*slot] : 0;
        has_some = has_some &&
                   (handed_out == 0 || static_cast<double>(handed_out) <
                                           fraction * static_cast<double>(pool_.capacity[*slot]));
      }
    }
    pool_.dirty |= !has_some;
    return has_some;
  }

  World& world_;
  Pool& pool_;
  Budget& budget_;
  Sieve sieve_;
  int busy_lanes_ = 0;
  // What is learnt in this pass rests on the entitlements at its start.
  const std::uint64_t divided_at_ = pool_.changes;
  bool is_newly_reserved_ = false;
};

bool has_guests(const Site& site, const Pool& pool) {
  return !pool.lenders.empty() || !site.config.well_known_node_types.empty();
}

// Jobs go home in every pool before any goes away.
bool sweep(World& world, Budget& budget) {
  std::vector<Pool*> passed;
  const std::vector<Pool*> pools = world.site.known_pools();
  for (Pool* pool : pools) {
    if (!std::exchange(pool->dirty, false)) continue;
    Pass(world, *pool, budget).serve_home();
    passed.push_back(pool);
  }
  for (Pool* pool : passed) {
    if (has_guests(world.site, *pool)) Pass(world, *pool, budget).serve_guests();
  }
  world.lines.tidy();
  return !passed.empty();
}

}  // namespace

void catch_up(World& world) {
  if (!world.lines.catch_up()) return;
  for (Pool& pool : world.site.all_pools()) {
    if (!pool.reservation) continue;
    const Job* job = world.jobs.find(pool.reservation->job);
    const Lane* lane = job == nullptr ? nullptr : world.lines.lane_of(*job);
    clear_plan(pool);
    if (lane != nullptr && lane->verdict().home_in(pool) != nullptr) {
      pool.reservation->verdict = lane->shape->verdict;
      if (renew_plan(world, pool)) continue;
    }
    drop_reservation(pool);
  }
}

void run_round(World& world) {
  Budget budget;
  IntakeBudget intake;
  for (int sweeps = 0; sweeps < most_sweeps && budget.placements < most_placements; ++sweeps) {
    catch_up(world);
    take_arrivals(world, intake);
    catch_up(world);
    world.lines.tidy();
    if (!sweep(world, budget)) break;
  }
  world.work += intake.work + budget.preemption_effort;
  settle_evictions(world);
  settle_claims(world);
}

}  // namespace berth::scheduler
