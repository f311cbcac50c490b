#include "spec/job_files/site_defaults.h"

#include <algorithm>
#include <set>

namespace berth::spec {

SiteDefaults site_defaults(const Config& config,
                           std::span<const std::shared_ptr<const ExecutorShape>> clusters) {
  Amount cpu = 4000;
  Amount memory = Amount{32} << 30;
  bool has_gpus = false;
  std::set<std::string> pools;
  for (const auto& cluster : clusters) {
    for (const NodeShape& node : cluster->nodes) {
      pools.insert(node.pool);
      const Amount gpus = node.allocatable.get(resource::gpu) / units_per_whole(resource::gpu);
      if (gpus == 0) continue;
      has_gpus = true;
      cpu = std::min(cpu, node.allocatable.get(resource::cpu) / gpus / 2);
      memory = std::min(memory, node.allocatable.get(resource::memory) / gpus / 2 >> 20 << 20);
    }
  }
  const SubmissionConfig& rules = config.submission;
  SiteDefaults site{.image = rules.default_image,
                    .cpu = rules.cpu_per_gpu.value_or(has_gpus ? cpu : 0),
                    .memory = rules.memory_per_gpu.value_or(has_gpus ? memory : 0),
                    .pools = {pools.begin(), pools.end()}};
  site.shared_memory = rules.shared_memory_per_gpu.value_or(site.memory / 2);
  return site;
}

}  // namespace berth::spec
