#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>

#include "model/text.h"
#include "spec/documents/names.h"
#include "spec/job_files/manifests/kinds.h"

namespace berth::spec {
namespace {

constexpr std::uint32_t default_max_retry = 3;

struct VolcanoTask {
  std::string name;
  std::uint32_t replicas = 0;
  Workload::Pod pod;
};

// Only those that restart the whole job have a counterpart.
Status read_policies(Workload& workload, Value policies) {
  for (const Value policy : policies) {
    std::vector<std::string_view> events;
    if (policy["event"].is_scalar()) events.push_back(policy["event"].text());
    for (const Value event : policy["events"]) events.push_back(event.text());
    const auto is_known = [](std::string_view event) {
      return event == "*" || event == "PodFailed" || event == "PodEvicted";
    };
    if (policy["action"].text() != "RestartJob" || events.empty() ||
        !std::ranges::all_of(events, is_known)) {
      workload.warn(policy, "is not honoured: the job ends when all its pods have, or one fails");
      continue;
    }
    for (const std::string_view event : events) {
      if (event != "PodFailed") workload.annotate(annotation::requeue_if_preempted, "true");
      if (event == "PodEvicted") continue;
      BERTH_TRY(workload.take_retries(workload.spec()["maxRetry"], default_max_retry));
    }
  }
  return {};
}

Result<std::vector<VolcanoTask>> read_volcano_tasks(Workload& workload) {
  std::vector<VolcanoTask> tasks;
  for (const Value entry : workload.spec()["tasks"]) {
    workload.honour_only(entry, {"name", "replicas", "template", "policies"});
    BERTH_TRY(read_policies(workload, entry["policies"]));
    VolcanoTask task{entry["name"].is_null() ? fmt::format("default{}", tasks.size())
                                             : std::string(entry["name"].text())};
    BERTH_ASSIGN(task.replicas, read_count(entry["replicas"], 0));
    BERTH_ASSIGN(task.pod, workload.read_pod(entry, entry["template"]));
    workload.adviser().review_restart_policy(task.pod.source);
    if (const Value host = task.pod.source["hostname"]; !host.is_null())
      workload.note(host, "is replaced if the plugin svc or pytorch names the pods");
    const Value urgency = workload.spec()["priorityClassName"];
    if (urgency.is_scalar() && task.pod.item.pod_spec().priorityclassname().empty()) {
      task.pod.item.mutable_pod_spec()->set_priorityclassname(std::string(urgency.text()));
    }
    tasks.push_back(std::move(task));
  }
  return tasks;
}

// The plugin svc: each task's hosts, in variables and in files of /etc/volcano.
void list_hosts(const std::string& job, const std::vector<VolcanoTask>& tasks, Workload::Pod& pod) {
  core::PodSpec& pod_spec = *pod.item.mutable_pod_spec();
  core::Volume& volume = *pod_spec.add_volumes();
  volume.set_name("volcano-hosts");
  for (const VolcanoTask& task : tasks) {
    std::vector<std::string> hosts;
    for (std::uint32_t index = 0; index < task.replicas; ++index) {
      hosts.push_back(fmt::format("{0}-{1}-{2}.{0}", job, task.name, index));
    }
    const std::string plain_name = absl::StrReplaceAll(task.name, {{"-", "_"}});
    const std::string prefix = "VC_" + absl::AsciiStrToUpper(plain_name);
    pod.add_variables({{prefix + "_HOSTS", fmt::format("{}", fmt::join(hosts, ","))},
                       {prefix + "_NUM", std::to_string(task.replicas)}});
    const std::string key = "hosts.volcano.sh/" + task.name;
    pod.annotate(key, fmt::format("{}", fmt::join(hosts, "\n")));
    auto& file = *volume.mutable_volumesource()->mutable_downwardapi()->add_items();
    file.set_path(plain_name + ".host");
    file.mutable_fieldref()->set_fieldpath("metadata.annotations['" + key + "']");
  }
  for (auto* containers : {pod_spec.mutable_initcontainers(), pod_spec.mutable_containers()}) {
    for (core::Container& container : *containers) {
      core::VolumeMount& mount = *container.add_volumemounts();
      mount.set_name(volume.name());
      mount.set_mountpath("/etc/volcano");
    }
  }
}

std::string plugin_argument(Value plugin, const std::string& flag, const std::string& otherwise) {
  bool is_next = false;
  for (const Value argument : plugin) {
    const std::string_view text = argument.text();
    if (std::exchange(is_next, text == flag)) return std::string(text);
    if (text.starts_with(flag + "=")) return std::string(text.substr(flag.size() + 1));
  }
  return otherwise;
}

// The plugin pytorch.
void add_pytorch_variables(const Workload& workload, const std::vector<VolcanoTask>& tasks,
                           const VolcanoTask& own, std::uint32_t index, Workload::Pod& pod) {
  const Value plugin = workload.spec()["plugins"]["pytorch"];
  const std::string master = plugin_argument(plugin, "--master", "master");
  const std::string worker = plugin_argument(plugin, "--worker", "worker");
  std::uint32_t size = 0;
  for (const VolcanoTask& task : tasks) {
    if (task.name == master || task.name == worker) size += task.replicas;
  }
  const std::string host = fmt::format("{0}-{1}-0.{0}", workload.name(), master);
  const std::string port = plugin_argument(plugin, "--port", "23456");
  const std::string rank = std::to_string(own.name == master ? 0 : index + 1);
  pod.add_variables({{"MASTER_ADDR", host},
                     {"MASTER_PORT", port},
                     {"WORLD_SIZE", std::to_string(size)},
                     {"RANK", rank}});
}

void review_plugins(Workload& workload) {
  for (const Value plugin : workload.spec()["plugins"]) {
    if (plugin.key() == "env" || plugin.key() == "svc" || plugin.key() == "pytorch") continue;
    workload.annotate(annotation::cannot_run,
                      fmt::format("the plugin {} needs Volcano's controller; Berth runs env, svc "
                                  "and pytorch, and only sizes this job, in pools and simulate",
                                  printable(clean_text(plugin.key(), 60))));
  }
}

}  // namespace

Status read_volcano_job(Workload& workload) {
  const Value job = workload.spec();
  workload.honour_only(job, {"tasks", "queue", "minAvailable", "plugins", "policies", "maxRetry",
                             "schedulerName", "priorityClassName"});
  workload.take_queue(job["queue"]);
  review_plugins(workload);
  BERTH_TRY(read_policies(workload, job["policies"]));
  BERTH_ASSIGN(const std::vector<VolcanoTask> tasks, read_volcano_tasks(workload));
  std::uint32_t pods = 0;
  for (const VolcanoTask& task : tasks) pods += task.replicas;
  if (pods > 10'000) return job["tasks"].error("has over 10,000 pods; split the job");
  BERTH_ASSIGN(const std::uint32_t least, read_count(job["minAvailable"], pods));
  if (least < pods) {
    workload.warn(job["minAvailable"],
                  fmt::format("is not honoured: all {} pods start together", pods));
  }

  const Value plugins = job["plugins"];
  const bool has_names = plugins["svc"].exists() || plugins["pytorch"].exists();
  for (const VolcanoTask& task : tasks) {
    Workload::Pod common = task.pod;
    common.label("volcano.sh/job-name", workload.name());
    common.label("volcano.sh/task-spec", task.name);
    if (has_names && task.replicas > 0) list_hosts(workload.name(), tasks, common);
    for (std::uint32_t index = 0; index < task.replicas; ++index) {
      Workload::Pod pod = common;
      const std::string number = std::to_string(index);
      pod.label("volcano.sh/task-index", number);
      if (plugins["env"].exists())
        pod.add_variables({{"VK_TASK_INDEX", number}, {"VC_TASK_INDEX", number}});
      if (plugins["pytorch"].exists()) add_pytorch_variables(workload, tasks, task, index, pod);
      if (has_names) {
        pod.give_dns_name(fmt::format("{}-{}-{}", workload.name(), task.name, index),
                          workload.name());
      }
      BERTH_TRY(workload.add(std::move(pod)));
    }
  }
  return {};
}

}  // namespace berth::spec
