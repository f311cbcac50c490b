#include "scheduler/state/accounts/job_classes.h"

#include <algorithm>

namespace berth::scheduler {

JobClasses::JobClasses(const SchedulingConfig& config) : config_(config) {
  for (const auto& [name, rules] : config.priority_classes) {
    classes_.push_back({static_cast<std::uint32_t>(classes_.size()), name, rules});
  }
}

const JobClass& JobClasses::find(const std::string& name) {
  const std::string& wanted = name.empty() ? config_.default_priority_class : name;
  const auto known = std::ranges::find(classes_, wanted, &JobClass::name);
  if (known != classes_.end()) return *known;
  const auto fallback = config_.priority_classes.find(config_.default_priority_class);
  const int priority = fallback == config_.priority_classes.end() ? 0 : fallback->second.priority;
  return classes_.emplace_back(
      JobClass{static_cast<std::uint32_t>(classes_.size()), wanted, {.priority = priority}});
}

std::vector<Toleration> tolerations_for(const SchedulingConfig& config, const AwayNodeType& type) {
  std::vector<Toleration> tolerations;
  const auto taints = config.well_known_node_types.find(type.well_known_node_type);
  if (taints == config.well_known_node_types.end()) return tolerations;
  for (const Taint& taint : taints->second) {
    const bool any_value = taint.value == "*";
    tolerations.push_back({taint.key, any_value ? "" : taint.value, any_value, taint.effect});
  }
  return tolerations;
}

}  // namespace berth::scheduler
