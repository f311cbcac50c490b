#include "executor/appwrapper/wrapper.h"

#include <array>

#include <fmt/ranges.h>

#include "executor/pods/pod_start.h"
#include "executor/reports.h"
#include "model/ids.h"
#include "model/text.h"
#include "spec/wire/proto_json.h"

namespace berth::executor {
namespace {

using WrapperPhase = WrapperState::Phase;

constexpr std::array wrapper_versions{
    WrapperVersion{{"workload.codeflare.dev/v1beta2", "appwrappers"}, false},
    WrapperVersion{{"workload.codeflare.dev/v1beta1", "appwrappers"}, true},
    WrapperVersion{{"mcad.ibm.com/v1beta1", "appwrappers"}, true}};

// "RUN=NODE,RUN=NODE", from which a restarted executor learns what the wrapper holds.
constexpr const char* members_annotation = "berth/runs";
constexpr std::string_view operator_prefix = "workload.codeflare.dev.appwrapper/";

std::string member_gpus_annotation(const std::string& run_id) {
  return fmt::format("{}.{}", gpus_annotation, run_id);
}

// MCAD learns that an item is done from its conditions, which a Job has and a bare pod lacks.
// `Failed` is left out of `completionstatus`, or a failure would read as `Completed`.
std::string mcad_pod_item(const PodManifest& pod) {
  ObjectMeta job;
  job.set_name(pod.metadata.name());
  job.set_namespace_(pod.metadata.namespace_());
  *job.mutable_labels() = pod.metadata.labels();
  ObjectMeta unnamed = pod.metadata;
  unnamed.clear_name();
  return fmt::format(
      R"({{"replicas":1,"completionstatus":"Complete","generictemplate":{{"apiVersion":"batch/v1",)"
      R"("kind":"Job","metadata":{},"spec":{{"backoffLimit":0,"template":{{"metadata":{},"spec":{}}}}}}}}})",
      spec::to_json(job), spec::to_json(unnamed), spec::to_json(pod.spec));
}

std::string wrapper_spec(const WrapperVersion& version, std::span<const PodManifest> pods) {
  std::vector<std::string> items;
  for (const PodManifest& pod : pods) {
    items.push_back(
        version.is_mcad
            ? mcad_pod_item(pod)
            : fmt::format(R"({{"podSets":[{{"path":"template","replicas":1}}],"template":{}}})",
                          pod_json(pod)));
  }
  for (const PodManifest& pod : pods) {
    for (const NetworkObject& object : pod.network) {
      items.push_back(fmt::format(R"({{"{}":{}}})",
                                  version.is_mcad ? "generictemplate" : "template",
                                  network_json(object)));
    }
  }
  return version.is_mcad
             ? fmt::format(R"({{"resources":{{"GenericItems":[{}]}}}})", fmt::join(items, ","))
             : fmt::format(R"({{"components":[{}]}})", fmt::join(items, ","));
}

WrapperPhase mcad_phase(kube::Value status) {
  const std::string_view state = status["state"].text();
  if (state == "Completed") return WrapperPhase::succeeded;
  if (state == "Failed") return WrapperPhase::failed;
  // MCAD says Running as soon as it has created the items.
  const bool is_starting = kube::integer_of(status["pending"]) > 0;
  return state.starts_with("Running") && !is_starting ? WrapperPhase::running
                                                      : WrapperPhase::pending;
}

WrapperPhase operator_phase(kube::Value wrapper) {
  const std::string_view phase = wrapper["status"]["phase"].text();
  const auto holds = [&](std::string_view type) {
    return !kube::true_condition(wrapper, type).is_null();
  };
  if (phase == "Succeeded") return WrapperPhase::succeeded;
  if (phase == "Failed")
    return holds("ResourcesDeployed") ? WrapperPhase::failing : WrapperPhase::failed;
  return holds("PodsReady") ? WrapperPhase::running : WrapperPhase::pending;
}

std::string latest_message(kube::Value wrapper) {
  kube::Value telling = kube::true_condition(wrapper, "Unhealthy");
  for (const kube::Value condition : wrapper["status"]["conditions"]) {
    if (telling["type"].text() != "Unhealthy" && !condition["message"].text().empty())
      telling = condition;
  }
  for (const kube::Value text :
       {wrapper["status"]["message"], telling["message"], telling["reason"]}) {
    if (!text.text().empty()) return kube::text_of(text);
  }
  return "it gives no reason";
}

}  // namespace

Result<WrapperVersion> discover_wrapper_version(const kube::Client& client) {
  for (const WrapperVersion& version : wrapper_versions) {
    const auto served =
        client.call({.path = fmt::format("/apis/{}", version.resource.api_version)});
    if (!served && served.error().code == ErrorCode::not_found) continue;
    if (!served) return fail(served.error());
    for (const kube::Value resource : (*served)["resources"]) {
      if (resource["name"].text() == version.resource.plural) return version;
    }
  }
  return fail(
      ErrorCode::failed_precondition,
      "{}: the cluster lacks the CRD appwrappers.workload.codeflare.dev (or "
      "appwrappers.mcad.ibm.com); install the AppWrapper operator or MCAD, or use --backend "
      "kubernetes",
      client.access().origin);
}

std::string wrapper_json(const WrapperVersion& version, std::span<const PodManifest> pods,
                         Duration pending_timeout) {
  const ObjectMeta& first = pods.front().metadata;
  ObjectMeta metadata;
  metadata.set_name(first.name());
  metadata.set_namespace_(first.namespace_());
  auto& labels = *metadata.mutable_labels() = first.labels();
  labels["IsDispatched"] = "true";
  // Berth has already admitted the job.
  labels.erase("kueue.x-k8s.io/queue-name");
  auto& annotations = *metadata.mutable_annotations();
  std::vector<std::string> members;
  for (const PodManifest& pod : pods) {
    members.push_back(pod.run_id + "=" + pod.node);
    if (pod.gpus.devices.empty()) continue;
    annotations[member_gpus_annotation(pod.run_id)] = to_annotation(pod.gpus);
  }
  annotations[members_annotation] = fmt::format("{}", fmt::join(members, ","));
  if (!version.is_mcad) {
    const auto set = [&](std::string_view name, const std::string& value) {
      annotations[fmt::format("{}{}", operator_prefix, name)] = value;
    };
    // A retry by the operator would start one run id twice.
    set("retryLimit", "0");
    // By itself it allows a minute to be scheduled and five to start. Berth's own limits hold
    // instead, and a day is the most that the operator takes by default.
    set("admissionGracePeriodDuration",
        fmt::format("{}s", std::chrono::ceil<std::chrono::seconds>(pending_timeout).count()));
    set("warmupGracePeriodDuration", "24h");
  }
  return fmt::format(R"({{"apiVersion":"{}","kind":"AppWrapper","metadata":{},"spec":{}}})",
                     version.resource.api_version, spec::to_json(metadata),
                     wrapper_spec(version, pods));
}

WrapperState read_wrapper(const WrapperVersion& version, kube::Value wrapper) {
  WrapperState state{
      .uid = kube::metadata_of(wrapper, "uid"),
      .path = version.resource.path(kube::metadata_of(wrapper, "namespace"),
                                    kube::metadata_of(wrapper, "name")),
      .phase = version.is_mcad ? mcad_phase(wrapper["status"]) : operator_phase(wrapper),
      .reason = kube::text_of(kube::true_condition(wrapper, "Unhealthy")["reason"]),
      .message = latest_message(wrapper),
      .keeps_its_pods = !kube::true_condition(wrapper, "ResourcesDeployed").is_null(),
      .is_deleted = !wrapper["metadata"]["deletionTimestamp"].is_null() ||
                    wrapper["status"]["state"].text() == "Deleted"};
  for (const std::string& member : split_list(kube::annotation_of(wrapper, members_annotation))) {
    const std::size_t equals = member.find('=');
    if (equals == std::string::npos || !parse_run_id(member.substr(0, equals))) continue;
    WrapperMember read{member.substr(0, equals), member.substr(equals + 1)};
    read.gpus =
        read_holding(kube::annotation_of(wrapper, member_gpus_annotation(read.run_id)), read.node);
    state.members.push_back(std::move(read));
  }
  return state;
}

v1::RunReport judge_failure(const WrapperState& wrapper) {
  const std::string message = "the AppWrapper failed: " + wrapper.message;
  if (wrapper.reason == "CreateFailed") {
    // The operator passes on the API server's words, but not its status code.
    const bool is_invalid = wrapper.message.find(" is invalid") != std::string::npos;
    const Error refusal{is_invalid ? ErrorCode::invalid_argument : ErrorCode::permission_denied,
                        wrapper.message};
    return *judge_refusal("", refusal, /*as_submitter=*/false);
  }
  const bool is_clusters_fault = wrapper.reason == "MissingComponent" ||
                                 wrapper.reason == "InsufficientPodsReady" ||
                                 wrapper.reason == "AutopilotNoExecute";
  return is_clusters_fault ? make_attempt_report("", message)
                           : make_report("", v1::RunReport::FAILED, {}, message);
}

}  // namespace berth::executor
