// Pod, Job and JobSet.

#include <algorithm>

#include "model/job_array.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"
#include "spec/job_files/manifests/kinds.h"
#include "spec/job_files/manifests/pod_sets.h"

namespace berth::spec {
namespace {

constexpr std::uint32_t default_backoff_limit = 6;

void label_with_job_name(Workload::Pod& pod, const std::string& name) {
  if (!is_label_value(name)) return;
  pod.label("job-name", name);
  pod.label("batch.kubernetes.io/job-name", name);
}

void give_completion_index(Workload::Pod& pod, const std::string& number) {
  pod.label(label::completion_index, number);
  pod.annotate(label::completion_index, number);
  pod.add_variables({{"JOB_COMPLETION_INDEX", number}});
}

// Pods that are to be near each other must be placed together, which an array's tasks are not.
Status add_job_as_gang(Workload& workload, const Workload::Pod& common, std::uint32_t pods,
                       bool is_indexed) {
  const Value job = workload.spec();
  BERTH_ASSIGN(const std::uint32_t parallelism, read_count(job["parallelism"], 1));
  if (pods > parallelism) {
    return job["completions"].error(
        "is above parallelism, but a topology makes the pods a gang, which runs all at once; make "
        "the two equal, or remove Kueue's topology annotations");
  }
  workload.note(job["parallelism"],
                "its topology makes the pods a gang: one that fails ends the attempt of all");
  for (std::uint32_t index = 0; index < pods; ++index) {
    Workload::Pod pod = common;
    if (is_indexed) {
      give_completion_index(pod, std::to_string(index));
      const std::string host = fmt::format("{}-{}", workload.name(), index);
      if (is_dns_label(host)) pod.item.mutable_pod_spec()->set_hostname(host);
    }
    BERTH_TRY(workload.add(std::move(pod)));
  }
  return {};
}

// One entry of a JobSet's replicatedJobs.
struct ReplicatedJob {
  std::string name;
  std::uint32_t jobs = 1;
  std::uint32_t pods_per_job = 1;
  Workload::Pod pod;
};

Result<ReplicatedJob> read_replicated_job(Workload& workload, Value entry) {
  workload.honour_only(entry, {"name", "replicas", "template"});
  workload.honour_only(entry["template"], {"spec"});
  for (const Value parent : entry["dependsOn"]) {
    if (parent["status"].text() != "Complete") continue;
    workload.annotate(annotation::cannot_run,
                      "dependsOn needs the JobSet controller, since a gang's pods start together; "
                      "make each step a Job or a JobSet, with the annotation berth/after");
  }
  const Value job = entry["template"]["spec"];
  workload.honour_only(job, {"template", "parallelism", "completions", "completionMode",
                             "backoffLimit", "activeDeadlineSeconds"});
  ReplicatedJob replicated{std::string(entry["name"].text())};
  if (replicated.name.empty()) return entry.error("name is missing; name the replicated job");
  BERTH_ASSIGN(replicated.jobs, read_count(entry["replicas"], 1));
  BERTH_ASSIGN(const std::uint32_t parallelism, read_count(job["parallelism"], 1));
  BERTH_ASSIGN(replicated.pods_per_job, read_count(job["completions"], parallelism));
  if (replicated.pods_per_job > parallelism) {
    return job["completions"].error(
        "is above parallelism, but a gang's pods all run at once; make the two equal");
  }
  if (!job["backoffLimit"].is_null() && job["backoffLimit"].text() != "0") {
    workload.warn(job["backoffLimit"],
                  "is not honoured: a pod that fails ends the gang's attempt, and "
                  "failurePolicy.maxRestarts says how often it starts again");
  }
  BERTH_TRY(workload.take_time_limit(job["activeDeadlineSeconds"]));
  BERTH_ASSIGN(replicated.pod, workload.read_pod(job.exists() ? job : entry, job["template"]));
  workload.adviser().review_restart_policy(replicated.pod.source);
  // To Kueue, a slice without a size is one Job.
  if (auto& annotations = *replicated.pod.item.mutable_annotations();
      annotations.contains(annotation::segment_topology)) {
    annotations.insert({annotation::segment_size, std::to_string(replicated.pods_per_job)});
  }
  return replicated;
}

struct JobSetPlace {
  std::uint32_t job = 0;
  std::uint32_t global_job = 0;
  std::uint32_t global_jobs = 0;
};

Status add_pods_of_job(Workload& workload, const ReplicatedJob& replicated, JobSetPlace place,
                       const std::string& subdomain) {
  const std::string job_name = fmt::format("{}-{}-{}", workload.name(), replicated.name, place.job);
  Variables marks{{"jobset-name", workload.name()},
                  {"replicatedjob-name", replicated.name},
                  {"replicatedjob-replicas", std::to_string(replicated.jobs)},
                  {"job-index", std::to_string(place.job)},
                  {"job-global-index", std::to_string(place.global_job)},
                  {"global-replicas", std::to_string(place.global_jobs)},
                  {"restart-attempt", "0"}};
  if (const Value coordinator = workload.spec()["coordinator"]; coordinator.is_map()) {
    BERTH_ASSIGN(const std::uint32_t job, read_count(coordinator["jobIndex"], 0));
    BERTH_ASSIGN(const std::uint32_t pod, read_count(coordinator["podIndex"], 0));
    marks.emplace_back("coordinator",
                       fmt::format("{}-{}-{}-{}.{}", workload.name(),
                                   coordinator["replicatedJob"].text(), job, pod, subdomain));
  }
  for (std::uint32_t index = 0; index < replicated.pods_per_job; ++index) {
    Workload::Pod pod = replicated.pod;
    for (const auto& [key, value] : marks) {
      if (is_label_value(value)) pod.label("jobset.sigs.k8s.io/" + key, value);
      pod.annotate("jobset.sigs.k8s.io/" + key, value);
    }
    const std::string number = std::to_string(index);
    label_with_job_name(pod, job_name);
    give_completion_index(pod, number);
    if (!subdomain.empty()) pod.give_dns_name(job_name + "-" + number, subdomain);
    BERTH_TRY(workload.add(std::move(pod)));
  }
  return {};
}

}  // namespace

Status read_pod_manifest(Workload& workload) {
  BERTH_ASSIGN(Workload::Pod pod, workload.read_pod({}, workload.object()));
  workload.adviser().review_restart_policy(pod.source);
  const Value metadata = workload.object()["metadata"];
  if (const Value group = metadata["labels"]["kueue.x-k8s.io/pod-group-name"]; group.exists()) {
    const Value size = metadata["annotations"]["kueue.x-k8s.io/pod-group-total-count"];
    if (!size.exists()) {
      return group.error("needs the annotation kueue.x-k8s.io/pod-group-total-count; add it");
    }
    pod.annotate(annotation::gang_id, std::string(group.text()));
    pod.annotate(annotation::gang_cardinality, std::string(size.text()));
  }
  return workload.add(std::move(pod));
}

Status read_batch_job(Workload& workload) {
  const Value job = workload.spec();
  workload.honour_only(job, {"template", "completions", "parallelism", "completionMode", "suspend",
                             "backoffLimit", "backoffLimitPerIndex", "activeDeadlineSeconds"});
  BERTH_ASSIGN(Workload::Pod pod, workload.read_pod(job, job["template"]));
  BERTH_ASSIGN(const std::uint32_t parallelism, read_count(job["parallelism"], 1, max_array_tasks));
  BERTH_ASSIGN(const std::uint32_t tasks,
               read_count(job["completions"], std::max(parallelism, 1U), max_array_tasks));
  if (tasks == 0) return job["completions"].error("is 0, so there is nothing to run; give more");
  if (parallelism == 0) {
    return job["parallelism"].error("is 0, so nothing would run; give more, and suspend: true");
  }
  const Value mode = job["completionMode"];
  const bool is_indexed = mode.text() == "Indexed";
  if (!mode.is_null() && !is_indexed && mode.text() != "NonIndexed") {
    return mode.error("{} is no mode; give Indexed or NonIndexed", quote(mode.text()));
  }
  const Value per_index = job["backoffLimitPerIndex"];
  const Value retries = per_index.is_null() ? job["backoffLimit"] : per_index;
  BERTH_TRY(workload.take_retries(retries, default_backoff_limit));
  BERTH_TRY(workload.take_time_limit(job["activeDeadlineSeconds"]));
  BERTH_TRY(workload.take_suspension(job["suspend"]));
  label_with_job_name(pod, workload.name());

  if (tasks > 1 && parallelism > 1 && asks_for_topology(pod.item)) {
    return add_job_as_gang(workload, pod, tasks, is_indexed);
  }
  if (is_indexed || tasks > 1) {
    pod.annotate(annotation::array, parallelism < tasks
                                        ? fmt::format("0-{}%{}", tasks - 1, parallelism)
                                        : fmt::format("0-{}", tasks - 1));
  }
  if (is_indexed && is_dns_label(fmt::format("{}-{}", workload.name(), tasks))) {
    pod.annotate(annotation::hostname_prefix, workload.name() + "-");
  }
  if (tasks > 1) {
    for (const Value limit : {job["backoffLimit"], job["activeDeadlineSeconds"]}) {
      if (!limit.is_null()) workload.note(limit, "holds for each task, not for all together");
    }
    if (const Value subdomain = pod.source["subdomain"]; !subdomain.is_null()) {
      workload.note(subdomain,
                    "the tasks start one by one; for pods that must start together, use a JobSet");
    }
  }
  return workload.add(std::move(pod));
}

Status read_job_set(Workload& workload) {
  const Value set = workload.spec();
  workload.honour_only(set,
                       {"replicatedJobs", "network", "failurePolicy", "suspend", "coordinator"});
  workload.honour_only(set["failurePolicy"], {"maxRestarts"});
  workload.honour_only(set["network"],
                       {"enableDNSHostnames", "subdomain", "publishNotReadyAddresses"});
  for (const Value entry : workload.object()["metadata"]["annotations"]) {
    if (!entry.key().starts_with("alpha.jobset.sigs.k8s.io/")) continue;
    workload.warn(entry, "is not honoured by Berth");
  }
  BERTH_TRY(workload.take_retries(set["failurePolicy"]["maxRestarts"]));
  BERTH_TRY(workload.take_suspension(set["suspend"]));
  BERTH_ASSIGN(const bool has_names, read_switch(set["network"]["enableDNSHostnames"], true));
  std::string subdomain(set["network"]["subdomain"].text());
  if (subdomain.empty()) subdomain = workload.name();

  std::vector<ReplicatedJob> all;
  JobSetPlace place;
  for (const Value entry : set["replicatedJobs"]) {
    BERTH_ASSIGN(all.emplace_back(), read_replicated_job(workload, entry));
    place.global_jobs += all.back().jobs;
  }
  for (const ReplicatedJob& replicated : all) {
    if (replicated.pods_per_job == 0) continue;
    for (place.job = 0; place.job < replicated.jobs; ++place.job, ++place.global_job) {
      BERTH_TRY(add_pods_of_job(workload, replicated, place, has_names ? subdomain : ""));
    }
  }
  return {};
}

}  // namespace berth::spec
