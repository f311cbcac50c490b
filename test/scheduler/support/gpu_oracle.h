#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/node.h"
#include "model/run.h"

// The rules for GPUs, topology and spreading, written anew and by brute force. Nothing here may
// call the code that it checks.

namespace berth::property {

struct Machine {
  struct Gpu {
    Amount used = 0;
    std::string pod_namespace;
  };

  const NodeShape* shape = nullptr;
  Amount free_cpus = 0;
  std::vector<Gpu> gpus;

  explicit Machine(const NodeShape& node);
  // What the run breaks by being here, or nothing.
  [[nodiscard]] std::string add(const Run& run);
};

// What members break by being on these nodes, or nothing. There may be fewer nodes than members.
[[nodiscard]] std::string find_breach(std::span<const std::string> levels,
                                      std::span<const KeyPtr> members,
                                      std::span<const NodeShape* const> nodes);

// The fewest domains of the coarsest level that all members fit in. Zero if they do not fit.
[[nodiscard]] std::size_t fewest_domains(std::span<const std::string> levels,
                                         std::span<const KeyPtr> members,
                                         std::vector<Machine> machines);

}  // namespace berth::property
