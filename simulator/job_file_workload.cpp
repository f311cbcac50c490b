#include "simulator/workloads.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"
#include "spec/job_files/job_file.h"
#include "spec/jobs/simulated_script.h"

namespace berth::simulator {
namespace {

Result<Duration> read_arrival(const api::JobSubmitRequestItem& item) {
  const auto found = item.annotations().find(spec::annotation::simulated_arrival);
  if (found == item.annotations().end()) return Duration(0);
  Result<Duration> arrival = spec::parse_sleep(found->second);
  if (!arrival)
    return invalid("annotation {}: {}", spec::annotation::simulated_arrival,
                   arrival.error().message);
  return arrival;
}

// By an item's index, why its length is not known.
using Doubts = std::map<std::size_t, std::string>;

Result<SimulatedJob> simulate_item(const api::JobSubmitRequestItem& item, JobTraits traits,
                                   std::string& doubt) {
  BERTH_ASSIGN(const spec::Script script, spec::read_script(item.pod_spec(), item.annotations()));
  doubt = script.doubt;
  BERTH_ASSIGN(const Duration arrival, read_arrival(item));
  if (const auto owner = item.annotations().find(spec::annotation::simulated_owner);
      owner != item.annotations().end()) {
    traits.owner = std::make_shared<const std::string>(owner->second);
  }
  const Duration deadline = std::chrono::seconds(traits.deadline_seconds);
  const bool overruns = deadline > Duration(0) && script.length > deadline;
  return SimulatedJob{.arrival = arrival,
                      .length = overruns ? deadline : script.length,
                      .fails = script.exit_code != 0,
                      .traits = std::move(traits),
                      .past_limit = overruns ? script.length - deadline : Duration(0)};
}

Status add_batch(spec::JobBatch& batch, std::uint32_t queue, const spec::Config& config,
                 std::vector<SimulatedJob>& jobs, Doubts& doubts) {
  const auto traits = spec::prepare_jobs(batch.items, config, {}, batch.job_set.queue);
  if (!traits) return fail(spec::locate(batch, traits.error()));
  for (int i = 0; i < batch.items.size(); ++i) {
    std::string doubt;
    Result<SimulatedJob> job = simulate_item(batch.items[i], (*traits)[i], doubt);
    if (!job)
      return fail(spec::locate(batch, invalid("jobs[{}]: {}", i, job.error().message).value()));
    if (!doubt.empty()) doubts.emplace(jobs.size(), std::move(doubt));
    job->queue = queue;
    job->origin = static_cast<std::uint32_t>(jobs.size()) + 1;
    jobs.push_back(std::move(*job));
  }
  return {};
}

// A job cannot be submitted before its parents are.
Status tie_jobs(const spec::JobGraph& graph, std::vector<SimulatedJob>& jobs) {
  for (const std::size_t place : graph.order()) {
    const spec::JobTies& asked = graph.items()[place].ties;
    if (!graph.has_references() && !asked.array) continue;
    SimulatedTies ties{place, asked.array.value_or(ArrayShape())};
    for (const spec::Reference& reference : asked.references) {
      const auto target = graph.find(reference);
      if (!target) {
        return invalid(
            "jobs[{}].{}: no job of this file is called {}, and a simulation has no others", place,
            reference.field(), spec::quote(reference.text));
      }
      ties.conditions.push_back(graph.condition_on(*target, reference.kind));
      for (const std::size_t parent : target->places) {
        jobs[place].arrival = std::max(jobs[place].arrival, jobs[parent].arrival);
      }
    }
    jobs[place].ties = std::make_shared<const SimulatedTies>(std::move(ties));
  }
  return {};
}

std::size_t tasks_of(const SimulatedJob& item) {
  return item.ties && item.ties->array.indices ? item.ties->array.indices->size() : 1;
}

void warn_of_doubts(const Doubts& doubts, const std::vector<SimulatedJob>& items,
                    std::string_view source, Scenario& scenario) {
  if (doubts.empty()) return;
  for (const auto& entry : doubts) scenario.jobs_of_unknown_length += tasks_of(items[entry.first]);
  const auto& [first, doubt] = *doubts.begin();
  scenario.warnings.push_back(fmt::format(
      "{}: cannot tell how long job {} lasts, since {}, so it counts as {}{}; give {} the "
      "annotation {}",
      source, items[first].origin, doubt, format_duration(items[first].length),
      doubts.size() == 1 ? "" : fmt::format(", and likewise for {} more", doubts.size() - 1),
      doubts.size() == 1 ? "it" : "them", spec::annotation::simulated_duration));
}

}  // namespace

Status add_job_file(std::string text, std::string source, const spec::Config& config,
                    Scenario& scenario) {
  constexpr std::size_t most_jobs = 10'000'000;
  const auto site = [&] {
    return scenario.cluster.shape ? spec::site_defaults(config, {&scenario.cluster.shape, 1})
                                  : spec::SiteDefaults();
  };
  BERTH_ASSIGN(spec::JobFile file, spec::parse_job_file(std::move(text), source, {.site = site}));
  scenario.warnings.insert(scenario.warnings.end(), file.warnings.begin(), file.warnings.end());
  BERTH_ASSIGN(const spec::JobGraph graph, spec::graph_of(file));
  QueueIndex queues(scenario.queues);
  std::vector<SimulatedJob> items;
  Doubts doubts;
  for (spec::JobBatch& batch : file.batches) {
    const std::string& name = batch.job_set.queue;
    BERTH_TRY(add_batch(batch, queues[name.empty() ? "default" : name], config, items, doubts));
  }
  if (Status tied = tie_jobs(graph, items); !tied) return fail(spec::locate(file, tied.error()));
  warn_of_doubts(doubts, items, source, scenario);
  for (SimulatedJob& item : items) {
    const std::size_t tasks = tasks_of(item);
    if (scenario.jobs.size() + tasks > most_jobs)
      return invalid("{}: has over {} jobs and tasks; simulate fewer", source, most_jobs);
    for (std::size_t task = 0; task < tasks; ++task) {
      item.position = static_cast<std::uint32_t>(scenario.jobs.size());
      scenario.jobs.push_back(item);
    }
  }
  return {};
}

}  // namespace berth::simulator
