#include "cli/commands/measuring/latency_kube.h"

#include <algorithm>
#include <vector>

namespace berth::cli {
namespace {

void add_percentiles(v1::LatencyResponse& latency, const char* name, std::vector<Duration> spans) {
  v1::LatencyResponse::Phase& phase = *latency.add_phases();
  phase.set_name(name);
  phase.set_jobs(spans.size());
  if (spans.empty()) return;
  std::ranges::sort(spans);
  const auto nearest_rank = [&](std::size_t percent) {
    return spans[(spans.size() * percent + 99) / 100 - 1].count();
  };
  phase.set_p50_millis(nearest_rank(50));
  phase.set_p90_millis(nearest_rank(90));
  phase.set_p99_millis(nearest_rank(99));
}

// Kubernetes sets completionTime only on success.
Time batch_job_end(kube::Value job) {
  const Time succeeded = kube::time_of(job["status"]["completionTime"]);
  if (succeeded != Time{}) return succeeded;
  return kube::time_of(kube::true_condition(job, "Failed")["lastTransitionTime"]);
}

// Different machines' clocks write the two ends.
Duration span_between(Time from, Time until) { return std::max(until - from, Duration(0)); }

}  // namespace

Result<std::unique_ptr<BatchJobTimes>> BatchJobTimes::watch(const BatchJobSelection& selection) {
  BERTH_ASSIGN(kube::Access access,
               kube::read_kubeconfig({selection.kubeconfig}, selection.context));
  auto times = std::make_unique<BatchJobTimes>(std::move(access), selection);
  if (const Status started = times->watcher_.start(); !started) {
    const Error& error = started.error();
    return fail(error.code, "cannot list Jobs: {}{}", error.message,
                error.code == ErrorCode::permission_denied
                    ? "; this user needs the verbs list and watch on jobs in the group batch"
                    : "");
  }
  return times;
}

BatchJobTimes::BatchJobTimes(kube::Access access, const BatchJobSelection& selection)
    : client_(std::move(access)),
      watcher_(client_,
               {.path = kube::batch_jobs.path(selection.name_space.empty()
                                                  ? client_.access().default_namespace
                                                  : selection.name_space),
                .labels = selection.labels},
               {.changed = [this](kube::Value job) { record(job); },
                .removed = [this](const std::string& uid) { record_deletion(uid); }}) {}

v1::LatencyResponse BatchJobTimes::measure() const {
  const std::lock_guard lock(mutex_);
  std::vector<Duration> to_start;
  std::vector<Duration> to_complete;
  std::uint64_t unfinished = 0;
  for (const auto& [uid, job] : by_uid_) {
    if (job.completed == Time{} && !job.is_deleted) ++unfinished;
    if (job.started == Time{}) continue;
    to_start.push_back(span_between(job.created, job.started));
    if (job.completed != Time{}) to_complete.push_back(span_between(job.started, job.completed));
  }
  v1::LatencyResponse latency;
  latency.set_jobs(by_uid_.size());
  latency.set_unfinished_jobs(unfinished);
  add_percentiles(latency, "create_to_start", std::move(to_start));
  add_percentiles(latency, "start_to_complete", std::move(to_complete));
  return latency;
}

void BatchJobTimes::record(kube::Value job) {
  const std::lock_guard lock(mutex_);
  by_uid_[kube::metadata_of(job, "uid")] = {
      .created = kube::time_of(job["metadata"]["creationTimestamp"]),
      .started = kube::time_of(job["status"]["startTime"]),
      .completed = batch_job_end(job)};
}

void BatchJobTimes::record_deletion(const std::string& uid) {
  const std::lock_guard lock(mutex_);
  if (const auto job = by_uid_.find(uid); job != by_uid_.end()) job->second.is_deleted = true;
}

}  // namespace berth::cli
