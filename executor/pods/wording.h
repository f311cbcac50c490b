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

// "text: detail", or only the text.
[[nodiscard]] inline std::string with_detail(std::string_view text, std::string_view detail) {
  return fmt::format("{}{}{}", text, detail.empty() ? "" : ": ", detail);
}

}  // namespace berth::executor
