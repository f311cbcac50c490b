#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <fmt/format.h>

// Reading and passing on Kubernetes's messages.

namespace berth::executor {

[[nodiscard]] inline bool mentions(std::string_view text,
                                   std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) {
    return text.find(phrase) != std::string_view::npos;
  });
}

// Whether the text says that a Secret, a claim or the like does not exist, which holds for every
// node of the cluster.
[[nodiscard]] inline bool tells_of_missing_object(std::string_view text) {
  return mentions(text, {"\" not found"});
}

// "text: detail", or only the text.
[[nodiscard]] inline std::string with_detail(std::string_view text, std::string_view detail) {
  return fmt::format("{}{}{}", text, detail.empty() ? "" : ": ", detail);
}

}  // namespace berth::executor
