#include "jobdb/retries.h"

#include <algorithm>
#include <cmath>

namespace berth::jobdb {
namespace {

bool applies_to(const RetryRule& rule, const Failure& failure) {
  return rule.category == failure.category &&
         (rule.subcategory.empty() || rule.subcategory == failure.subcategory);
}

}  // namespace

Duration back_off(const SchedulingConfig& config, std::uint32_t returns) {
  Duration pause = config.retry_backoff;
  for (; returns > 1 && pause > Duration(0) && pause < config.max_retry_backoff; --returns) {
    pause *= 2;
  }
  return std::min(pause, config.max_retry_backoff);
}

std::optional<RetryRule> find_retry(std::span<const RetryPolicy* const> policies,
                                    const Failure& failure, std::uint32_t retries_so_far) {
  const auto within_limit = [&](const RetryPolicy& policy, const RetryRule& rule) {
    return rule.retry && retries_so_far < policy.retry_limit ? std::optional(rule) : std::nullopt;
  };
  for (const RetryPolicy* policy : policies) {
    for (const RetryRule& rule : policy->rules) {
      if (applies_to(rule, failure)) return within_limit(*policy, rule);
    }
  }
  if (policies.empty()) return std::nullopt;
  return within_limit(*policies.front(), {.retry = policies.front()->retry_by_default});
}

KeyPtr avoiding(const SchedulingKey& key, const NodeAddress& node) {
  auto changed = std::make_shared<SchedulingKey>(key);
  changed->avoided_nodes.push_back(node);
  normalize(*changed);
  return changed;
}

KeyPtr with_more_memory(const SchedulingKey& key, const RetryRule& rule) {
  constexpr double most_bytes = 0x1p60;
  const Amount before = key.request.get(resource::memory);
  const double wanted =
      rule.memory_factor > 0
          ? std::ceil(static_cast<double>(before) * rule.memory_factor)
          : static_cast<double>(before) + static_cast<double>(rule.memory_increase);
  const Amount after = std::max(before, static_cast<Amount>(std::min(wanted, most_bytes)));
  auto changed = std::make_shared<SchedulingKey>(key);
  changed->request.set(resource::memory, after);
  changed->added_memory += after - before;
  return changed;
}

}  // namespace berth::jobdb
