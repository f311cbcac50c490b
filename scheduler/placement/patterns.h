#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>

#include "scheduler/placement/members.h"
#include "scheduler/state/work_meter.h"

// The ways to fill one node with members of a few kinds.

namespace berth::scheduler {

// So many members of each kind.
using Pattern = std::array<std::uint32_t, most_families>;
using Prices = std::array<double, most_families>;

// Nodes that are the same to a gang.
struct NodeType {
  Amounts room;
  // A bit for each kind that they suit.
  std::uint32_t suits = 0;
  // The room of one of them. Null if amounts alone say what fits.
  const Room* example = nullptr;
};

[[nodiscard]] inline double value_of(const Pattern& pattern, const Prices& prices) {
  double value = 0;
  for (std::size_t kind = 0; kind < most_families; ++kind) value += pattern[kind] * prices[kind];
  return value;
}

// All its searches share one allowance. Once that is spent their answers mean nothing.
class PatternSearch {
 public:
  PatternSearch(std::span<const Kind> kinds, Work allowance, WorkMeter& work)
      : kinds_(kinds), work_(work), limit_(work.total() + allowance) {}

  [[nodiscard]] bool is_spent() const { return work_.total() > limit_; }

  // The pattern of the greatest value, with no more of any kind than `most`.
  [[nodiscard]] Pattern find_best(const NodeType& type, const Pattern& most, const Prices& prices);

  // Shows each pattern to which no member of `most` could be added, until `stop_at` is true.
  bool any_full(const NodeType& type, const Pattern& most,
                const std::function<bool(const Pattern&)>& stop_at);

 private:
  class Knapsack;

  // By amounts alone, so it may be too many.
  [[nodiscard]] std::uint32_t fitting(const NodeType& type, const Amounts& room, std::size_t kind,
                                      std::uint32_t most) const;
  // How many more of the kind fit beside `placed`, which leaves `room`.
  [[nodiscard]] std::uint32_t fitting_beside(const NodeType& type, const Amounts& room,
                                             const Pattern& placed, std::size_t kind,
                                             std::uint32_t most) const;

  std::span<const Kind> kinds_;
  WorkMeter& work_;
  Work limit_;
};

}  // namespace berth::scheduler
