#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "model/time.h"

namespace berth::nodedb {

// A time in which a node is in maintenance.
struct Closure {
  Time from;
  Time until;

  auto operator<=>(const Closure&) const = default;
};

// A sorted list, which all the nodes that have it share. Its closures may overlap.
class Closures {
 public:
  Closures() = default;
  Closures(std::uint64_t id, std::vector<Closure> list)
      : id_(id), list_(std::make_shared<const std::vector<Closure>>(std::move(list))) {}

  // The same for equal lists, and zero for the empty one.
  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] bool is_shared() const { return list_.use_count() > 1; }
  [[nodiscard]] std::span<const Closure> list() const {
    return list_ ? *list_ : std::span<const Closure>();
  }

  [[nodiscard]] bool any_between(Time from, Time until) const {
    const auto first = std::ranges::find_if(list(), [&](auto& each) { return from < each.until; });
    return first != list().end() && first->from < until;
  }
  // The first time from `start` on at which the node stays open for that long, or `Time::max()`.
  [[nodiscard]] Time find_opening(Time start, Duration length) const {
    for (const Closure& closure : list()) {
      if (start == Time::max() || start + length <= closure.from) break;
      start = std::max(start, closure.until);
    }
    return start;
  }

 private:
  std::uint64_t id_ = 0;
  std::shared_ptr<const std::vector<Closure>> list_;
};

}  // namespace berth::nodedb
