#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/time.h"

namespace berth {

// A Kubernetes condition that is not as it is on a sound node.
struct NodeProblem {
  std::string type;
  std::string message;

  bool operator==(const NodeProblem&) const = default;
};

// The types of condition that set a node aside unless the configuration lists others.
[[nodiscard]] std::vector<std::string> usual_bad_conditions();

struct NodeHealthConfig {
  // So many in a row make a node sick, if their like do well elsewhere. Zero ignores failures.
  std::uint32_t failures = 5;
  std::vector<std::string> conditions = usual_bad_conditions();
  double max_fraction = 0.25;
  Duration pause = std::chrono::minutes(10);
  Duration max_pause = std::chrono::hours(24);
  std::uint32_t trial_jobs = 1;
};

// What is wrong with a node, and what is done about it.
struct Sickness {
  enum class Treatment : std::uint8_t {
    set_aside,
    on_trial,
    // Too much of its pool is set aside already.
    left_in_use,
  };

  Treatment treatment = Treatment::set_aside;
  // The type of its bad condition. Empty if it is sick for failing jobs.
  std::string condition;
  std::string reason;
  // When its pause ends.
  std::optional<Time> trial_at;
};

}  // namespace berth
