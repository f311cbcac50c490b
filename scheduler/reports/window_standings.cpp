#include "scheduler/reports/window_standings.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

namespace berth::scheduler {

struct FoundInTheWay {
  std::deque<JobInTheWay> jobs;
  // By their leaders.
  absl::flat_hash_set<JobId> gangs;
};

struct WindowProgress : SurveyProgress {
  FoundInTheWay found;
  // By name, for each window as it was at the start, over or not.
  std::map<std::string, WindowStanding> tallies;
  // Of the windows, when they were last compared with those.
  std::uint64_t edits = 0;
};

struct PlaceProgress : SurveyProgress {
  PlaceSurvey::Tally tally;
  // By their leaders.
  absl::flat_hash_set<JobId> gangs;
};

namespace {

constexpr std::size_t most_jobs_named = 20;
constexpr Work work_per_job_in_the_way = 10;

bool has_live_job(const Allocation& run) { return run.phase == Phase::live && run.job != no_ref; }

bool is_in_the_way(const jobdb::JobDb& jobs, const Allocation& run, Time from) {
  return has_live_job(run) && end_of_limit(jobs[run.job], run.run) > from;
}

void count_in_window(const SurveyParts& parts, const Node& node, WindowStanding& standing) {
  ++standing.nodes;
  for (const Ref ref : node.runs) {
    const Allocation& run = parts.runs[ref];
    if (!is_in_the_way(parts.jobs, run, standing.window.from)) continue;
    if (++standing.runs_in_the_way <= most_jobs_named)
      standing.jobs_in_the_way.push_back(run.run.job);
  }
}

// It must not outlast a step.
class JobsInTheWayFinder {
 public:
  JobsInTheWayFinder(const jobdb::JobDb& jobs, const Runs& runs)
      : jobs_(jobs), runs_(runs), users_(jobs.user_names()) {}

  // For a node that the window covers. Returns how many jobs it added.
  std::size_t add(const MaintenanceWindow& window, const Node& node, FoundInTheWay& found) const {
    const std::size_t before = found.jobs.size();
    for (const Ref ref : node.runs) {
      if (!is_in_the_way(jobs_, runs_[ref], window.from)) continue;
      const Job& job = jobs_[runs_[ref].job];
      const std::span<const Ref> unit = jobs_.unit(job);
      if (job.gang != no_ref && !found.gangs.insert(jobs_[unit.front()].id).second) continue;
      for (const Ref member : unit) add_if_running(window, jobs_[member], found);
    }
    return found.jobs.size() - before;
  }

 private:
  void add_if_running(const MaintenanceWindow& window, const Job& job, FoundInTheWay& found) const {
    if (job.run == no_ref || !has_live_job(runs_[job.run])) return;
    const Allocation& run = runs_[job.run];
    found.jobs.push_back(
        {.id = job.id,
         .job_set = run.job_set,
         .owner = std::string(users_[job.owner]),
         .address = run.run.placement->address,
         .began = start_of_limit(run.run),
         .ends = end_of_limit(job, run.run),
         .is_for_gang = job.gang != no_ref && !(Maintenance::covers(window, *run.node) &&
                                                is_in_the_way(jobs_, run, window.from))});
  }

  const jobdb::JobDb& jobs_;
  const Runs& runs_;
  std::vector<std::string_view> users_;
};

// A window that is still there, and its tally.
struct Tallied {
  const MaintenanceWindow* window;
  WindowStanding* tally;
};

// Whether a window has another start or other nodes, or the one whose jobs are wanted is new. Other
// new ones are not waited for, or a run of them would keep the survey from ending.
bool must_begin_again(const Maintenance& maintenance, const WindowSurvey& survey) {
  WindowProgress& progress = *survey.progress;
  if (std::exchange(progress.edits, maintenance.edits()) == maintenance.edits()) return false;
  const auto reach = [](const MaintenanceWindow& window) {
    return std::tie(window.from, window.cluster, window.nodes, window.selector);
  };
  return std::ranges::any_of(maintenance.windows(), [&](const MaintenanceWindow& window) {
    const auto tally = progress.tallies.find(window.name);
    return tally == progress.tallies.end() ? window.name == survey.jobs_of
                                           : reach(tally->second.window) != reach(window);
  });
}

// Windows that have come or gone since the survey began are left out.
std::vector<Tallied> match_tallies(std::span<const MaintenanceWindow> windows,
                                   WindowProgress& progress) {
  std::vector<Tallied> matched;
  for (const MaintenanceWindow& window : windows) {
    const auto tally = progress.tallies.find(window.name);
    if (tally != progress.tallies.end()) matched.push_back({&window, &tally->second});
  }
  return matched;
}

bool is_among_places(const PlaceSurvey& survey, const Node& node) {
  const auto is_named = [&](const std::string& name) {
    return std::ranges::binary_search(survey.places, NodeAddress{node.cluster->name, name});
  };
  return node.shape != nullptr && is_selected(survey.selector, node) &&
         (survey.places.empty() || is_named("") || is_named(node.name));
}

void count_place(const SurveyParts& parts, const Node& node, Time from, PlaceProgress& progress) {
  PlaceSurvey::Tally& tally = progress.tally;
  ++tally.nodes;
  tally.cordoned_nodes += node.cordoned ? 1 : 0;
  tally.sick_nodes += sickness_of(parts, node) ? 1 : 0;
  for (const Ref ref : node.runs) {
    const Allocation& run = parts.runs[ref];
    if (!has_live_job(run)) continue;
    ++tally.jobs;
    tally.jobs_in_the_way += is_in_the_way(parts.jobs, run, from) ? 1 : 0;
    const std::span<const Ref> unit = parts.jobs.unit(parts.jobs[run.job]);
    if (unit.size() == 1 || progress.gangs.insert(parts.jobs[unit.front()].id).second) {
      tally.jobs_with_gangs += unit.size();
    }
  }
}

}  // namespace

bool advance_survey(const SurveyParts& parts, WindowSurvey& survey) {
  const Maintenance& maintenance = parts.capacity.maintenance();
  const std::span<const MaintenanceWindow> windows = maintenance.windows();
  if (windows.empty()) return true;
  if (survey.progress && must_begin_again(maintenance, survey)) survey.progress = nullptr;
  if (begin_if_new(survey.progress, parts)) {
    survey.progress->edits = maintenance.edits();
    for (const MaintenanceWindow& window : windows) {
      survey.progress->tallies[window.name].window = window;
    }
  }
  WindowProgress& progress = *survey.progress;
  const std::vector<Tallied> all = match_tallies(windows, progress);
  const auto start_of = [](const Tallied& each) { return each.window->from; };
  const JobsInTheWayFinder finder(parts.jobs, parts.runs);
  const bool has_ended = progress.walk.step(parts.capacity.fleet(), [&](const Node& node) {
    std::optional<Time> last_start;
    // Only a window that starts when one of its closures does can cover it.
    for (const nodedb::Closure& closure : node.closures.list()) {
      if (std::exchange(last_start, closure.from) == closure.from) continue;
      for (const auto [window, tally] : std::ranges::equal_range(all, closure.from, {}, start_of)) {
        progress.walk.charge(1);
        if (!Maintenance::covers(*window, node)) continue;
        progress.walk.charge(2 * node.runs.size());
        count_in_window(parts, node, *tally);
        if (window->name != survey.jobs_of) continue;
        progress.walk.charge(work_per_job_in_the_way * finder.add(*window, node, progress.found));
      }
    }
  });
  if (!has_ended) return false;
  survey.jobs = std::move(progress.found.jobs);
  for (const auto [window, tally] : all) {
    if (window->until <= parts.capacity.now()) continue;
    survey.windows.push_back(std::move(*tally));
    survey.windows.back().window = *window;
  }
  return true;
}

bool advance_survey(const SurveyParts& parts, PlaceSurvey& survey) {
  if (begin_if_new(survey.progress, parts)) survey.progress->walk.keep_to(survey.cluster);
  PlaceProgress& progress = *survey.progress;
  const bool has_ended = progress.walk.step(parts.capacity.fleet(), [&](const Node& node) {
    if (!is_among_places(survey, node)) return;
    progress.walk.charge(2 * node.runs.size());
    count_place(parts, node, std::max(survey.from, parts.capacity.now()), progress);
  });
  if (has_ended) survey.tally = progress.tally;
  return has_ended;
}

std::vector<JobInTheWay> list_jobs_in_the_way(const jobdb::JobDb& jobs, const Capacity& capacity,
                                              const Runs& runs, std::string_view window_name) {
  const auto windows = capacity.maintenance().windows();
  const auto window = std::ranges::find(windows, window_name, &MaintenanceWindow::name);
  if (window == windows.end()) return {};
  const JobsInTheWayFinder finder(jobs, runs);
  FoundInTheWay found;
  for (const auto& [cluster_name, cluster] : capacity.fleet().clusters()) {
    for (const auto& [name, node] : cluster->nodes) {
      if (!node.runs.empty() && Maintenance::covers(*window, node))
        finder.add(*window, node, found);
    }
  }
  std::vector<JobInTheWay> listed;
  std::ranges::move(found.jobs, std::back_inserter(listed));
  std::ranges::sort(listed, {}, &JobInTheWay::id);
  return listed;
}

}  // namespace berth::scheduler
