#pragma once

#include <cstddef>
#include <string_view>

namespace berth {

constexpr std::size_t most_topology_levels = 8;
// Different selectors that the members of one gang may avoid.
constexpr std::size_t most_spreading_terms = 32;

// What a level is called in sentences: "block" for example.org/block.
[[nodiscard]] inline std::string_view level_noun(std::string_view label) {
  if (label == "kubernetes.io/hostname") return "node";
  return label.substr(label.rfind('/') + 1);
}

}  // namespace berth
