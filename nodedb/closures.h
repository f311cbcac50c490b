#pragma once

#include <algorithm>
#include <compare>
#include <vector>

#include "model/time.h"

namespace berth::nodedb {

// A time in which a node is in maintenance.
struct Closure {
  Time from;
  Time until;

  auto operator<=>(const Closure&) const = default;
};

// Sorted. They may overlap.
using Closures = std::vector<Closure>;

[[nodiscard]] inline bool closes_between(const Closures& closures, Time from, Time until) {
  return std::ranges::any_of(
      closures, [&](const Closure& each) { return each.from < until && from < each.until; });
}

// The first time from `start` on at which the node stays open for that long, or `Time::max()`.
[[nodiscard]] inline Time find_opening(const Closures& closures, Time start, Duration length) {
  for (const Closure& closure : closures) {
    if (start == Time::max() || start + length <= closure.from) break;
    start = std::max(start, closure.until);
  }
  return start;
}

}  // namespace berth::nodedb
