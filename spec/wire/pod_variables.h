#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "spec/wire/pod_request.h"

namespace berth::spec {

using Variables = std::vector<std::pair<std::string, std::string>>;

// Gives every container those that it does not set itself. They go first, so that its own can
// refer to them as $(NAME).
void add_variables(core::PodSpec& pod, const Variables& variables);

// Keeps Kubernetes from expanding $(NAME) and $$. Text with neither stays as it is.
[[nodiscard]] std::string without_expansion(std::string_view text);

}  // namespace berth::spec
