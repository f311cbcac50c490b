#include "executor/kubernetes/node_reporter.h"

#include "executor/gpus/hami.h"
#include "executor/kubernetes/node_problems.h"
#include "os/clock.h"
#include "os/log.h"
#include "spec/documents/names.h"
#include "spec/wire/node_file.h"
#include "spec/wire/pod_request.h"
#include "spec/wire/proto_json.h"
#include "spec/wire/wire_values.h"

namespace berth::executor {
namespace {

constexpr Duration missing_device_patience = std::chrono::hours(1);

// Only the parts that count are read, so that a field from a later Kubernetes cannot spoil them.
Result<ResourceList> read_foreign_request(kube::Value given) {
  spec::core::PodSpec pod;
  const auto read_containers = [&](const char* list, auto& containers) -> Status {
    for (const kube::Value container : given[list]) {
      spec::core::Container& read = *containers.Add();
      if (container["restartPolicy"].text() == "Always") read.set_restartpolicy("Always");
      if (container["resources"].is_null()) continue;
      BERTH_TRY(spec::read_message(container["resources"], *read.mutable_resources()));
    }
    return {};
  };
  BERTH_TRY(read_containers("containers", *pod.mutable_containers()));
  BERTH_TRY(read_containers("initContainers", *pod.mutable_initcontainers()));
  if (!given["resources"].is_null()) {
    BERTH_TRY(spec::read_message(given["resources"], *pod.mutable_resources()));
  }
  for (const kube::Value amount : given["overhead"]) {
    (*pod.mutable_overhead())[std::string(amount.key())].set_string(kube::text_of(amount));
  }
  return spec::effective_request(pod);
}

Status read_additions(kube::Value runtime_class, spec::core::PodSpec& adds) {
  for (const kube::Value amount : runtime_class["overhead"]["podFixed"]) {
    (*adds.mutable_overhead())[std::string(amount.key())].set_string(kube::text_of(amount));
  }
  for (const kube::Value label : runtime_class["scheduling"]["nodeSelector"]) {
    (*adds.mutable_nodeselector())[std::string(label.key())] = kube::text_of(label);
  }
  for (const kube::Value toleration : runtime_class["scheduling"]["tolerations"]) {
    BERTH_TRY(spec::read_message(toleration, *adds.add_tolerations()));
  }
  return {};
}

}  // namespace

void NodeReporter::node_changed(kube::Value node) {
  const std::string uid = kube::metadata_of(node, "uid");
  const std::string name = kube::metadata_of(node, "name");
  Result<executorapi::NodeInfo> info = spec::read_node(node);
  Result<std::optional<NodeGpus>> hami_gpus =
      gpu_sharing_ == GpuSource::hami ? read_hami_node(node) : std::nullopt;
  if (!hami_gpus) info = fail(hami_gpus.error());
  const std::lock_guard lock(mutex_);
  if (!info) {
    log::warning("a node cannot be read, and takes no work",
                 {{"node", name}, {"cause", info.error().message}});
    // It stays, so that its runs are not lost.
    info = nodes_[name].info;
    info->set_name(name);
    info->set_unschedulable(true);
  }
  KnownNode& known = nodes_[name];
  if (known.uid != uid) known = {.uid = uid};
  known.info = std::move(*info);
  known.problems = read_node_problems(node);
  known.is_ready =
      kube::condition_of(node, "Ready").is_null() || !kube::true_condition(node, "Ready").is_null();
  known.has_gpu_plugin =
      parse_amount(resource::gpu, node["status"]["capacity"][resource::gpu].text()).value_or(0) > 0;
  if (hami_gpus) known.hami_gpus = std::move(*hami_gpus);
  names_by_uid_[uid] = name;
  changed_.insert(name);
}

// A device plugin or a DRA driver that restarts takes its devices off the node for a while.
void NodeReporter::remember_devices(KnownNode& node, executorapi::NodeInfo& info, Time now) {
  for (auto& [name, devices] : node.devices)
    devices.short_since = devices.short_since.value_or(now);
  for (const auto& [name, quantity] : info.total_resources()) {
    if (name.find('/') == std::string::npos) continue;
    const Amount shown = parse_amount(name, quantity.string()).value_or(0);
    if (shown >= node.devices[name].most_seen) node.devices[name] = {.most_seen = shown};
  }
  std::erase_if(node.devices, [&](const auto& entry) {
    return now - entry.second.short_since.value_or(now) > missing_device_patience;
  });
  for (const auto& [name, devices] : node.devices)
    spec::count_as_installed(info, name, devices.most_seen);
}

NodeGpus NodeReporter::find_gpus(const std::string& name, const KnownNode& node) const {
  NodeGpus gpus;
  if (node.hami_gpus) {
    gpus = *node.hami_gpus;
    for (Gpu& gpu : gpus.devices)
      gpu.is_foreign = foreign_hami_pods_.contains(std::pair(name, gpu.name));
  } else if (!node.has_gpu_plugin) {
    // A plugin and a driver that offer the same GPUs do not know of each other, so only one is
    // used.
    gpus = find_dra_gpus(name, node);
  }
  gpus.adds_memory_label =
      gpus.memory_mib > 0 && !node.info.labels().contains(std::string(gpu_memory_label));
  return gpus;
}

NodeGpus NodeReporter::find_dra_gpus(const std::string& name, const KnownNode& node) const {
  NodeGpus gpus = dra_.of_node(name);
  if (gpus.devices.empty()) {
    const auto missed = node.devices.find(std::string(resource::gpu));
    const bool is_driver_awaited = node.gpu_source == GpuSource::dra &&
                                   missed != node.devices.end() && missed->second.most_seen > 0;
    if (!is_driver_awaited) return {};
    gpus.memory_mib = node.gpu_memory_mib;
  }
  if (gpu_sharing_ == GpuSource::dra) gpus.sharing = v1::GPU_SHARING_WITHIN_NAMESPACE;
  return gpus;
}

void NodeReporter::slice_changed(kube::Value slice) {
  const std::lock_guard lock(mutex_);
  dra_.slice_changed(slice, changed_);
}

void NodeReporter::slice_removed(const std::string& uid) {
  const std::lock_guard lock(mutex_);
  dra_.slice_removed(uid, changed_);
}

void NodeReporter::foreign_claim_changed(kube::Value claim) {
  const std::lock_guard lock(mutex_);
  dra_.foreign_claim_changed(claim, changed_);
}

void NodeReporter::foreign_claim_removed(const std::string& uid) {
  const std::lock_guard lock(mutex_);
  dra_.foreign_claim_removed(uid, changed_);
}

void NodeReporter::expect_runtime_classes() {
  const std::lock_guard lock(mutex_);
  runtime_classes_changed_ = true;
}

void NodeReporter::runtime_class_changed(kube::Value given) {
  v1::RuntimeClasses::Class read;
  read.set_name(kube::metadata_of(given, "name"));
  if (const Status status = read_additions(given, *read.mutable_adds()); !status) {
    log::warning("a RuntimeClass cannot be read in full",
                 {{"class", read.name()}, {"cause", status.error().message}});
  }
  const std::lock_guard lock(mutex_);
  runtime_classes_[kube::metadata_of(given, "uid")] = std::move(read);
  runtime_classes_changed_ = true;
}

void NodeReporter::runtime_class_removed(const std::string& uid) {
  const std::lock_guard lock(mutex_);
  runtime_classes_.erase(uid);
  runtime_classes_changed_ = true;
}

void NodeReporter::node_removed(const std::string& uid) {
  const std::lock_guard lock(mutex_);
  const auto name = names_by_uid_.extract(uid);
  const auto node = name ? nodes_.find(name.mapped()) : nodes_.end();
  if (node == nodes_.end() || node->second.uid != uid) return;
  nodes_.erase(node);
  changed_.insert(name.mapped());
}

void NodeReporter::foreign_pod_changed(kube::Value pod) {
  const std::string uid = kube::metadata_of(pod, "uid");
  const std::string_view phase = pod["status"]["phase"].text();
  ForeignPod now{.node = kube::text_of(pod["spec"]["nodeName"]),
                 .generation = kube::integer_of(pod["metadata"]["generation"])};
  if (now.node.empty() || phase == "Succeeded" || phase == "Failed")
    return foreign_pod_removed(uid);
  if (gpu_sharing_ == GpuSource::hami) now.hami_gpus = read_hami_pod(pod);
  const std::lock_guard lock(mutex_);
  if (const auto known = foreign_pods_.find(uid); known != foreign_pods_.end()) {
    if (known->second.generation == now.generation && known->second.hami_gpus == now.hami_gpus)
      return;
    count(known->second, -1);
  }
  const Result<ResourceList> request = read_foreign_request(pod["spec"]);
  if (!request) {
    log::warning("a pod's request cannot be read, and counts as none",
                 {{"pod", kube::metadata_of(pod, "name")}, {"cause", request.error().message}});
  }
  now.request = request.value_or(ResourceList());
  now.request.set(resource::pods, units_per_whole(resource::pods));
  if (!now.hami_gpus.empty()) now.request.set(resource::gpu, 0);
  count(foreign_pods_[uid] = std::move(now), 1);
}

void NodeReporter::foreign_pod_removed(const std::string& uid) {
  const std::lock_guard lock(mutex_);
  if (const auto pod = foreign_pods_.extract(uid)) count(pod.mapped(), -1);
}

void NodeReporter::count(const ForeignPod& pod, int sign) {
  ResourceTotals& use = foreign_use_[pod.node];
  add_to(use, pod.request, sign);
  if (use.empty()) foreign_use_.erase(pod.node);
  for (const std::string& uuid : pod.hami_gpus) {
    const std::pair device(pod.node, uuid);
    const int holders = foreign_hami_pods_[device] += sign;
    if (holders == 0) foreign_hami_pods_.erase(device);
  }
  if (nodes_.contains(pod.node)) changed_.insert(pod.node);
}

void NodeReporter::set_reachable(bool reachable) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(reachable_, reachable) == reachable) return;
  for (const auto& [name, node] : nodes_) changed_.insert(name);
}

v1::NodeChanges NodeReporter::take_changes() {
  const std::lock_guard lock(mutex_);
  v1::NodeChanges changes;
  if (std::exchange(runtime_classes_changed_, false)) {
    v1::RuntimeClasses& classes = *changes.mutable_runtime_classes();
    for (const auto& [uid, one] : runtime_classes_) *classes.add_classes() = one;
  }
  for (const std::string& name : std::exchange(changed_, {})) {
    const auto node = nodes_.find(name);
    if (node == nodes_.end()) {
      changes.add_removed(name);
    } else {
      report(name, node->second, changes);
    }
  }
  return changes;
}

void NodeReporter::report(const std::string& name, KnownNode& node, v1::NodeChanges& changes) {
  executorapi::NodeInfo& info = *changes.add_changed() = node.info;
  if (!reachable_) info.set_unschedulable(true);
  if (!node.problems.messages().empty()) (*changes.mutable_problems())[name] = node.problems;
  const NodeGpus gpus = find_gpus(name, node);
  // Each source counts in its own way.
  if (std::exchange(node.gpu_source, gpus.source) != gpus.source)
    node.devices.erase(std::string(resource::gpu));
  node.gpu_memory_mib = gpus.memory_mib;
  if (gpus.source != GpuSource::device_plugin) show_gpus(gpus, info);
  if (gpus.sharing != v1::GPU_SHARING_NONE) (*changes.mutable_gpu_sharing())[name] = gpus.sharing;
  remember_devices(node, info, os::now());

  ResourceList foreign;
  if (const auto use = foreign_use_.find(name); use != foreign_use_.end()) {
    for (const auto& [resource, total] : use->second) {
      foreign.set(resource, static_cast<Amount>(std::min<Wide>(total, Amount{1} << 60)));
    }
  }
  // A pod that asks a DRA node for nvidia.com/gpu is given a claim, which has been counted.
  const Amount by_request = gpus.source == GpuSource::dra ? 0 : foreign.get(resource::gpu);
  foreign.set(resource::gpu, by_request + gpus.foreign_use());
  if (foreign.empty()) return;
  spec::set_quantities(*(*info.mutable_non_armada_allocated_resources())[0].mutable_resources(),
                       foreign);
}

NodeGpus NodeReporter::gpus_of(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto node = nodes_.find(name);
  return node == nodes_.end() ? NodeGpus() : find_gpus(name, node->second);
}

bool NodeReporter::has_node(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return nodes_.contains(name);
}

bool NodeReporter::is_ready(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto node = nodes_.find(name);
  return node != nodes_.end() && node->second.is_ready;
}

std::string NodeReporter::hostname_of(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto node = nodes_.find(name);
  if (node == nodes_.end()) return name;
  const auto& labels = node->second.info.labels();
  const auto hostname = labels.find(spec::label::hostname);
  return hostname == labels.end() ? "" : hostname->second;
}

}  // namespace berth::executor
