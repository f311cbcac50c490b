// The part of PoolPass that decides who has reservations, and serves those jobs.

#include <algorithm>

#include "scheduler/decision/pool_pass.h"
#include "scheduler/plan/trial.h"
#include "scheduler/queueing/cost_order.h"

namespace berth::scheduler {
namespace {

// For the reservations of all pools together.
constexpr Work most_work_for_reservations = 1'000'000;
constexpr Work most_work_for_hand_over = 100'000;
constexpr int most_lanes_in_vain = 200;
// Of a line, for one that could run in this pool.
constexpr int most_lanes_tried_for_overdue = 8;
constexpr std::size_t most_overdue_jobs_tried = 16;

bool is_limit(WaitReason reason) {
  return reason == WaitReason::cap || reason == WaitReason::guarantee;
}

}  // namespace

bool PoolPass::serve_reservations() {
  const std::int32_t top_priority = parts_.demand.on(pool_).priorities.most();
  const auto may_be_overtaken = [&](const Reservation& reservation) {
    return top_priority > reservation.rules().priority || parts_.rules.guarantees.exist();
  };
  if (std::ranges::any_of(parts_.reservations.in(pool_), may_be_overtaken))
    serve_in_order(/*only_more_urgent=*/true);
  for (JobId job : parts_.reserver.list_jobs(pool_)) {
    if (round_.work_for_reservations > most_work_for_reservations) {
      round_.unfinished.insert(&pool_);
      return false;
    }
    serve_better_claims(job);
    const Work start = parts_.work.total();
    if (const Reservation* own = parts_.reservations.of(job, pool_)) {
      job = hand_over_within_queue(*own);
      serve_reserved_job(*parts_.reservations.of(job));
    }
    round_.work_for_reservations += parts_.work.since(start);
  }
  reserve_for_overdue_jobs();
  return true;
}

void PoolPass::serve_in_order(bool only_more_urgent) {
  const auto may_belong = [&](const Queue& queue, const LeastNeeds& needs) {
    return filter_.may_belong(queue, needs) || may_reserve_limit(queue, needs);
  };
  for (TurnOrder turns = turns_of(may_belong); turns.current() != nullptr && has_budget();) {
    Lane& lane = *turns.current();
    const auto is_overtaken = [&](const Reservation& other) { return goes_before(lane, other); };
    const auto reserved = parts_.reservations.in(pool_);
    if (only_more_urgent && !reserved.empty() && std::ranges::none_of(reserved, is_overtaken))
      return;
    const WaitReason reason = serve_first(lane);
    if (const Reservation* made = lacks_only_nodes(reason) ? try_to_reserve(lane) : nullptr) {
      if (!made->is_deferred()) return;
      // The lane's next job may have room sooner on other nodes.
      continue;
    }
    if (is_limit(reason)) try_to_reserve_limit(lane, reason);
    if (reason == WaitReason::busy_executor && ++busy_lanes_ >= most_busy_lanes) return;
    move_on(turns, reason);
  }
}

WaitReason PoolPass::serve_or_reserve(Lane& lane) {
  const WaitReason reason = serve_first(lane);
  if (reason == WaitReason::none || !config_.reservations) return reason;
  if (is_limit(reason)) {
    try_to_reserve_limit(lane, reason);
  } else if (may_reserve_nodes(*lane.queue, lane.shape->needs)) {
    if (lacks_only_nodes(reason) && try_to_reserve(lane) != nullptr) {
      filter_.set_territory(parts_.reserver.territory_in(pool_));
    } else {
      ++lanes_in_vain_;
    }
  }
  return reason;
}

bool PoolPass::lacks_only_nodes(WaitReason reason) const {
  return reason == WaitReason::room || reason == WaitReason::maintenance ||
         (reason == WaitReason::closed_nodes &&
          !parts_.rules.capacity.maintenance().windows().empty());
}

void PoolPass::try_to_reserve_limit(const Lane& lane, WaitReason reason) {
  const JobId job = lane.jobs.begin()->job;
  if (parts_.limit_reserver.reserve(pool_, lane, job, /*is_overdue=*/false)) return;
  // For a job that must also wait for a window to end, the cap is kept with the nodes.
  const bool may_be_deferred = reason == WaitReason::cap &&
                               !parts_.rules.capacity.maintenance().windows().empty() &&
                               parts_.reservations.of(job) == nullptr &&
                               !parts_.reserver.has_open_nodes(pool_, candidate_of(lane, job));
  if (!may_be_deferred || reserve(lane, job, [](const Reservation&) { return false; }) == nullptr)
    ++lanes_in_vain_;
}

bool PoolPass::may_reserve_limit(const Queue& queue, const LeastNeeds& needs) {
  return config_.reservations && lanes_in_vain_ < most_lanes_in_vain &&
         filter_.may_reserve_limit(queue, needs, parts_.limit_reserver);
}

bool PoolPass::may_reserve_nodes(const Queue& queue, const LeastNeeds& needs) {
  return lanes_in_vain_ < most_lanes_in_vain && filter_.may_reserve_nodes(needs) &&
         filter_.may_belong(queue, needs);
}

bool PoolPass::goes_before(const Lane& lane, const Reservation& other) const {
  const std::int32_t priority = lane.verdict().rules().priority;
  if (priority != other.rules().priority) return priority > other.rules().priority;
  return parts_.rules.guarantees.favour({&pool_, lane.queue}, lane.verdict().charge.total,
                                        other.payer(), other.charge.total);
}

bool PoolPass::has_reached_cap(const Lane& lane, JobId reserved_for) const {
  const Payer payer{&pool_, lane.queue, lane.user};
  const Charge& charge = lane.verdict().charge;
  const Time ends = expected_end(parts_.rules.capacity.now(), lane.limit_seconds);
  return !parts_.rules.caps.list_reached(payer, charge, reserved_for, ends).empty() ||
         !parts_.rules.caps.list_held_up(payer, charge, reserved_for, Time::max()).empty();
}

const Reservation* PoolPass::try_to_reserve(const Lane& lane) {
  const auto first = std::ranges::find_if(lane.jobs, [&](const Position& position) {
    return parts_.reservations.of(position.job) == nullptr;
  });
  if (first == lane.jobs.end() || has_reached_cap(lane, first->job)) return nullptr;
  return reserve(lane, first->job,
                 [&](const Reservation& other) { return goes_before(lane, other); });
}

const Reservation* PoolPass::reserve(const Lane& lane, JobId job,
                                     const Reserver::Displaces& displaces) {
  const Work start = parts_.work.total();
  const bool is_reserved = parts_.reserver.reserve(pool_, candidate_of(lane, job), displaces);
  if (is_reserved) newly_reserved_.push_back(job);
  if (!is_reserved || lane.verdict().group.kinds.size() > 1) {
    budget_.charge(*lane.queue, parts_.work.since(start));
  }
  return parts_.reservations.of(job);
}

// Oldest first.
std::vector<std::pair<JobId, const Lane*>> PoolPass::list_overdue_jobs() {
  std::vector<std::pair<JobId, const Lane*>> overdue;
  const Time since = parts_.rules.capacity.now() - config_.starvation_timeout;
  if (config_.starvation_timeout == Duration(0)) return overdue;
  const auto add_first = [&](const LaneTree& line) {
    parts_.work.add();
    const ListedLane* listed = line.next(nullptr, {});
    if (listed == nullptr ||
        parts_.lines.last_served(*listed->lane->queue, listed->lane->user) > since)
      return;
    for (int tried = 0; listed != nullptr && tried < most_lanes_tried_for_overdue;
         ++tried, listed = line.next(&listed->first, {})) {
      const Lane& lane = *listed->lane;
      const JobId job = listed->first.job;
      if (Plan::Trial::is_made_up(job) || job.made_at() > since ||
          parts_.reservations.of(job) != nullptr)
        return;
      if (parts_.lines.is_current(*lane.shape) &&
          parts_.reserver.has_open_nodes(pool_, candidate_of(lane, job))) {
        overdue.emplace_back(job, &lane);
        return;
      }
    }
  };
  for (const auto& [id, waiting] : parts_.demand.on(pool_).queues) {
    const Queue& queue = *waiting.queue;
    if (!queue.is_cordoned()) parts_.lines.for_each_line(queue, add_first);
  }
  std::ranges::sort(overdue);
  return overdue;
}

// Fair share alone may always find others to prefer to a job that is large for its queue.
void PoolPass::reserve_for_overdue_jobs() {
  std::size_t tried = 0;
  for (const auto& [job, lane] : list_overdue_jobs()) {
    const Candidate candidate = candidate_of(*lane, job);
    if (parts_.rules.budgets.find_spent(*lane->queue, candidate.charge().total)) continue;
    if (parts_.limit_reserver.reserve(pool_, *lane, job, /*is_overdue=*/true)) continue;
    const bool is_threat =
        !lane->verdict().rules().preemptible &&
        parts_.rules.guarantees.find_threatened(pool_, *lane->queue, candidate.charge().total);
    if (is_threat || has_reached_cap(*lane, job)) continue;
    if (++tried > most_overdue_jobs_tried) return;
    if (try_to_reserve(*lane) == nullptr) continue;
    parts_.plan.note_served(candidate);
    parts_.changes.wake(pool_);
  }
}

// If the reserved job took the free room first, these would evict somebody for theirs.
void PoolPass::serve_better_claims(JobId reserved) {
  const Reservation* own = parts_.reservations.of(reserved, pool_);
  if (own == nullptr || !own->rules().preemptible || !own->awaited.empty()) return;
  const Lane& own_lane = parts_.reserver.lane_of(*own);
  if (parts_.shares.contests(pool_).whole.over_share.empty() ||
      !parts_.decider
           .decide(candidate_of(own_lane, reserved), *own_lane.verdict().home_in(pool_),
                   Depth::free_room)
           .starts()) {
    return;
  }
  for (TurnOrder turns = turns_of(std::bind_front(&LaneFilter::may_start, &filter_));
       turns.current() != nullptr && parts_.reservations.of(reserved) != nullptr && has_budget();) {
    Lane& lane = *turns.current();
    const bool is_more_urgent = lane.verdict().rules().priority > own->rules().priority;
    if (!is_more_urgent &&
        !parts_.rules.backfill.has_better_claim(candidate_of(lane, lane.jobs.begin()->job), *own)) {
      return;
    }
    move_on(turns, is_more_urgent ? WaitReason::room : serve_first(lane));
  }
}

// A queue's own priorities say which of its jobs is the more urgent. So do costs, for a while.
JobId PoolPass::hand_over_within_queue(const Reservation& reservation) {
  const JobId reserved = reservation.job;
  if (!reservation.awaited.empty()) return reserved;
  const Lane& own = parts_.reserver.lane_of(reservation);
  const Position position = parts_.lines.position_of(*parts_.jobs.find(reserved), own.verdict());
  const Position first_of_class{position.negated_class_priority};
  const Position first_peer = yields_to_cheaper(config_, reserved, parts_.rules.capacity.now())
                                  ? position
                                  : position.first_of_priority();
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
        parts_.reservations.of(candidate.job) != nullptr || has_reached_cap(lane, reserved) ||
        !parts_.reserver.has_open_nodes(pool_, candidate)) {
      continue;
    }
    const WaitReason reason = parts_.decider.decide(candidate, *home, Depth::free_room).reason;
    if (reason == WaitReason::none || reason == WaitReason::budget ||
        reason == WaitReason::guarantee || !parts_.reserver.may_take_over(reservation, candidate)) {
      continue;
    }
    parts_.reserver.hand_over(reservation, candidate);
    return candidate.job;
  }
  return reserved;
}

void PoolPass::serve_reserved_job(const Reservation& reservation) {
  if (std::ranges::count(newly_reserved_, reservation.job) > 0 && !reservation.nodes.by_id.empty())
    return;
  parts_.reserver.let_entitled_runs_stay(reservation);
  Job& job = *parts_.jobs.find(reservation.job);
  Lane& lane = *parts_.lines.lane_of(job);
  const PoolOption* home = lane.verdict().home_in(pool_);
  const WaitReason reason =
      home != nullptr && has_budget() ? serve(lane, job, *home) : WaitReason::room;
  if (reason == WaitReason::none) return;
  // Until a deferred job's time comes, others may use its cap.
  const bool has_lent_cap =
      reason == WaitReason::cap &&
      (!reservation.awaited.empty() ||
       reservation.comes_after(parts_.rules.capacity.now() + Duration(1))) &&
      !parts_.rules.caps.find_impossible(pool_, *lane.queue, reservation.charge);
  const bool lacks_more = reason == WaitReason::cordoned_queue || reason == WaitReason::budget ||
                          (is_limit(reason) && !has_lent_cap) || reason == WaitReason::hard_to_pack;
  lacks_more ? parts_.reserver.give_up(reservation) : parts_.reserver.renew(reservation);
}

}  // namespace berth::scheduler
