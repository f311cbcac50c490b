#pragma once

#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

namespace berth::test {

// From 1 on, unless BERTH_SEEDS names one seed or a range such as 1-5000.
[[nodiscard]] inline std::vector<std::uint64_t> seeds(std::uint64_t count) {
  std::uint64_t first = 1;
  if (const char* range = std::getenv("BERTH_SEEDS")) {
    const std::string text = range;
    first = std::stoull(text);
    count = std::stoull(text.substr(text.find('-') + 1)) - first + 1;
  }
  std::vector<std::uint64_t> all(count);
  std::iota(all.begin(), all.end(), first);
  return all;
}

}  // namespace berth::test
