#include "executor/gpus/node_gpus.h"

#include <algorithm>

#include "spec/wire/node_file.h"

namespace berth::executor {

void NodeGpus::add(Gpu gpu) {
  if (gpu.memory_mib > 0 && (memory_mib == 0 || gpu.memory_mib < memory_mib)) {
    memory_mib = gpu.memory_mib;
  }
  devices.push_back(std::move(gpu));
}

Amount NodeGpus::foreign_use() const {
  return one_gpu * std::ranges::count_if(
                       devices, [](const Gpu& gpu) { return gpu.is_healthy && gpu.is_foreign; });
}

void show_gpus(const NodeGpus& gpus, executorapi::NodeInfo& node) {
  const std::string name(resource::gpu);
  const Amount healthy = one_gpu * std::ranges::count_if(gpus.devices, &Gpu::is_healthy);
  (*node.mutable_total_resources())[name].set_string(format_amount(name, healthy));
  (*node.mutable_allocatable_resources())[name].set_string(format_amount(name, healthy));
  for (auto& [priority, taken] : *node.mutable_non_armada_allocated_resources()) {
    taken.mutable_resources()->erase(name);
  }
  spec::count_as_installed(node, name, one_gpu * std::ssize(gpus.devices));
  if (gpus.adds_memory_label) {
    (*node.mutable_labels())[std::string(gpu_memory_label)] = std::to_string(gpus.memory_mib);
  }
}

void waive_memory_label(spec::core::PodSpec& pod) {
  pod.mutable_nodeselector()->erase(std::string(gpu_memory_label));
  if (!pod.affinity().nodeaffinity().has_requiredduringschedulingignoredduringexecution()) return;
  auto& required = *pod.mutable_affinity()
                        ->mutable_nodeaffinity()
                        ->mutable_requiredduringschedulingignoredduringexecution();
  for (auto& term : *required.mutable_nodeselectorterms()) {
    for (auto& expression : *term.mutable_matchexpressions()) {
      if (expression.key() != gpu_memory_label) continue;
      // A term that is left empty would match no node.
      expression.set_operator_("DoesNotExist");
      expression.clear_values();
    }
  }
}

}  // namespace berth::executor
