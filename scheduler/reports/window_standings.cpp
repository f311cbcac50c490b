#include "scheduler/reports/window_standings.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

namespace berth::scheduler {

struct WindowProgress : SurveyProgress {
  // One for each window, over or not. Only the name and the start of theirs are set.
  std::vector<WindowStanding> tallies;
};

struct PlaceProgress : SurveyProgress {
  PlaceSurvey::Tally tally;
  // By their leaders.
  absl::flat_hash_set<JobId> gangs;
};

namespace {

constexpr std::size_t most_jobs_named = 20;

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

bool is_tally_of(const WindowStanding& tally, const MaintenanceWindow& window) {
  return tally.window.name == window.name && tally.window.from == window.from;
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
  const std::span<const MaintenanceWindow> windows = parts.capacity.maintenance().windows();
  if (windows.empty()) return true;
  if (survey.progress && !std::ranges::equal(survey.progress->tallies, windows, is_tally_of)) {
    survey.progress = nullptr;
  }
  if (begin_if_new(survey.progress, parts)) {
    for (const MaintenanceWindow& window : windows) {
      survey.progress->tallies.push_back({{.name = window.name, .from = window.from}});
    }
  }
  WindowProgress& progress = *survey.progress;
  const bool has_ended = progress.walk.step(parts.capacity.fleet(), [&](const Node& node) {
    if (!node.in_maintenance && node.closes_at == Time::max()) return;
    progress.walk.charge(windows.size());
    for (std::size_t index = 0; index < windows.size(); ++index) {
      if (!Maintenance::covers(windows[index], node)) continue;
      progress.walk.charge(2 * node.runs.size());
      count_in_window(parts, node, progress.tallies[index]);
    }
  });
  if (!has_ended) return false;
  for (std::size_t index = 0; index < windows.size(); ++index) {
    if (windows[index].until <= parts.capacity.now()) continue;
    survey.windows.push_back(std::move(progress.tallies[index]));
    survey.windows.back().window = windows[index];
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
  const std::vector<std::string_view> users = jobs.user_names();
  std::vector<JobInTheWay> found;
  const auto add = [&](const Job& job) {
    if (job.run == no_ref || !has_live_job(runs[job.run])) return;
    const Allocation& run = runs[job.run];
    found.push_back(
        {.id = job.id,
         .job_set = run.job_set,
         .owner = std::string(users[job.owner]),
         .address = run.run.placement->address,
         .began = start_of_limit(run.run),
         .ends = end_of_limit(job, run.run),
         .is_for_gang = job.gang != no_ref && !(Maintenance::covers(*window, *run.node) &&
                                                is_in_the_way(jobs, run, window->from))});
  };
  absl::flat_hash_set<Ref> gangs;
  for (const auto& [cluster_name, cluster] : capacity.fleet().clusters()) {
    for (const auto& [name, node] : cluster->nodes) {
      if (node.runs.empty() || !Maintenance::covers(*window, node)) continue;
      for (const Ref ref : node.runs) {
        if (!is_in_the_way(jobs, runs[ref], window->from)) continue;
        const Job& job = jobs[runs[ref].job];
        if (job.gang != no_ref && !gangs.insert(job.gang).second) continue;
        for (const Ref member : jobs.unit(job)) add(jobs[member]);
      }
    }
  }
  std::ranges::sort(found, {}, &JobInTheWay::id);
  return found;
}

}  // namespace berth::scheduler
