#include "simulator/workloads.h"
#include "spec/documents/names.h"
#include "spec/jobs/job_file.h"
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

Result<SimulatedJob> simulate_item(const api::JobSubmitRequestItem& item, JobTraits traits) {
  BERTH_ASSIGN(const spec::Script script, spec::read_script(item.pod_spec(), item.annotations()));
  BERTH_ASSIGN(const Duration arrival, read_arrival(item));
  const Duration deadline = std::chrono::seconds(traits.deadline_seconds);
  const bool overruns = deadline > Duration(0) && script.length > deadline;
  return SimulatedJob{.arrival = arrival,
                      .length = overruns ? deadline : script.length,
                      .fails = overruns || script.exit_code != 0,
                      .traits = std::move(traits)};
}

Status add_batch(spec::JobBatch& batch, std::uint32_t queue, const spec::Config& config,
                 std::vector<SimulatedJob>& jobs) {
  const auto traits = spec::prepare_jobs(batch.items, config);
  if (!traits) return fail(spec::locate(batch, traits.error()));
  auto written = batch.source["jobs"].begin();
  for (int i = 0; i < batch.items.size(); ++i, ++written) {
    Result<SimulatedJob> job = simulate_item(batch.items[i], (*traits)[i]);
    if (!job) return (*written).error("{}", job.error().message);
    job->queue = queue;
    job->position = static_cast<std::uint32_t>(jobs.size());
    job->origin = job->position + 1;
    jobs.push_back(std::move(*job));
  }
  return {};
}

}  // namespace

Status add_job_file(std::string text, std::string source, const spec::Config& config,
                    Scenario& scenario) {
  BERTH_ASSIGN(spec::JobFile file, spec::parse_job_file(std::move(text), std::move(source)));
  scenario.warnings.insert(scenario.warnings.end(), file.warnings.begin(), file.warnings.end());
  QueueIndex queues(scenario.queues);
  for (spec::JobBatch& batch : file.batches) {
    const std::string& name = batch.job_set.queue;
    BERTH_TRY(add_batch(batch, queues[name.empty() ? "default" : name], config, scenario.jobs));
  }
  return {};
}

}  // namespace berth::simulator
