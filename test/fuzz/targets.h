#pragma once

#include <span>
#include <string_view>

namespace berth::fuzz {

// Takes any bytes, and stops the program if a parser breaks one of its promises on them.
struct Target {
  // Also that of its folder in corpus/.
  std::string_view name;
  // Returns whether the parser took the input.
  bool (*run)(std::string_view input);
};

[[nodiscard]] std::span<const Target> targets();

}  // namespace berth::fuzz
