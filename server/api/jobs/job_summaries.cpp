#include "server/api/jobs/job_summaries.h"

#include "model/text.h"
#include "server/messages/conversions.h"
#include "spec/jobs/job_metadata.h"

namespace berth::server {

v1::RunSummary summarize(const store::RunRecord& record) {
  const Run& run = record.run;
  v1::RunSummary summary;
  summary.set_run_id(to_text(run.id));
  summary.set_state(to_wire(run.state));
  summary.set_pool(run.placement->pool);
  summary.set_cluster(run.placement->address.executor);
  summary.set_node(run.placement->address.node);
  summary.mutable_gpus()->Add(run.placement->gpus.begin(), run.placement->gpus.end());
  set_time(summary, &v1::RunSummary::mutable_leased, run.leased_at);
  set_time(summary, &v1::RunSummary::mutable_pending, run.pending_at);
  set_time(summary, &v1::RunSummary::mutable_started, run.started_at);
  set_time(summary, &v1::RunSummary::mutable_ended, run.ended_at);
  summary.set_reason(record.failure.message());
  summary.set_cause(record.failure.cause());
  summary.set_failure_category(record.failure.category());
  summary.set_failure_subcategory(record.failure.subcategory());
  summary.mutable_ingress_addresses()->insert(record.ingress_addresses.begin(),
                                              record.ingress_addresses.end());
  for (const api::ContainerStatus& container : record.failure.containers()) {
    if (summary.exit_code() == 0) summary.set_exit_code(container.exitcode());
  }
  return summary;
}

v1::JobSummary summarize(const store::JobRecord& job) {
  v1::JobSummary summary;
  summary.set_job_id(to_text(job.id));
  summary.set_queue(job.job_set.queue);
  summary.set_job_set(job.job_set.name);
  summary.set_client_id(job.client_id);
  summary.set_owner(job.owner);
  summary.set_state(to_wire(job.state));
  summary.set_priority(job.priority);
  summary.set_priority_class(job.key->priority_class);
  summary.set_namespace_(job.key->pod_namespace);
  set_amounts(*summary.mutable_request(), job.key->request);
  summary.set_gang_id(job.gang_id);
  set_time(summary, &v1::JobSummary::mutable_submitted, job.id.made_at());
  set_time(summary, &v1::JobSummary::mutable_last_change, job.changed_at);
  summary.set_reason(job.reason);
  summary.set_cancelled_by(job.cancelled_by);
  summary.set_name(job.name);
  for (const std::string& label : split_list(job.labels)) {
    const std::size_t mark = label.find('=');
    (*summary.mutable_labels())[label.substr(0, mark)] = label.substr(mark + 1);
  }
  spec::fill_in_job_id(*summary.mutable_labels(), summary.job_id());
  summary.set_held(job.held);
  summary.set_time_limit_seconds(job.deadline_seconds);
  summary.mutable_node_selector()->insert(job.key->node_selector.begin(),
                                          job.key->node_selector.end());
  if (!job.array.empty()) {
    summary.set_array_id(to_text(job.array));
    summary.set_array_index(job.array_index);
  }
  if (job.latest_run) *summary.mutable_latest_run() = summarize(*job.latest_run);
  return summary;
}

v1::ArraySummary summarize(const ArrayShape& shape) {
  v1::ArraySummary summary;
  summary.set_indices(clean_text(shape.indices->text(), 1000));
  summary.set_tasks(shape.indices->size());
  summary.set_throttle(shape.throttle);
  return summary;
}

void set_state_counts(google::protobuf::Map<std::string, std::uint64_t>& by_name,
                      const std::map<JobState, std::uint64_t>& counts) {
  for (const auto& [state, count] : counts) by_name[std::string(to_text(state))] = count;
}

}  // namespace berth::server
