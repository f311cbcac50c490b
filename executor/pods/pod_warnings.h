#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "executor/pods/pod_state.h"
#include "kube/client.h"

namespace berth::executor {

struct PodWarning {
  std::string reason;
  std::string message;
};

// A pod's events of type Warning, oldest first and without repeats.
[[nodiscard]] Result<std::vector<PodWarning>> read_warnings(const kube::Client& client,
                                                            const PodState& pod,
                                                            const std::stop_token& stop);

}  // namespace berth::executor
