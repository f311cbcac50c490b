#pragma once

#include <optional>
#include <string>
#include <vector>

#include "berth/v1/queues.pb.h"
#include "cli/framework/command.h"

namespace berth::cli {

// What the flags of `queue create` and `queue update` change. The rest of a queue stays as it is.
struct QueueSettings {
  std::optional<double> priority_factor;
  std::vector<std::string> limits;
  std::vector<std::string> guarantees;
  std::vector<std::string> user_limits;
  std::string pool;
  std::vector<std::string> budgets;
  std::optional<std::string> parent;
  std::optional<bool> share_by_user;
  std::vector<std::string> owners;
  std::vector<std::string> group_owners;
  std::vector<std::string> labels;
  // Lists with commas between. An empty one clears the setting.
  std::optional<std::string> retry_policies;
  std::optional<std::string> allowed_namespaces;
  std::optional<std::string> allowed_classes;
  std::optional<std::string> default_namespace;

  bool operator==(const QueueSettings&) const = default;
};

void add_queue_settings(Command& command, QueueSettings& settings);

// An error names the flag.
[[nodiscard]] Status apply_settings(const QueueSettings& settings, v1::QueueDefinition& queue);

}  // namespace berth::cli
