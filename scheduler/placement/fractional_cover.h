#pragma once

#include <span>
#include <vector>

namespace berth::scheduler {

// The cheapest way to cover a demand of 1 in every dimension with parts of some columns, each of
// which costs 1 whole.
struct FractionalCover {
  // How much is taken of each column, and their sum.
  std::vector<double> weights;
  double cost = 0;
  // What a unit of each dimension is worth. No column is worth more than 1.
  std::vector<double> prices;
};

// The columns have one length and no negative entry, and each dimension is positive in some.
// Debian's solvers for linear programs are either under the GPL or many megabytes, for a problem
// of at most twelve rows.
[[nodiscard]] FractionalCover cover(std::span<const std::vector<double>> columns);

}  // namespace berth::scheduler
