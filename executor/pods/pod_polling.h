#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "executor/pods/own_pods.h"

namespace berth::executor {

// For what no watch tells. Until stopped, visits each pod for which `first_due` gives a time: then,
// and ever more seldom after. It makes at most ten visits a second, however many pods there are.
void poll_pods(const OwnPods& pods,
               const std::function<std::optional<Time>(const PodState&)>& first_due,
               const std::function<void(const PodState&)>& visit, const std::stop_token& stop);

}  // namespace berth::executor
