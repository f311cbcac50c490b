#include "scheduler/placement/fractional_cover.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

namespace berth::scheduler {
namespace {

constexpr double tolerance = 1e-11;

// The simplex method on the dual, which maximises the sum of the prices and starts from zero.
// Variables are numbered: first the prices, then one slack for each column.
class Tableau {
 public:
  explicit Tableau(std::span<const std::vector<double>> columns)
      : width_(columns.front().size()), rows_(columns.begin(), columns.end()), outside_(width_) {
    for (std::vector<double>& row : rows_) {
      row.push_back(1);
      inside_.push_back(width_ + inside_.size());
    }
    rows_.emplace_back(width_, -1).push_back(0);
    std::iota(outside_.begin(), outside_.end(), 0);
  }

  // Returns false at the optimum. The lowest-numbered variables go first, which rules out cycles.
  bool improve() {
    std::optional<std::size_t> column;
    for (std::size_t each = 0; each < width_; ++each) {
      if (rows_.back()[each] >= -tolerance) continue;
      if (!column || outside_[each] < outside_[*column]) column = each;
    }
    if (!column) return false;
    const auto bound = [&](std::size_t row) {
      return std::pair(rows_[row][width_] / rows_[row][*column], inside_[row]);
    };
    std::optional<std::size_t> row;
    for (std::size_t each = 0; each < inside_.size(); ++each) {
      if (rows_[each][*column] > tolerance && (!row || bound(each) < bound(*row))) row = each;
    }
    if (row) pivot(*row, *column);
    return row.has_value();
  }

  [[nodiscard]] FractionalCover solution() const {
    FractionalCover found{std::vector<double>(inside_.size()), rows_.back()[width_],
                          std::vector<double>(width_)};
    for (std::size_t row = 0; row < inside_.size(); ++row) {
      if (inside_[row] < width_) found.prices[inside_[row]] = std::max(0.0, rows_[row][width_]);
    }
    for (std::size_t column = 0; column < width_; ++column) {
      if (outside_[column] < width_) continue;
      found.weights[outside_[column] - width_] = std::max(0.0, rows_.back()[column]);
    }
    return found;
  }

 private:
  void pivot(std::size_t row, std::size_t column) {
    std::vector<double>& leaving = rows_[row];
    const double divisor = std::exchange(leaving[column], 1);
    for (double& value : leaving) value /= divisor;
    for (std::vector<double>& other : rows_) {
      if (&other == &leaving) continue;
      const double factor = std::exchange(other[column], 0);
      for (std::size_t each = 0; each <= width_; ++each) other[each] -= factor * leaving[each];
    }
    std::swap(inside_[row], outside_[column]);
  }

  std::size_t width_;
  // One for each column, and then the objective. Each ends in its constant.
  std::vector<std::vector<double>> rows_;
  std::vector<std::size_t> inside_;
  std::vector<std::size_t> outside_;
};

}  // namespace

FractionalCover cover(std::span<const std::vector<double>> columns) {
  // Rounding could defeat the rule against cycles. Callers check whatever they conclude.
  constexpr int most_pivots = 500;
  Tableau tableau(columns);
  for (int pivots = 0; pivots < most_pivots && tableau.improve(); ++pivots) {
  }
  return tableau.solution();
}

}  // namespace berth::scheduler
