#include "executor/kubernetes/gpu_provider.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "executor/gpus/dra_claims.h"
#include "executor/gpus/hami.h"
#include "executor/gpus/pod_gpus.h"
#include "os/log.h"
#include "spec/wire/proto_json.h"

namespace berth::executor {
namespace {

constexpr const char* claim_node_annotation = "berth/node";
constexpr std::size_t sweeper_threads = 4;
constexpr Duration sweep_retry_pause = std::chrono::seconds(5);

}  // namespace

GpuProvider::GpuProvider(const KubeOptions& options, const kube::Client& client)
    : options_(options),
      client_(client),
      sweeper_([this](const std::string& path, const std::stop_token& stop) {
        return sweep(path, stop);
      }) {}

void GpuProvider::start() { sweeper_.start(sweeper_threads); }

void GpuProvider::assign(PodManifest& pod, const NodeGpus& node) {
  auto& annotations = *pod.metadata.mutable_annotations();
  annotations.erase(gpus_annotation);
  if (pod.gpus.part > 0 && node.sharing == v1::GPU_SHARING_NONE) {
    pod.obstacle = fmt::format("node {} no longer shares its GPUs", pod.node);
    return;
  }
  if (node.adds_memory_label) waive_memory_label(pod.spec);
  if (node.source == GpuSource::device_plugin || count_gpus(pod.spec) == 0) return;
  const std::lock_guard lock(mutex_);
  node.source == GpuSource::dra ? assign_claim(pod) : assign_devices(pod, node);
  if (!pod.obstacle.empty()) return;
  annotations[gpus_annotation] = to_annotation(pod.gpus);
  holders_.add(pod.run_id, pod.gpus);
}

// kube-scheduler chooses the devices, among those that no other claim has.
void GpuProvider::assign_claim(PodManifest& pod) const {
  pod.gpus.name_space = pod.metadata.namespace_();
  pod.gpus.devices = holders_.shared_with(pod.gpus);
  if (pod.gpus.devices.empty()) pod.gpus.devices = {"berth-gpu-" + pod.run_id};
  ObjectMeta metadata;
  metadata.set_name(pod.gpus.devices.front());
  (*metadata.mutable_labels())[executor_label] = options_.name;
  (*metadata.mutable_annotations())[claim_node_annotation] = pod.node;
  pod.claim = fmt::format(R"({{"apiVersion":"{}","kind":"ResourceClaim","metadata":{},"spec":{}}})",
                          resource_claims.api_version, spec::to_json(metadata),
                          ask_by_claim(pod.spec, metadata.name(), options_.dra_device_class));
}

// Whole GPUs are named too, or HAMi might hand out one whose first sharer it has yet to see.
void GpuProvider::assign_devices(PodManifest& pod, const NodeGpus& node) const {
  const auto wanted = static_cast<std::size_t>(count_gpus(pod.spec));
  std::vector<std::string> chosen = holders_.shared_with(pod.gpus);
  for (const Gpu& gpu : node.devices) {
    if (!gpu.is_healthy && std::ranges::count(chosen, gpu.name) > 0) {
      pod.obstacle = fmt::format("GPU {} of node {}, which the job was to share, is out of order",
                                 gpu.name, pod.node);
      return;
    }
    const bool is_free =
        gpu.is_healthy && !gpu.is_foreign && holders_.count(pod.node, gpu.name) == 0;
    if (is_free && chosen.size() < wanted) chosen.push_back(gpu.name);
  }
  if (chosen.size() < wanted) {
    pod.obstacle = fmt::format("node {} has {} of the {} free GPUs that the job needs", pod.node,
                               chosen.size(), wanted);
    return;
  }
  const auto first = std::ranges::find(node.devices, chosen.front(), &Gpu::name);
  ask_hami(pod.spec, pod.gpus.part, first == node.devices.end() ? 0 : first->memory_mib);
  (*pod.metadata.mutable_annotations())[hami_devices_annotation] =
      fmt::format("{}", fmt::join(chosen, ","));
  pod.gpus.devices = std::move(chosen);
}

Status GpuProvider::create_claim(const PodManifest& pod, const std::stop_token& stop) const {
  if (pod.claim.empty()) return {};
  {
    // A full quota would refuse even a claim that exists.
    const std::lock_guard lock(mutex_);
    if (claims_.contains(resource_claims.path(pod.gpus.name_space, pod.gpus.devices.front()))) {
      return {};
    }
  }
  const Result<kube::Object> made = client_.call({.method = "POST",
                                                  .path = resource_claims.path(pod.gpus.name_space),
                                                  .body = pod.claim,
                                                  .stop = stop});
  if (made || made.error().code == ErrorCode::already_exists) return {};
  return fail(made.error());
}

void GpuProvider::adopt(const std::string& run_id, const GpuHolding& holding) {
  const std::lock_guard lock(mutex_);
  holders_.add(run_id, holding);
}

void GpuProvider::release(const std::string& run_id) {
  const std::lock_guard lock(mutex_);
  const std::optional<GpuHolding> held = holders_.remove(run_id);
  if (!held || held->name_space.empty()) return;
  sweeper_.poke(resource_claims.path(held->name_space, held->devices.front()));
}

void GpuProvider::own_claim_changed(kube::Value claim) {
  OwnClaim read{.node = kube::annotation_of(claim, claim_node_annotation),
                .name = kube::metadata_of(claim, "name"),
                .is_deleted = !claim["metadata"]["deletionTimestamp"].is_null()};
  const std::string path = resource_claims.path(kube::metadata_of(claim, "namespace"), read.name);
  const std::lock_guard lock(mutex_);
  paths_by_uid_[kube::metadata_of(claim, "uid")] = path;
  claims_[path] = std::move(read);
  sweeper_.poke(path);
}

void GpuProvider::claim_removed(const std::string& uid) {
  const std::lock_guard lock(mutex_);
  if (const auto path = paths_by_uid_.extract(uid)) claims_.erase(path.mapped());
}

std::optional<Duration> GpuProvider::sweep(const std::string& path, const std::stop_token& stop) {
  {
    const std::lock_guard lock(mutex_);
    const auto claim = claims_.find(path);
    if (claim == claims_.end() || claim->second.is_deleted ||
        holders_.count(claim->second.node, claim->second.name) > 0) {
      return std::nullopt;
    }
  }
  const Result<kube::Object> answer =
      client_.call({.method = "DELETE", .path = path, .stop = stop});
  if (answer || answer.error().code == ErrorCode::not_found || stop.stop_requested()) {
    return std::nullopt;
  }
  log::warning("cannot delete a ResourceClaim; will keep trying",
               {{"path", path}, {"cause", answer.error().message}});
  return sweep_retry_pause;
}

}  // namespace berth::executor
