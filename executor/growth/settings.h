#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "berth/v1/executors.pb.h"
#include "model/error.h"
#include "model/node.h"

namespace berth::executor {

// The file of --node-templates. docs/autoscaling.md gives each key.
struct GrowthSettings {
  // Where placeholders and ProvisioningRequests are made.
  std::string name_space = "default";
  std::string priority_class = "berth-placeholder";
  std::string image = "registry.k8s.io/pause:3.10";
  // Empty makes no ProvisioningRequests.
  std::string provisioning_class = "best-effort-atomic-scale-up.autoscaling.x-k8s.io";
  // Without a pool, one's nodes are in the executor's.
  std::vector<NodeTemplate> templates;

  [[nodiscard]] static Result<GrowthSettings> read(const std::filesystem::path& path);
};

[[nodiscard]] v1::NodeTemplate to_message(const NodeTemplate& kind);
[[nodiscard]] std::string_view spelling_of(TaintEffect effect);

}  // namespace berth::executor
