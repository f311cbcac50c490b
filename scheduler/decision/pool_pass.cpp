#include "scheduler/decision/pool_pass.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

// A pool gets this much even of a round that the pools before it have spent.
constexpr Work least_work = 5000;

}  // namespace

PoolPass::PoolPass(const Parts& parts, const Pool& pool, RoundProgress& round, SearchBudget& budget)
    : parts_(parts),
      pool_(pool),
      round_(round),
      budget_(budget),
      config_(parts.rules.capacity.config()),
      round_fractions_(find_round_fractions()),
      filter_(pool, parts.rules, parts.changes, parts.lines, parts.work) {}

void PoolPass::move_on(TurnOrder& turns, WaitReason reason) {
  if (reason == WaitReason::rate_limit || reason == WaitReason::turn) return turns.skip_line();
  turns.advance(reason == WaitReason::none);
}

void PoolPass::serve_home() {
  parts_.reserver.check(pool_);
  parts_.limit_reserver.check(pool_);
  budget_.begin_pass(pool_, parts_.changes.of(pool_).anything);
  if (parts_.demand.on(pool_).queues.empty()) {
    // Their gangs are too large for the pool so far, and so are no part of its demand.
    for (const JobId job : parts_.reserver.list_jobs(pool_))
      parts_.reserver.renew(*parts_.reservations.of(job));
    return;
  }
  parts_.shares.divide(pool_);
  if (config_.reservations) {
    if (!serve_reservations()) return;
    if (!has_reservations()) serve_in_order(/*only_more_urgent=*/false);
    if (!has_reservations() && busy_lanes_ < most_busy_lanes) return;
  }
  const std::uint64_t placements = round_.placements;
  backfill();
  // A job with a better claim may have taken reserved room, which moves the reservation.
  const auto holds = std::bind_front(&Reserver::nodes_hold, &parts_.reserver);
  if (round_.placements > placements &&
      !std::ranges::all_of(parts_.reservations.in(pool_), holds)) {
    parts_.changes.wake(pool_);
  }
}

void PoolPass::serve_guests() {
  std::vector<Lane*> lanes;
  for (JobShape* shape : parts_.lines.guests_of(pool_)) {
    const auto may_have_room = [&](const PoolOption& option) {
      return option.is_guest && parts_.rules.nodes.may_have_room(option);
    };
    if (!parts_.lines.is_current(*shape) ||
        std::ranges::none_of(shape->verdict->in(pool_)->options, may_have_room)) {
      continue;
    }
    for (const auto& [name, lane] : shape->lanes) lanes.push_back(lane);
  }
  for (TurnOrder turns(pool_, parts_.shares, lanes, false);
       turns.current() != nullptr && has_budget();) {
    Lane& lane = *turns.current();
    Job& first = parts_.jobs[lane.jobs.begin()->ref];
    turns.advance(
        std::ranges::any_of(lane.verdict().in(pool_)->options, [&](const PoolOption& option) {
          return option.is_guest && serve(lane, first, option) == WaitReason::none;
        }));
  }
}

void PoolPass::backfill() {
  const bool is_by_length =
      has_reservations() && config_.backfill_order == BackfillOrder::shortest_first;
  if (config_.reservations) filter_.set_territory(parts_.reserver.territory_in(pool_));
  const auto may_reserve = [&](const Queue& queue, const LeastNeeds& needs) {
    return may_reserve_nodes(queue, needs) || may_reserve_limit(queue, needs);
  };
  std::vector<Lane*> for_later;
  for (TurnOrder turns = turns_of([&](const Queue& queue, const LeastNeeds& needs) {
         return filter_.may_start(queue, needs) || may_reserve(queue, needs);
       });
       turns.current() != nullptr && has_budget();) {
    Lane& lane = *turns.current();
    if (is_by_length && !may_reserve(*lane.queue, lane.shape->needs) &&
        !has_reached_cap(lane, lane.jobs.begin()->job)) {
      for_later.push_back(&lane);
      turns.advance(false);
    } else {
      move_on(turns, serve_or_reserve(lane));
    }
  }
  if (for_later.empty()) return;
  for (TurnOrder turns(pool_, parts_.shares, for_later, true);
       turns.current() != nullptr && has_budget();) {
    move_on(turns, serve_first(*turns.current()));
  }
}

WaitReason PoolPass::serve_first(Lane& lane) {
  if (!parts_.lines.is_current(*lane.shape)) {
    if (budget_.is_overdrawn(*lane.queue)) return cut_short(*lane.queue);
    const Work start = parts_.work.total();
    parts_.lines.make_current(*lane.shape);
    budget_.charge(*lane.queue, parts_.work.since(start));
  }
  const PoolOption* home = lane.verdict().home_in(pool_);
  if (home == nullptr) return WaitReason::no_fit;
  return serve(lane, parts_.jobs[lane.jobs.begin()->ref], *home);
}

WaitReason PoolPass::serve(Lane& lane, Job& job, const PoolOption& option) {
  parts_.work.add();
  const auto has_commands = [&](Ref member) { return parts_.jobs[member].pending_commands > 0; };
  if (std::ranges::any_of(parts_.jobs.unit(job), has_commands)) return put_off();

  const Candidate candidate = candidate_of(lane, job.id);
  const Work began_at = parts_.work.total();
  const Reservation* own = parts_.reservations.of(job.id, pool_);
  const Decision decision = own != nullptr ? decide_for_reserved_job(*own, candidate, option)
                                           : decide_within_budget(lane, candidate, option);
  if (decision.cap.held_up_by != nullptr && !decision.cap.held_up_by->outlook) {
    parts_.limit_reserver.look_ahead(decision.cap);
    return serve(lane, job, option);
  }
  if (decision.reason == WaitReason::rate_limit) round_.wake_by(decision.rate_allows_at);
  if (decision.reason == WaitReason::cap && decision.cap.reserved > 0) {
    // What is left of the cap may be kept for a later job of this very lane.
    Job* mate = job.self == lane.jobs.begin()->ref ? find_reserved_elsewhere(lane) : nullptr;
    if (mate != nullptr && mate != &job && serve(lane, *mate, option) == WaitReason::none) {
      return put_off();
    }
  }
  if (!decision.starts()) return decision.reason;
  if (const Pool* free =
          decision.victims.empty() ? nullptr : parts_.decider.find_free_pool(candidate, pool_)) {
    parts_.changes.wake(*free);
    return put_off();
  }
  start(job, candidate, option, decision, began_at);
  return WaitReason::none;
}

// It is first in line, so its queue's budget neither stops it nor pays for it. A costly search that
// fails is followed by a pause instead.
Decision PoolPass::decide_for_reserved_job(const Reservation& reservation,
                                           const Candidate& candidate, const PoolOption& option) {
  const Time now = parts_.rules.capacity.now();
  const Version version = parts_.changes.of(pool_).anything;
  if (const SearchBudget::Pause* pause = budget_.find_pause(reservation, now)) {
    if (pause->failed_at != version) round_.wake_by(pause->until);
    return {WaitReason::room};
  }
  const Work start = parts_.work.total();
  Decision decision = parts_.decider.decide(candidate, option, Depth::victims);
  if (decision.reason == WaitReason::room) {
    budget_.pause_if_costly(reservation, {candidate.job, version, now}, parts_.work.since(start));
  }
  return decision;
}

Decision PoolPass::decide_within_budget(const Lane& lane, const Candidate& candidate,
                                        const PoolOption& option) {
  const Queue& queue = *lane.queue;
  const bool is_single = candidate.charge().members == 1;
  const auto earlier = budget_.find_failure(lane, option, parts_.changes);
  if (earlier) {
    if (earlier->is_outdated) round_.unfinished.insert(&pool_);
    // Limits and free room are quick to look at for one job, unless it lists many nodes.
    if (!is_single || option.members.kinds().front().nodes->entries() > SearchBudget::negligible) {
      return {earlier->reason};
    }
    Decision decision = parts_.decider.decide(candidate, option, Depth::free_room);
    if (decision.reason == WaitReason::room) decision.reason = earlier->reason;
    return decision;
  }
  const bool may_search = budget_.allows(queue);
  if (!may_search && (!is_single || budget_.is_overdrawn(queue))) return {cut_short(queue)};

  const Work start = parts_.work.total();
  Decision decision =
      parts_.decider.decide(candidate, option, may_search ? Depth::victims : Depth::reason);
  const Work cost = parts_.work.since(start);
  const bool is_charged =
      cost > SearchBudget::negligible && (!decision.starts() || !decision.victims.empty());
  if (is_charged) budget_.charge(queue, cost);
  if (decision.may_preempt) return {cut_short(queue)};
  if (is_charged && !decision.starts()) budget_.remember_failure(lane, option, decision.reason);
  return decision;
}

void PoolPass::start(Job& job, const Candidate& candidate, const PoolOption& option,
                     const Decision& decision, Work began_at) {
  for (const ChosenVictim& victim : decision.victims) {
    parts_.plan.evict(parts_.rules.victims.describe(victim, candidate, option));
  }
  parts_.plan.bind(job, candidate, option, decision.bindings, decision.terms);
  RoundProgress::OfPool& own = round_.pools[pool_.id];
  round_.placements += candidate.charge().members;
  round_.work += parts_.work.since(began_at);
  own.work += parts_.work.since(began_at);
  if (round_fractions_ != nullptr) own.handed_out.add(candidate.charge().total);
}

WaitReason PoolPass::put_off() {
  parts_.changes.wake(pool_);
  return WaitReason::busy_executor;
}

WaitReason PoolPass::cut_short(const Queue& queue) {
  budget_.cut_short(pool_, queue);
  round_.unfinished.insert(&pool_);
  return WaitReason::turn;
}

TurnOrder PoolPass::turns_of(TurnOrder::Filter filter) const {
  return {pool_, parts_.shares, parts_.lines, parts_.demand.on(pool_), std::move(filter)};
}

Job* PoolPass::find_reserved_elsewhere(const Lane& lane) const {
  for (const auto& [id, other] : parts_.reservations.all()) {
    Job* job = other.pool == &pool_ ? nullptr : parts_.jobs.find(other.job);
    if (job != nullptr && job->lane == lane.self) return job;
  }
  return nullptr;
}

const Fractions* PoolPass::find_round_fractions() const {
  const FractionCaps& caps = config_.max_fraction_per_round;
  const auto own = caps.by_pool.find(pool_.name());
  const Fractions& fractions = own == caps.by_pool.end() ? caps.in_any_pool : own->second;
  return fractions.empty() ? nullptr : &fractions;
}

bool PoolPass::has_budget() {
  const RoundProgress::OfPool& own = round_.pools[pool_.id];
  bool has_some = !round_.is_spent() || own.work < least_work;
  if (round_fractions_ != nullptr) {
    for (const auto& [name, fraction] : *round_fractions_) {
      const std::optional<Slot> slot = parts_.rules.capacity.fleet().slots().find(name);
      const Wide handed_out = slot ? own.handed_out[*slot] : 0;
      has_some = has_some &&
                 (handed_out == 0 || static_cast<double>(handed_out) <
                                         fraction * static_cast<double>(pool_.capacity[*slot]));
    }
  }
  if (!has_some) parts_.changes.wake(pool_);
  return has_some;
}

}  // namespace berth::scheduler
