#include "scheduler/decision/pool_pass.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

// A pool gets this much even of a round that the pools before it have spent.
constexpr Work least_work = 5000;

// Jobs that wait for a busy executor keep their places, but only this many are stepped over.
constexpr int most_busy_lanes = 200;
// For the reservations of all pools together.
constexpr Work most_work_for_reservations = 1'000'000;
constexpr Work most_work_for_hand_over = 100'000;

// The rest of a line must not get ahead of a job that was only put off.
void move_on(TurnOrder& turns, WaitReason reason) {
  if (reason == WaitReason::rate_limit || reason == WaitReason::turn) return turns.skip_line();
  turns.advance(reason == WaitReason::none);
}

}  // namespace

PoolPass::PoolPass(const Parts& parts, const Pool& pool, RoundProgress& round, SearchBudget& budget)
    : parts_(parts),
      pool_(pool),
      round_(round),
      budget_(budget),
      config_(parts.rules.capacity.config()),
      round_fractions_(find_round_fractions()),
      filter_(pool, parts.rules, parts.changes, parts.lines, parts.work) {}

void PoolPass::serve_home() {
  parts_.reserver.check(pool_);
  budget_.begin_pass(pool_, parts_.changes.of(pool_).anything);
  const PoolDemand& demand = parts_.demand.on(pool_);
  if (demand.queues.empty()) return;
  parts_.shares.divide(pool_);
  if (config_.reservations) {
    if (reservation() != nullptr && (demand.priorities.most() > reservation()->rules().priority ||
                                     parts_.rules.guarantees.exist())) {
      serve_in_order();
    }
    if (reservation() != nullptr && round_.work_for_reservations > most_work_for_reservations) {
      round_.unfinished.insert(&pool_);
      return;
    }
    if (reservation() != nullptr) serve_better_claims();
    const Work start = parts_.work.total();
    if (reservation() != nullptr) hand_over_within_queue();
    if (reservation() != nullptr) serve_reserved_job();
    round_.work_for_reservations += parts_.work.since(start);
    if (reservation() == nullptr) serve_in_order();
    if (reservation() == nullptr && busy_lanes_ < most_busy_lanes) return;
  }
  const std::uint64_t placements = round_.placements;
  backfill();
  // A job with a better claim may have taken reserved room, which moves the reservation.
  if (round_.placements > placements && reservation() != nullptr &&
      !parts_.reserver.nodes_hold(*reservation())) {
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

void PoolPass::serve_in_order() {
  for (TurnOrder turns = turns_of(std::bind_front(&LaneFilter::may_belong, &filter_));
       turns.current() != nullptr && has_budget();) {
    Lane& lane = *turns.current();
    if (reservation() != nullptr && !goes_before_reserved_job(lane)) return;
    const WaitReason reason = serve_first(lane);
    if (reason == WaitReason::room && try_to_reserve(lane)) return;
    if (reason == WaitReason::busy_executor && ++busy_lanes_ >= most_busy_lanes) return;
    move_on(turns, reason);
  }
}

bool PoolPass::goes_before_reserved_job(const Lane& lane) const {
  const Reservation& other = *reservation();
  const std::int32_t priority = lane.verdict().rules().priority;
  if (priority != other.rules().priority) return priority > other.rules().priority;
  return parts_.rules.guarantees.favour({&pool_, lane.queue}, lane.verdict().charge.total,
                                        other.payer(), other.charge.total);
}

bool PoolPass::try_to_reserve(const Lane& lane) {
  const auto first = std::ranges::find_if(lane.jobs, [&](const Position& position) {
    return parts_.reservations.of(position.job) == nullptr;
  });
  if (first == lane.jobs.end() || has_reached_cap(lane, first->job)) {
    return false;
  }
  const Work start = parts_.work.total();
  is_newly_reserved_ = parts_.reserver.reserve(pool_, candidate_of(lane, first->job));
  if (!is_newly_reserved_ || lane.verdict().group.kinds.size() > 1) {
    budget_.charge(*lane.queue, parts_.work.since(start));
  }
  return is_newly_reserved_;
}

// If the reserved job took the free room first, these would evict somebody for theirs.
void PoolPass::serve_better_claims() {
  if (!reservation()->rules().preemptible) return;
  const Lane& own = *parts_.lines.lane_of(*parts_.jobs.find(reservation()->job));
  if (parts_.shares.contests(pool_).whole.over_share.empty() ||
      !parts_.decider
           .decide(candidate_of(own, reservation()->job), *own.verdict().home_in(pool_),
                   Depth::free_room)
           .starts()) {
    return;
  }
  for (TurnOrder turns = turns_of(std::bind_front(&LaneFilter::may_start, &filter_));
       turns.current() != nullptr && reservation() != nullptr && has_budget();) {
    Lane& lane = *turns.current();
    const bool is_more_urgent = lane.verdict().rules().priority > reservation()->rules().priority;
    if (!is_more_urgent && !parts_.rules.backfill.has_better_claim(
                               candidate_of(lane, lane.jobs.begin()->job), *reservation())) {
      return;
    }
    move_on(turns, is_more_urgent ? WaitReason::room : serve_first(lane));
  }
}

// A queue's own priorities say which of its jobs is the more urgent.
void PoolPass::hand_over_within_queue() {
  const Job& reserved = *parts_.jobs.find(reservation()->job);
  const Lane& own = *parts_.lines.lane_of(reserved);
  const Position position = parts_.lines.position_of(reserved, own.verdict());
  const Position first_of_class{position.negated_class_priority};
  const Position first_peer{position.negated_class_priority, position.inverted_promotion,
                            position.priority};
  const LaneTree& line = parts_.lines.of(*own.queue, own.user);
  const Work start = parts_.work.total();
  for (const ListedLane* listed = line.next(&first_of_class, {});
       listed != nullptr && listed->first < first_peer &&
       parts_.work.since(start) < most_work_for_hand_over;
       listed = line.next(&listed->first, {})) {
    parts_.work.add();
    const Lane& lane = *listed->lane;
    const PoolOption* home = lane.verdict().home_in(pool_);
    const Candidate candidate = candidate_of(lane, listed->first.job);
    if (home == nullptr || !parts_.lines.is_current(*lane.shape) ||
        parts_.reservations.of(candidate.job) != nullptr || has_reached_cap(lane, reserved.id) ||
        candidate.memory(*home).unreservable_at == parts_.changes.of(pool_).conditions ||
        parts_.rules.nodes.fits_if_drained(*home, candidate.charge(), candidate.memory(*home)) !=
            Answer::yes) {
      continue;
    }
    const WaitReason reason = parts_.decider.decide(candidate, *home, Depth::free_room).reason;
    if (reason == WaitReason::none || reason == WaitReason::budget ||
        reason == WaitReason::guarantee) {
      continue;
    }
    parts_.reserver.hand_over(pool_, candidate);
    is_newly_reserved_ = false;
    return;
  }
}

void PoolPass::serve_reserved_job() {
  if (is_newly_reserved_) return;
  parts_.reserver.let_entitled_runs_stay(pool_);
  Job& job = *parts_.jobs.find(reservation()->job);
  Lane& lane = *parts_.lines.lane_of(job);
  const WaitReason reason =
      has_budget() ? serve(lane, job, *lane.verdict().home_in(pool_)) : WaitReason::room;
  if (reason == WaitReason::none) return;
  const bool lacks_more = reason == WaitReason::cordoned_queue || reason == WaitReason::budget ||
                          reason == WaitReason::cap || reason == WaitReason::guarantee ||
                          reason == WaitReason::closed_nodes || reason == WaitReason::hard_to_pack;
  lacks_more ? parts_.reserver.give_up(pool_) : parts_.reserver.renew(pool_);
}

void PoolPass::backfill() {
  TurnOrder in_line = turns_of(std::bind_front(&LaneFilter::may_start, &filter_));
  if (reservation() == nullptr || config_.backfill_order != BackfillOrder::shortest_first) {
    return serve_all(in_line);
  }
  std::vector<Lane*> lanes;
  for (; in_line.current() != nullptr; in_line.advance(false)) lanes.push_back(in_line.current());
  TurnOrder by_length(pool_, parts_.shares, lanes, true);
  serve_all(by_length);
}

void PoolPass::serve_all(TurnOrder& turns) {
  while (turns.current() != nullptr && has_budget()) move_on(turns, serve_first(*turns.current()));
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
  const bool is_reserved = reservation() != nullptr && reservation()->job == job.id;
  const Decision decision = is_reserved ? decide_for_reserved_job(candidate, option)
                                        : decide_within_budget(lane, candidate, option);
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
Decision PoolPass::decide_for_reserved_job(const Candidate& candidate, const PoolOption& option) {
  const Time now = parts_.rules.capacity.now();
  const Version version = parts_.changes.of(pool_).anything;
  if (const SearchBudget::Pause* pause = budget_.find_pause(pool_, candidate.job, now)) {
    if (pause->failed_at != version) round_.wake_by(pause->until);
    return {WaitReason::room};
  }
  const Work start = parts_.work.total();
  Decision decision = parts_.decider.decide(candidate, option, Depth::victims);
  if (decision.reason == WaitReason::room) {
    budget_.pause_if_costly(pool_, {candidate.job, version, now}, parts_.work.since(start));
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

bool PoolPass::has_reached_cap(const Lane& lane, JobId reserved_for) const {
  return !parts_.rules.caps
              .list_reached({&pool_, lane.queue, lane.user}, lane.verdict().charge, reserved_for)
              .empty();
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
