#include "scheduler/support/gpu_oracle.h"

#include <algorithm>
#include <optional>
#include <set>

namespace berth::property {
namespace {

std::string label_of(const NodeShape& node, const std::string& label) {
  return node.labels.contains(label) ? node.labels.at(label) : "";
}

// Nothing if the node lacks the level.
std::optional<std::string> path_to(std::span<const std::string> levels, const std::string& level,
                                   const NodeShape& node) {
  if (label_of(node, level).empty()) return std::nullopt;
  std::string path;
  for (const std::string& each : levels) {
    path += label_of(node, each) + "/";
    if (each == level) break;
  }
  return path;
}

// Nothing if the node's GPUs cannot give it.
std::optional<Amount> gpus_on(const NodeShape& node, const SchedulingKey& key) {
  const Amount asked = key.request.get("nvidia.com/gpu");
  if (key.gpu_memory == 0 && asked % 1000 == 0) return asked;
  if (node.gpu_sharing == GpuSharing::none) return std::nullopt;
  if (key.gpu_memory == 0) return asked;
  const Amount memory = std::stoll("0" + label_of(node, "nvidia.com/gpu.memory")) << 20;
  if (key.gpu_memory > memory) return std::nullopt;
  return (key.gpu_memory * 1000 + memory - 1) / memory;
}

bool has_part_for(const Machine& machine, const Machine::Gpu& gpu, const SchedulingKey& key,
                  Amount part) {
  return gpu.used + part <= 1000 &&
         (gpu.used == 0 || machine.shape->gpu_sharing == GpuSharing::any ||
          gpu.pod_namespace == key.pod_namespace);
}

// Every way in which the pod could be added.
std::vector<Machine> ways_to_add(Machine machine, const SchedulingKey& key) {
  const std::optional<Amount> gpus = gpus_on(*machine.shape, key);
  machine.free_cpus -= key.request.get("cpu");
  if (!gpus || machine.free_cpus < 0) return {};
  if (*gpus % 1000 == 0) {
    Amount missing = *gpus;
    for (Machine::Gpu& gpu : machine.gpus) {
      if (missing > 0 && gpu.used == 0) missing -= gpu.used = 1000;
    }
    return missing == 0 ? std::vector{machine} : std::vector<Machine>();
  }
  std::vector<Machine> ways;
  std::set<Amount> tried;
  for (std::size_t index = 0; index < machine.gpus.size(); ++index) {
    const Machine::Gpu& gpu = machine.gpus[index];
    if (!has_part_for(machine, gpu, key, *gpus) || !tried.insert(gpu.used).second) continue;
    ways.emplace_back(machine).gpus[index] = {gpu.used + *gpus, key.pod_namespace};
  }
  return ways;
}

bool shuns(const SchedulingKey& one, const SchedulingKey& other) {
  return std::ranges::find_first_of(one.spreading.avoids, other.spreading.matches) !=
         one.spreading.avoids.end();
}

// NOLINTNEXTLINE(misc-no-recursion)
void try_all(std::span<const std::string> levels, std::span<const KeyPtr> members,
             std::vector<Machine>& machines, std::vector<const NodeShape*>& chosen,
             std::size_t& fewest) {
  std::set<std::string> domains;
  for (const NodeShape* node : chosen) domains.insert(label_of(*node, levels.front()));
  if ((fewest != 0 && domains.size() >= fewest) || !find_breach(levels, members, chosen).empty())
    return;
  if (chosen.size() == members.size()) {
    fewest = domains.size();
    return;
  }
  for (Machine& machine : machines) {
    for (Machine& way : ways_to_add(machine, *members[chosen.size()])) {
      std::swap(machine, way);
      chosen.push_back(machine.shape);
      try_all(levels, members, machines, chosen, fewest);
      chosen.pop_back();
      std::swap(machine, way);
    }
  }
}

}  // namespace

Machine::Machine(const NodeShape& node)
    : shape(&node),
      free_cpus(node.allocatable.get("cpu")),
      gpus(node.allocatable.get("nvidia.com/gpu") / 1000) {}

std::string Machine::add(const Run& run) {
  const SchedulingKey& key = *run.key;
  const Amount asked = key.request.get("nvidia.com/gpu");
  free_cpus -= key.request.get("cpu");
  if (gpus_on(*shape, key) != asked) return "a run has another part than its node gives";
  if (std::ssize(run.placement->gpus) != (asked + 999) / 1000) return "a run lacks its devices";
  for (const std::uint16_t index : run.placement->gpus) {
    const Amount part = std::min<Amount>(asked, 1000);
    if (index >= gpus.size() || !has_part_for(*this, gpus[index], key, part)) {
      return "a device is overcommitted";
    }
    gpus[index] = {gpus[index].used + part, key.pod_namespace};
  }
  return "";
}

std::string find_breach(std::span<const std::string> levels, std::span<const KeyPtr> members,
                        std::span<const NodeShape* const> nodes) {
  const TopologyRequest& asked = members.front()->topology;
  for (std::size_t rank = 0; rank < nodes.size(); ++rank) {
    const auto is_with = [&](std::size_t other, const std::string& level) {
      const auto path = path_to(levels, level, *nodes[rank]);
      return path && path == path_to(levels, level, *nodes[other]);
    };
    if (!asked.required.empty() && !is_with(0, asked.required)) return "a required level is broken";
    if (asked.segment_size > 0 && !is_with(rank - rank % asked.segment_size, asked.segment_level)) {
      return "a segment is split";
    }
    for (std::size_t other = 0; other < rank; ++other) {
      if (nodes[other] == nodes[rank] &&
          (shuns(*members[rank], *members[other]) || shuns(*members[other], *members[rank]))) {
        return "members that avoid each other share a node";
      }
    }
  }
  return "";
}

std::size_t fewest_domains(std::span<const std::string> levels, std::span<const KeyPtr> members,
                           std::vector<Machine> machines) {
  std::vector<const NodeShape*> chosen;
  std::size_t fewest = 0;
  try_all(levels, members, machines, chosen, fewest);
  return fewest;
}

}  // namespace berth::property
