#include "scheduler/reports/forecaster.h"

#include <algorithm>

#include "scheduler/queueing/turn_tree.h"

namespace berth::scheduler {
namespace {

// A forecast from further back would be a guess anyway.
constexpr std::size_t most_jobs = 201;
constexpr Work work_per_forecast = 1'000'000;
constexpr std::uint64_t most_steps_per_job = 30'000;

// A play that cost more is kept for a moment even if the pool changes.
constexpr Work cheap_work = 20'000;
constexpr Duration shelf_life = std::chrono::seconds(1);

constexpr std::string_view no_deadline = "jobs in its way have no time limit";
constexpr std::string_view too_late = "it may have to wait until maintenance is over";
constexpr std::string_view too_far = "too many jobs come before it";

}  // namespace

Forecast Forecaster::forecast(JobId job, const PoolOption& option) {
  const Pool& pool = *option.pool;
  if (option.is_guest) return {.why_not = "it can run only as a guest, in room that others leave"};
  if (const Reservation* reservation = parts_.reservations.of(job, pool)) {
    return {parts_.backfill.promise_of(*reservation), true,
            reservation->nodes.by_id.empty() ? "its nodes are being chosen anew"
            : reservation->is_partial ? "maxReservedFraction lets only part of its room be held"
                                      : no_deadline};
  }
  Play& latest = plays_[pool.id];
  if (!is_fresh(latest, pool, job)) latest = play(pool);
  const auto start = latest.starts.find(job);
  if (start == latest.starts.end()) return {.why_not = latest.stopped_by};
  return {start->second};
}

bool Forecaster::is_fresh(const Play& play, const Pool& pool, JobId job) const {
  const Duration age = parts_.capacity.now() - play.at;
  if (play.of == parts_.changes.of(pool).anything) return age < shelf_life;
  return age < shelf_life && play.cost > cheap_work && job.made_at() < play.at;
}

// Each line's jobs get their turns as if all before them had started.
std::vector<JobInLine> Forecaster::list_front(const Pool& pool) const {
  struct Front {
    const LaneTree* line = nullptr;
    std::vector<JobInLine> jobs;
    std::size_t taken = 0;
  };
  const auto is_at_home = [&](const Lane& lane) {
    parts_.work.add();
    return parts_.lines.is_current(*lane.shape) && lane.verdict().home_in(pool) != nullptr;
  };
  std::vector<Front> fronts;
  TurnTree turns(pool, parts_.shares);
  for (const auto& [id, waiting] : parts_.demand.on(pool).queues) {
    if (waiting.queue->is_cordoned()) continue;
    parts_.lines.for_each_line(*waiting.queue, [&](const LaneTree& line) {
      const std::vector<JobInLine> first = first_in_line(line, 1, is_at_home);
      if (first.empty()) return;
      turns.add(fronts.size(), *first.front().lane, first.front().position.job);
      fronts.push_back({&line});
    });
  }
  std::vector<JobInLine> order;
  for (turns.arrange(); !turns.empty() && order.size() < most_jobs;) {
    Front& front = fronts[turns.first()];
    if (front.taken == 0) front.jobs = first_in_line(*front.line, most_jobs, is_at_home);
    order.push_back(front.jobs[front.taken++]);
    turns.suppose_first_started();
    const JobInLine next = front.taken < front.jobs.size() ? front.jobs[front.taken] : JobInLine();
    turns.replace_first(next.lane, next.position.job);
  }
  return order;
}

Forecaster::Play Forecaster::play(const Pool& pool) {
  const Work start = parts_.work.total();
  Play play{parts_.changes.of(pool).anything, parts_.capacity.now(), 0, {}, too_far};
  std::vector<JobInLine> order = list_front(pool);
  std::vector<const Reservation*> reservations;
  for (const Reservation& reservation : parts_.reservations.in(pool) | std::views::reverse) {
    reservations.push_back(&reservation);
    std::erase_if(order, [&](const JobInLine& job) { return job.position.job == reservation.job; });
    const Job* reserved = parts_.jobs.find(reservation.job);
    const Lane* lane = reserved == nullptr ? nullptr : parts_.lines.lane_of(*reserved);
    if (lane != nullptr && parts_.lines.is_current(*lane->shape) && lane->verdict().home_in(pool)) {
      order.insert(order.begin(), {{.job = reserved->id}, lane});
    }
  }

  Plan::Trial trial(parts_.plan);
  for (const Reservation* reservation : reservations) parts_.plan.unreserve(*reservation);
  const auto& endings = parts_.runs.on(pool).endings;
  Time time = play.at;
  for (const auto& [position, lane] : order) {
    if (parts_.work.since(start) > work_per_forecast) break;
    const PoolOption& home = *lane->verdict().home_in(pool);
    const Candidate candidate = candidate_of(*lane, position.job);
    if (parts_.nodes.fits_if_drained(candidate.request(home, time)) != Answer::yes) {
      continue;
    }
    const EarliestFit fit = parts_.earliest.find(
        {home, candidate.charge(), candidate.limit_seconds, {}, nullptr, most_steps_per_job});
    if (fit.packing.answer == Answer::unknown) break;
    // Maintenance comes before its room does.
    if (!fit.packing) {
      play.stopped_by = too_late;
      continue;
    }
    if (!is_known(fit.at)) {
      play.stopped_by = no_deadline;
      break;
    }
    time = std::max(time, fit.at);
    play.starts.emplace(position.job, time);
    while (!endings.empty() && endings.begin()->at <= fit.at) {
      trial.suppose_ended(endings.begin()->allocation);
    }
    suppose_running(trial, *lane, home, fit.packing.bindings, time);
  }
  play.cost = parts_.work.since(start);
  return play;
}

void Forecaster::suppose_running(Plan::Trial& trial, const Lane& lane, const PoolOption& home,
                                 const Bindings& bindings, Time start) const {
  for (const auto [node, kind, gpu] : bindings) {
    // It is charged nothing, since only room counts here.
    trial.suppose_taken({.node = node,
                         .pool = home.pool,
                         .queue = lane.queue,
                         .job_class = lane.verdict().charge.job_class,
                         .need = node->amounts_of(home.members.kinds()[kind].need),
                         .gpu = gpu,
                         .ends = expected_end(start, lane.expected_seconds)});
  }
}

}  // namespace berth::scheduler
