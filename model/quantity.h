#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "model/error.h"

namespace berth {

// Holds totals: a pool's memory passes 64 bits once it is scaled for a share.
__extension__ using Wide = __int128;

// A Kubernetes quantity, exact to the billionth as Kubernetes keeps it.
struct Quantity {
  Wide nanos = 0;

  // Parsed quantities stay below 10^30 billionths, so no pod's sum can overflow.
  Quantity& operator+=(Quantity other) {
    nanos += other.nanos;
    return *this;
  }
  friend Quantity operator+(Quantity a, Quantity b) { return a += b; }
  auto operator<=>(const Quantity&) const = default;
};

constexpr Wide nanos_per_unit = 1'000'000'000;

// Follows Kubernetes's parser: rounds away from zero, and caps binary suffixes at 2^63-1.
// Refuses 10^21 and more.
[[nodiscard]] Result<Quantity> parse_quantity(std::string_view text);

// A plain decimal such as 0.25 or 1073741824, which parses back to the same value.
[[nodiscard]] std::string to_decimal(Quantity quantity);

}  // namespace berth
