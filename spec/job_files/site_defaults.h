#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/node.h"
#include "spec/configuration/config.h"

namespace berth::spec {

// What a job that is not given as a pod takes from its site.
struct SiteDefaults {
  std::string image;
  // For each GPU. Zero gives none.
  Amount cpu = 0;
  Amount memory = 0;
  Amount shared_memory = 0;
  std::vector<std::string> pools;
  std::vector<std::string> queues;
};

// An amount that the configuration leaves open is one that every GPU node has twice over for each
// of its GPUs, so that no default keeps a job from a node. It leaves the queues to the caller.
[[nodiscard]] SiteDefaults site_defaults(
    const Config& config, std::span<const std::shared_ptr<const ExecutorShape>> clusters);

}  // namespace berth::spec
