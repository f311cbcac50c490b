#include "scheduler/reports/forecaster.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include "scheduler/queueing/cost_order.h"
#include "scheduler/queueing/turn_tree.h"

namespace berth::scheduler {
namespace {

// A forecast from further back would be a guess anyway.
constexpr std::size_t most_jobs = 201;
constexpr Work work_per_forecast = 1'000'000;
constexpr std::uint64_t most_steps_per_job = 30'000;
// Of the first, the second that are likely to end soonest. Others end when reservations expect it.
constexpr std::size_t most_runs_guessed = 50'000;
constexpr std::size_t most_runs_retimed = 5000;

// A play that cost more is kept for a moment even if the pool changes.
constexpr Work cheap_work = 20'000;
constexpr Duration shelf_life = std::chrono::seconds(1);

constexpr std::string_view no_deadline = "jobs in its way have no time limit";
constexpr std::string_view too_late = "by the time that it has room, its nodes will have closed";
constexpr std::string_view too_far = "too many jobs come before it";

// The jobs of a play that wait for a window to end. Until then they let others by, as their
// reservations would.
class PutOffJobs {
 public:
  [[nodiscard]] bool empty() const { return jobs_.empty(); }
  [[nodiscard]] Time opening() const { return opening_; }
  [[nodiscard]] const Territory& territory() const { return territory_; }

  // It has no fit if it must wait for those before it.
  void add(const JobInLine& job, const EarliestFit& fit) {
    jobs_.push_back(job);
    if (!fit.packing) return;
    opening_ = std::min(opening_, fit.at);
    Reservation& supposed = reservations_.emplace_back();
    supposed.nodes = {.horizon = fit.at, .follow_maintenance = true};
    for (const Binding& binding : fit.packing.bindings) supposed.nodes.by_id[binding.node->id] = {};
    territory_.make_way_for(supposed, nullptr);
  }

  // Gives the time that the play has then reached.
  Time return_to(std::deque<JobInLine>& order) {
    order.insert(order.begin(), jobs_.begin(), jobs_.end());
    return std::exchange(*this, {}).opening_;
  }

 private:
  std::vector<JobInLine> jobs_;
  Time opening_ = Time::max();
  std::deque<Reservation> reservations_;
  Territory territory_;
};

}  // namespace

Forecast Forecaster::forecast(JobId job, const PoolOption& option) {
  const Pool& pool = *option.pool;
  if (option.is_guest) return {.why_not = "it can run only as a guest, in room that others leave"};
  const Reservation* reservation = parts_.reservations.of(job, pool);
  return reservation == nullptr ? forecast_by_play(job, pool) : forecast_reserved(*reservation);
}

Forecast Forecaster::forecast_by_play(JobId job, const Pool& pool) {
  Play& latest = plays_[pool.id];
  if (!is_fresh(latest, pool, job)) latest = play(pool);
  const auto start = latest.starts.find(job);
  if (latest.shut_out.contains(job)) return {.why_not = too_late};
  if (start == latest.starts.end()) return {.why_not = latest.stopped_by};
  return {.start = start->second, .is_learned = latest.is_learned};
}

Forecast Forecaster::forecast_reserved(const Reservation& reservation) {
  if (!reservation.awaited.empty()) return {.why_not = "it waits for nodes to be added"};
  if (reservation.nodes.by_id.empty()) return {.why_not = "its nodes are being chosen anew"};
  if (reservation.is_partial) {
    return {.why_not = "maxReservedFraction lets only part of its room be held"};
  }
  Forecast forecast{.start = parts_.backfill.promise_of(reservation), .why_not = no_deadline};
  forecast.may_be_overtaken =
      yields_to_cheaper(parts_.capacity.config(), reservation.job, parts_.capacity.now());
  forecast.is_promise =
      forecast.start && !forecast.may_be_overtaken && !parts_.history.guides_decisions();
  // A trial puts copies in the place of all reservations, so this is the last use of ours.
  const Forecast played =
      parts_.history.empty() ? Forecast() : forecast_by_play(reservation.job, *reservation.pool);
  if (!played.is_learned) return forecast;
  if (!forecast.is_promise) {
    forecast.start = played.start;
    forecast.is_learned = true;
  } else if (played.start < forecast.start) {
    forecast.likely_start = played.start;
  }
  return forecast;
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

// A run that has outlived its guess is taken to last as long again.
std::uint32_t Forecaster::likely_seconds(const Allocation& run) const {
  const Time now = parts_.capacity.now();
  const Job& job = parts_.jobs[run.job];
  const std::uint32_t seconds = parts_.history.guess_seconds(job, job.deadline_seconds);
  if (expected_end(run.run.leased_at, seconds) > now) return seconds;
  const auto age = std::chrono::ceil<std::chrono::seconds>(now - run.run.leased_at);
  return at_most_limit(2 * age.count(), job.deadline_seconds);
}

Time Forecaster::likely_end(const Allocation& run) const {
  if (parts_.history.empty() || run.phase == Phase::stopping) return run.ends;
  const std::uint32_t seconds = likely_seconds(run);
  const bool is_limit = seconds == parts_.jobs[run.job].deadline_seconds;
  return is_limit ? run.ends : expected_end(run.run.leased_at, seconds);
}

bool Forecaster::suppose_likely_ends(Plan::Trial& trial, const Pool& pool) const {
  if (parts_.history.empty()) return false;
  // Each with its new length.
  std::vector<std::pair<Ending, std::uint32_t>> sooner;
  bool is_learned = false;
  for (const Ending& ending : parts_.runs.on(pool).endings | std::views::take(most_runs_guessed)) {
    const Allocation& run = parts_.runs[ending.allocation];
    if (run.phase == Phase::stopping) continue;
    parts_.work.add(2);
    const Job& job = parts_.jobs[run.job];
    const std::uint32_t seconds = likely_seconds(run);
    is_learned |= seconds != job.deadline_seconds || run.expected_seconds < job.deadline_seconds;
    const Time ends = expected_end(run.run.leased_at, seconds);
    if (seconds != job.deadline_seconds && ends != run.ends) {
      sooner.emplace_back(Ending{ends, run.serial, run.self}, seconds);
    }
  }
  std::ranges::sort(sooner);
  for (const auto& [ending, seconds] : sooner | std::views::take(most_runs_retimed)) {
    trial.suppose_length(ending.allocation, seconds);
  }
  return is_learned;
}

Forecaster::Play Forecaster::play(const Pool& pool) {
  const Work start = parts_.work.total();
  Play play{parts_.changes.of(pool).anything, parts_.capacity.now(), 0, {}, too_far};
  const std::vector<JobInLine> front = list_front(pool);
  std::deque<JobInLine> order(front.begin(), front.end());
  std::vector<const Reservation*> reservations;
  for (const Reservation& reservation : parts_.reservations.in(pool) | std::views::reverse) {
    reservations.push_back(&reservation);
    std::erase_if(order, [&](const JobInLine& job) { return job.position.job == reservation.job; });
    const Job* reserved = parts_.jobs.find(reservation.job);
    const Lane* lane = reserved == nullptr ? nullptr : parts_.lines.lane_of(*reserved);
    if (lane != nullptr && parts_.lines.is_current(*lane->shape) && lane->verdict().home_in(pool)) {
      order.insert(order.begin(), {{.ref = reserved->self, .job = reserved->id}, lane});
    }
  }

  Plan::Trial trial(parts_.plan);
  for (const Reservation* reservation : reservations) parts_.plan.unreserve(*reservation);
  play.is_learned = suppose_likely_ends(trial, pool);
  const auto& endings = parts_.runs.on(pool).endings;
  Time time = play.at;
  PutOffJobs put_off;
  while ((!order.empty() || !put_off.empty()) && parts_.work.since(start) <= work_per_forecast) {
    if (order.empty()) time = put_off.return_to(order);
    const auto [position, lane] = order.front();
    const PoolOption& home = *lane->verdict().home_in(pool);
    const EarliestFit fit =
        find_fit(candidate_of(*lane, position.job), home, put_off.territory(), time);
    if (fit.packing.answer == Answer::unknown) break;
    if (fit.packing && !fit.follows_maintenance && fit.at >= put_off.opening()) {
      time = put_off.return_to(order);
      continue;
    }
    order.pop_front();
    if (fit.packing ? fit.follows_maintenance && is_known(fit.at) : !put_off.empty()) {
      put_off.add({position, lane}, fit);
      continue;
    }
    if (!fit.packing) {
      play.shut_out.insert(position.job);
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
    const std::uint32_t seconds =
        parts_.history.guess_seconds(parts_.jobs[position.ref], lane->limit_seconds);
    play.is_learned |= seconds != lane->limit_seconds;
    suppose_running(trial, *lane, home, fit.packing.bindings, expected_end(time, seconds));
  }
  play.cost = parts_.work.since(start);
  return play;
}

EarliestFit Forecaster::find_fit(const Candidate& candidate, const PoolOption& home,
                                 const Territory& territory, Time not_before) const {
  if (parts_.capacity.maintenance().windows().empty() &&
      parts_.nodes.fits_if_drained(candidate.request(home, not_before)) != Answer::yes) {
    return {};
  }
  return parts_.earliest.find({.option = home,
                               .charge = candidate.charge(),
                               .limit_seconds = candidate.limit_seconds,
                               .territory = territory,
                               .most_steps = most_steps_per_job,
                               .not_before = not_before});
}

void Forecaster::suppose_running(Plan::Trial& trial, const Lane& lane, const PoolOption& home,
                                 const Bindings& bindings, Time ends) const {
  for (const auto [node, kind, gpu] : bindings) {
    // It is charged nothing, since only room counts here.
    trial.suppose_taken({.node = node,
                         .pool = home.pool,
                         .queue = lane.queue,
                         .job_class = lane.verdict().charge.job_class,
                         .need = node->amounts_of(home.members.kinds()[kind].need),
                         .gpu = gpu,
                         .ends = ends});
  }
}

}  // namespace berth::scheduler
