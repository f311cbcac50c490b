#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "model/queue.h"
#include "model/run.h"
#include "model/scheduling_config.h"

// When and how a job is tried again.

namespace berth::jobdb {

// Doubles with each lease that has come back, up to the configured most.
[[nodiscard]] Duration back_off(const SchedulingConfig& config, std::uint32_t returns);

// The rule by which a failed run is tried again, or nothing if its job fails. The first rule that
// matches decides, in the order of `policies`; if none does, the first policy's default.
[[nodiscard]] std::optional<RetryRule> find_retry(std::span<const RetryPolicy* const> policies,
                                                  const Failure& failure,
                                                  std::uint32_t retries_so_far);

// Changed requirements make a new key.
[[nodiscard]] KeyPtr avoiding(const SchedulingKey& key, const NodeAddress& node);
[[nodiscard]] KeyPtr with_more_memory(const SchedulingKey& key, const RetryRule& rule);

}  // namespace berth::jobdb
