#include "scheduler/reports/timeline.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <map>

#include <absl/container/node_hash_map.h>
#include <fmt/ranges.h>

#include "model/text.h"
#include "scheduler/queueing/wait_reason.h"

namespace berth::scheduler {

struct TimelineProgress : SurveyProgress {
  // A job set, a gang, and whether the end is known. The row keeps the job set's address its own.
  using RowKey = std::tuple<const JobSet*, Ref, RunPhase, bool>;
  using Band = Wide Timeline::Step::*;

  // Rounds up to a power of two of seconds, so that any number of runs make about a thousand steps.
  [[nodiscard]] Time on_grid(Time time) const {
    if (!is_known(time)) return Time::max();
    using std::chrono::seconds;
    const seconds ahead = std::max(std::chrono::ceil<seconds>(time - timeline.now), seconds(1));
    const auto grain = static_cast<std::int64_t>(
        std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(ahead.count() / 64, 1))));
    return timeline.now + seconds((ahead.count() + grain - 1) / grain * grain);
  }

  void fill(Band band, Time from, Time until, Wide amount) {
    from = std::max(from, timeline.now);
    if (amount == 0 || until <= from) return;
    changes[from].*band += amount;
    if (until != Time::max()) changes[until].*band -= amount;
  }

  Timeline timeline;
  Slot slot = 0;
  absl::btree_map<Time, Timeline::Step> changes;
  absl::node_hash_map<RowKey, Timeline::Running> rows;
  std::map<std::string, Timeline::Window> windows;
  bool has_all_nodes = false;
  std::optional<std::deque<JobId>> line;
  Work spent_on_line = 0;
};

namespace {

// Runs that would need a row beyond these are only counted.
constexpr std::size_t most_timeline_rows = 20'000;
constexpr Work work_per_timeline_run = 10;
// An explanation's words cost work that no meter counts.
constexpr Work least_work_per_waiting_job = 1000;
// Twice what one `why` may take.
constexpr Work most_work_for_line = 3'000'000;

using Closures = std::vector<std::pair<Time, Time>>;

// When the node takes no work. The spans are in order and apart.
Closures note_closures(const Capacity& capacity, const Node& node, TimelineProgress& progress) {
  Closures closures;
  if (node.unschedulable || node.cordoned || node.has_unknown_run || node.restraint.is_closed ||
      progress.timeline.gets_no_work ||
      capacity.availability(*node.cluster, {}) == Availability::closed) {
    closures.emplace_back(Time{}, Time::max());
  }
  if (!node.in_maintenance && node.closes_at == Time::max()) return closures;
  progress.walk.charge(capacity.maintenance().windows().size());
  for (const MaintenanceWindow& window : capacity.maintenance().windows()) {
    if (window.until <= capacity.now() || !Maintenance::covers(window, node)) continue;
    Timeline::Window& row = progress.windows[window.name];
    if (row.nodes++ == 0) row = {window.name, window.reason, window.from, window.until, 1};
    row.amount += node.allocatable[progress.slot];
    if (closures.empty() || closures.back().second < window.from) {
      closures.emplace_back(window.from, window.until);
    } else {
      closures.back().second = std::max(closures.back().second, window.until);
    }
  }
  return closures;
}

std::vector<Timeline::Step> sum_changes(const TimelineProgress& progress) {
  std::vector<Timeline::Step> steps{{progress.timeline.now}};
  for (const auto& [at, change] : progress.changes) {
    const Timeline::Step last = steps.back();
    if (last.at == at) steps.pop_back();
    steps.push_back({at, last.running + change.running, last.reserved + change.reserved,
                     last.forecast + change.forecast, last.closed + change.closed});
  }
  return steps;
}

Timeline finish_timeline(TimelineProgress& progress) {
  Timeline& timeline = progress.timeline;
  timeline.steps = sum_changes(progress);

  std::vector<Timeline::Running*> rows;
  for (auto& [key, row] : progress.rows) rows.push_back(&row);
  const std::size_t kept = std::min(rows.size(), Timeline::most_running);
  std::ranges::partial_sort(rows, rows.begin() + static_cast<std::ptrdiff_t>(kept), {},
                            [](const Timeline::Running* row) {
                              return std::tuple(-row->jobs.amount, row->jobs.first, row->phase);
                            });
  for (Timeline::Running* row : std::span(rows).first(kept)) {
    timeline.running_left_out -= row->jobs.count;
    timeline.running.push_back(std::move(*row));
  }
  for (auto& [name, window] : progress.windows) timeline.windows.push_back(std::move(window));
  std::ranges::stable_sort(timeline.windows, {}, &Timeline::Window::from);
  return std::move(timeline);
}

}  // namespace

bool TimelineMaker::advance(TimelineSurvey& survey) const {
  const Capacity& capacity = parts_.fleet.capacity;
  const Pool* pool = capacity.find_pool(survey.pool);
  if (pool == nullptr) {
    survey.timeline = fail(ErrorCode::not_found, "there is no pool \"{}\"; berth pools lists them",
                           printable(clean_text(survey.pool, 256)));
    return true;
  }
  if (begin_if_new(survey.progress, parts_.fleet)) {
    if (const Status begun = begin(survey, *pool); !begun) {
      survey.timeline = fail(begun.error());
      return true;
    }
  }
  TimelineProgress& progress = *survey.progress;
  if (!progress.has_all_nodes) {
    progress.has_all_nodes = progress.walk.step(capacity.fleet(), [&](const Node& node) {
      if (capacity.pool_of(node) == pool) add_node(progress, node);
    });
    if (!progress.has_all_nodes) return false;
  }
  if (!progress.line) list_line(progress, *pool);
  if (!add_waiting_jobs(progress, *pool)) return false;
  survey.timeline = finish_timeline(progress);
  return true;
}

Status TimelineMaker::begin(const TimelineSurvey& survey, const Pool& pool) const {
  const Capacity& capacity = parts_.fleet.capacity;
  Timeline& timeline = survey.progress->timeline;
  timeline.now = capacity.now();
  timeline.gets_no_work = !capacity.takes_work(pool);
  std::vector<std::string>& names = timeline.resources;
  for (const auto& [name, amount] : named(capacity, pool.nodes->capacity(), false)) {
    names.push_back(name);
  }
  if (names.empty()) names.emplace_back(resource::cpu);
  const auto rank = [](const std::string& name) {
    return std::tuple(name != resource::gpu, !is_gpu(name), !is_device(name),
                      name != resource::cpu);
  };
  timeline.resource = survey.resource.empty() ? std::ranges::min(names, {}, rank) : survey.resource;
  if (std::ranges::count(names, timeline.resource) == 0) {
    return invalid("resource: pool {} has no \"{}\"; give one of {}", pool.name(),
                   printable(clean_text(survey.resource, 256)), fmt::join(names, ", "));
  }
  survey.progress->slot = *capacity.fleet().slots().find(timeline.resource);
  return {};
}

// What runs on a closed node is running and not closed, or it would be counted twice.
void TimelineMaker::add_node(TimelineProgress& progress, const Node& node) const {
  const Slot slot = progress.slot;
  const Time now = progress.timeline.now;
  const Closures closures = note_closures(parts_.fleet.capacity, node, progress);
  progress.walk.charge((work_per_timeline_run + closures.size()) * node.runs.size());
  Amount held = 0;
  for (const Ref ref : node.runs) {
    const Allocation& run = parts_.fleet.runs[ref];
    const Time ends = parts_.forecaster.likely_end(run);
    const Time leaves = progress.on_grid(ends);
    const bool is_claim = run.phase == Phase::claim;
    add_run(progress, run, ends);
    progress.fill(is_claim ? &Timeline::Step::reserved : &Timeline::Step::running, now, leaves,
                  run.need[slot]);
    if (is_claim) continue;
    held += run.need[slot];
    for (const auto& [from, until] : closures) {
      progress.fill(&Timeline::Step::closed, from, std::min(until, leaves), -run.need[slot]);
    }
  }
  const Amount size = node.allocatable[slot];
  const Amount foreign = std::clamp<Amount>(size - held, 0, node.foreign[slot]);
  progress.timeline.capacity += size;
  progress.fill(&Timeline::Step::closed, now, Time::max(), foreign);
  for (const auto& [from, until] : closures) {
    progress.fill(&Timeline::Step::closed, from, until, std::max(size, held) - foreign);
  }
}

void TimelineMaker::add_run(TimelineProgress& progress, const Allocation& run, Time ends) const {
  // Until `finish_timeline` takes off those that it lists.
  ++progress.timeline.running_left_out;
  const Job* job = run.job == no_ref ? nullptr : &parts_.jobs[run.job];
  const TimelineProgress::RowKey key{job == nullptr ? nullptr : parts_.jobs.job_set(*job).get(),
                                     job == nullptr ? no_ref : job->gang, phase_of(run),
                                     is_known(ends)};
  if (progress.rows.size() >= most_timeline_rows && !progress.rows.contains(key)) return;
  Timeline::Running& row = progress.rows[key];
  if (row.jobs.count == 0) {
    row = {job == nullptr ? Timeline::Jobs() : name_jobs(*job), phase_of(run), run.run.leased_at};
  }
  ++row.jobs.count;
  row.jobs.amount += run.need[progress.slot];
  row.first_leased = std::min(row.first_leased, run.run.leased_at);
  if (job != nullptr) row.jobs.first = std::min(row.jobs.first, job->id);
  if (!is_known(ends)) return;
  row.first_end = std::min(row.first_end.value_or(ends), ends);
  row.last_end = std::max(row.last_end.value_or(ends), ends);
  row.is_learned |= job != nullptr && ends < expected_end(run.run.leased_at, job->deadline_seconds);
}

void TimelineMaker::list_line(TimelineProgress& progress, const Pool& pool) const {
  std::deque<JobId>& line = progress.line.emplace();
  const Reservations& reservations = parts_.fleet.reservations;
  for (const Reservation& reservation : reservations.in(pool)) {
    if (line.size() == Timeline::most_waiting) break;
    line.push_back(reservation.job);
  }
  for (const JobInLine& each : parts_.forecaster.list_front(pool)) {
    if (line.size() == Timeline::most_waiting) break;
    if (reservations.of(each.position.job, pool) == nullptr) line.push_back(each.position.job);
  }
  for (const auto& [id, waiting] : parts_.demand.on(pool).queues) {
    progress.timeline.waiting_left_out += waiting.jobs;
  }
}

bool TimelineMaker::add_waiting_jobs(TimelineProgress& progress, const Pool& pool) const {
  const Work step_ends = progress.spent_on_line + NodeWalk::work_per_step;
  for (std::deque<JobId>& line = *progress.line; !line.empty(); line.pop_front()) {
    if (progress.spent_on_line > most_work_for_line) break;
    if (progress.spent_on_line > step_ends) return false;
    const Work before = parts_.work.total();
    add_waiting_job(progress, pool, line.front());
    progress.spent_on_line += least_work_per_waiting_job + parts_.work.since(before);
  }
  return true;
}

void TimelineMaker::add_waiting_job(TimelineProgress& progress, const Pool& pool, JobId id) const {
  // It may have started or left the line since an earlier step.
  const Job* job = parts_.jobs.find(id);
  if (job == nullptr || parts_.lines.lane_of(*job) == nullptr) return;
  const Explanation why = parts_.explain(id).value();
  const auto here = std::ranges::find(why.pools, pool.name(), &PoolWait::pool);
  const Lane* lane = parts_.lines.lane_of(*job);
  if (here == why.pools.end() || lane == nullptr) return;

  const Charge& charge = lane->verdict().charge;
  Timeline::Waiting row{name_jobs(*job), *here};
  row.jobs.count = charge.members;
  row.jobs.amount = charge.total[progress.slot];
  const std::optional<Time> starts = here->estimated_start;
  for (const PoolWait& other : why.pools) {
    if (other.estimated_start && other.estimated_start == why.estimated_start &&
        other.estimated_start < starts.value_or(Time::max())) {
      row.sooner_in = other.pool;
    }
  }
  if (const Reservation* reservation = parts_.fleet.reservations.of(id, pool)) {
    row.has_reservation = true;
    row.reserved_nodes = static_cast<std::uint32_t>(reservation->nodes.by_id.size());
  }
  const PoolOption* home = lane->verdict().home_in(pool);
  const bool needs_forecast =
      starts ? row.has_reservation : here->code == code_of(WaitReason::room);
  if (home != nullptr && needs_forecast) {
    const Forecast forecast = parts_.forecaster.forecast(id, *home);
    if (!starts) row.why_no_start = forecast.why_not;
    row.is_promise = starts && forecast.is_promise;
    row.likely_start = forecast.likely_start;
  }
  if (starts) {
    // The jobs behind it are forecast from its likely start, so that is where the steps have it.
    const std::uint32_t seconds = parts_.history.guess_seconds(*job, lane->limit_seconds);
    const Time likely = row.likely_start.value_or(*starts);
    if (seconds != 0) row.ends = expected_end(*starts, seconds);
    progress.fill(row.has_reservation ? &Timeline::Step::reserved : &Timeline::Step::forecast,
                  progress.on_grid(likely), progress.on_grid(expected_end(likely, seconds)),
                  row.jobs.amount);
  }
  std::uint64_t& left_out = progress.timeline.waiting_left_out;
  left_out -= std::min(left_out, row.jobs.count);
  progress.timeline.waiting.push_back(std::move(row));
}

Timeline::Jobs TimelineMaker::name_jobs(const Job& job) const {
  const jobdb::Gang* gang = parts_.jobs.gang(job);
  return {job.id, parts_.jobs.job_set(job), gang == nullptr ? "" : gang->spec->id};
}

}  // namespace berth::scheduler
