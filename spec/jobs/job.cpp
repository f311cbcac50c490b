#include "spec/jobs/job.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "model/text.h"
#include "spec/documents/field_error.h"
#include "spec/documents/name_checks.h"
#include "spec/documents/names.h"
#include "spec/jobs/gpu_parts.h"
#include "spec/jobs/job_metadata.h"
#include "spec/jobs/job_network.h"
#include "spec/jobs/job_preparer.h"
#include "spec/jobs/job_topology.h"
#include "spec/jobs/lease_additions.h"
#include "spec/jobs/pod_resources.h"
#include "spec/wire/pod_constraints.h"
#include "spec/wire/wire_values.h"

namespace berth::spec {
namespace {

constexpr std::size_t longest_job_set_name = 1023;

template <typename KubernetesMeta>
void copy_object_meta(const armadaevents::ObjectMeta& from, KubernetesMeta& to) {
  to.set_name(from.name());
  to.set_namespace_(from.namespace_());
  *to.mutable_labels() = from.labels();
  *to.mutable_annotations() = from.annotations();
}

void add_network_objects(api::Job& job, const NetworkObjects& objects) {
  for (const armadaevents::KubernetesObject& object : objects) {
    if (object.has_service()) {
      core::Service& service = *job.add_k8s_service();
      copy_object_meta(object.objectmeta(), *service.mutable_metadata());
      *service.mutable_spec() = object.service();
    } else {
      auto& ingress = *job.add_k8s_ingress();
      copy_object_meta(object.objectmeta(), *ingress.mutable_metadata());
      *ingress.mutable_spec() = object.ingress();
    }
  }
}

void fit_pod_to_lease(core::PodSpec& pod, const Lease& lease, const Config& config) {
  (*pod.mutable_nodeselector())[config.node_id_label] = lease.run.placement->address.node;
  for (const Toleration& toleration : lease.extra_tolerations) append_toleration(pod, toleration);
  for (const FloatingResource& floating : config.scheduling.floating_resources) {
    remove_resource(pod, floating.name);
  }
  if (lease.run.key && lease.run.key->added_memory > 0) {
    add_memory(pod, lease.run.key->added_memory);
  }
  // Berth's classes need not exist in Kubernetes, which refuses a pod that names an unknown one.
  pod.clear_priorityclassname();
  // It also refuses one whose policy is not its class's. Berth has seen to the policy.
  pod.clear_preemptionpolicy();
  // Templates write an empty name for none, on which the API server fails.
  if (pod.runtimeclassname().empty()) pod.clear_runtimeclassname();
  if (!config.pod_priority_class.empty()) pod.set_priorityclassname(config.pod_priority_class);
}

void describe_lease(armadaevents::ObjectMeta& meta, const Lease& lease) {
  (*meta.mutable_labels())[label::preemptible] = lease.preemptible ? "true" : "false";
  StringMap& annotations = *meta.mutable_annotations();
  annotations[annotation::pool] = lease.run.placement->pool;
  if (lease.run.key && !lease.run.key->topology.empty()) remove_topology_annotations(annotations);
  if (lease.gang && !lease.gang->uniformity_label.empty()) {
    annotations[annotation::uniformity_name] = lease.gang->uniformity_label;
    annotations[annotation::uniformity_value] = lease.uniformity_value;
  }
}

}  // namespace

Result<std::vector<JobTraits>> prepare_jobs(JobItems& items, const Config& config,
                                            std::string_view default_namespace,
                                            std::string_view queue) {
  JobPreparer preparer(config, default_namespace);
  std::vector<JobTraits> jobs;
  jobs.reserve(items.size());
  BERTH_TRY(check_each("jobs", items, [&](api::JobSubmitRequestItem& item) -> Status {
    BERTH_ASSIGN(jobs.emplace_back(), preparer.prepare(item));
    return {};
  }));
  BERTH_TRY(preparer.spread_gangs(jobs, queue));
  return jobs;
}

Status check_runnable(const api::JobSubmitRequestItem& item) {
  if (item.annotations().empty()) return {};
  const auto obstacle = item.annotations().find(annotation::cannot_run);
  if (obstacle == item.annotations().end()) return {};
  return invalid("annotations[{}]: {}", annotation::cannot_run, clean_text(obstacle->second, 500));
}

Status validate_job_set(const JobSet& job_set) {
  BERTH_TRY(check_plain_name("queue", job_set.queue));
  return check_plain_name("jobSetId", job_set.name, longest_job_set_name);
}

std::uint32_t to_priority(double priority) {
  if (std::isnan(priority)) return 0;
  constexpr double most = std::numeric_limits<std::uint32_t>::max();
  return static_cast<std::uint32_t>(std::round(std::clamp(priority, 0.0, most)));
}

api::Job make_job(api::JobSubmitRequestItem item, JobId id, const JobSet& job_set,
                  const Submitter& submitter) {
  api::Job job;
  write_job(job, item, id, job_set, submitter);
  return job;
}

void write_job(api::Job& job, api::JobSubmitRequestItem& item, JobId id, const JobSet& job_set,
               const Submitter& submitter) {
  job.set_id(to_text(id));
  job.set_client_id(item.client_id());
  job.set_queue(job_set.queue);
  job.set_job_set_id(job_set.name);
  job.set_namespace_(item.namespace_());
  job.set_owner(submitter.user);
  job.mutable_queue_ownership_user_groups()->Add(submitter.groups.begin(), submitter.groups.end());
  job.set_priority(to_priority(item.priority()));
  job.set_scheduler(item.scheduler());
  *job.mutable_created() = to_timestamp(id.made_at());
  add_network_objects(job, network_objects(item, job.id(), job_set, submitter.user));
  if (const Result<ResourceList> request = effective_request(item.pod_spec())) {
    set_quantities(*job.mutable_scheduling_resource_requirements()->mutable_requests(), *request);
  }

  job.mutable_labels()->swap(*item.mutable_labels());
  job.mutable_annotations()->swap(*item.mutable_annotations());
  fill_in_job_id(*job.mutable_labels(), job.id());
  fill_in_job_id(*job.mutable_annotations(), job.id());
  job.mutable_ingress()->Swap(item.mutable_ingress());
  job.mutable_services()->Swap(item.mutable_services());
  job.mutable_pod_spec()->Swap(item.mutable_pod_spec());
}

executorapi::JobRunLease make_lease(api::JobSubmitRequestItem item, const Lease& lease,
                                    const Submitter& submitter, const Config& config) {
  executorapi::JobRunLease message;
  write_lease(message, item, lease, submitter, config);
  return message;
}

void write_lease(executorapi::JobRunLease& message, api::JobSubmitRequestItem& item,
                 const Lease& lease, const Submitter& submitter, const Config& config) {
  message.set_job_run_id(to_text(lease.run.id));
  message.set_queue(lease.job_set->queue);
  message.set_jobset(lease.job_set->name);
  message.set_user(submitter.user);
  message.mutable_groups()->Add(submitter.groups.begin(), submitter.groups.end());

  armadaevents::SubmitJob& job = *message.mutable_job();
  job.set_job_id(to_text(lease.run.job));
  job.set_deduplication_id(item.client_id());
  job.set_priority(to_priority(item.priority()));
  job.set_scheduler(item.scheduler());
  job.set_external_job_uri(item.external_job_uri());
  *job.mutable_objects() = network_objects(item, job.job_id(), *lease.job_set, submitter.user);

  armadaevents::ObjectMeta& meta = *job.mutable_objectmeta();
  meta.set_namespace_(item.namespace_());
  meta.mutable_labels()->swap(*item.mutable_labels());
  meta.mutable_annotations()->swap(*item.mutable_annotations());
  fill_in_job_id(*meta.mutable_labels(), job.job_id());
  fill_in_job_id(*meta.mutable_annotations(), job.job_id());
  describe_lease(meta, lease);

  core::PodSpec& pod = *job.mutable_mainobject()->mutable_pod_spec()->mutable_pod_spec();
  pod.Swap(item.mutable_pod_spec());
  fit_pod_to_lease(pod, lease, config);
  if (lease.run.key) give_gpu_part(pod, meta.annotations(), *lease.run.key);
  make_lease_additions(pod, meta.annotations(), lease.run.leased_at);
}

}  // namespace berth::spec
