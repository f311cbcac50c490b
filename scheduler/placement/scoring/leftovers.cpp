#include "scheduler/placement/scoring/leftovers.h"

#include <algorithm>
#include <cmath>

namespace berth::scheduler {
namespace {

constexpr std::size_t thousandths_in_gpu = one_gpu;
// The waste that divides a filling's weight by e. It is also the cost of sharing one more GPU, so
// of two choices that are about as good, the one that leaves a GPU whole wins.
constexpr double tolerated_waste = 20;
// For a leftover that none of the known parts fits.
constexpr double least_odds_of_use = 0.01;
constexpr int adjustments = 3;
constexpr Work work_per_size = 50;

}  // namespace

void Leftovers::follow(std::span<const Part> parts, WorkMeter& work) {
  const std::vector<Size> earlier = std::exchange(sizes_, {});
  wastes_.clear();
  if (parts.empty()) return;
  for (const Part& part : parts) {
    const auto thousandths = static_cast<std::size_t>(part.size);
    const auto known = std::ranges::find(earlier, thousandths, &Size::thousandths);
    sizes_.push_back(
        {thousandths, part.share, known == earlier.end() ? part.share : known->factor});
  }
  work.add(work_per_size * sizes_.size());
  for (int round = 0; round < adjustments; ++round) adjust_factors(weigh_fillings());
  const std::vector<double> fillings = weigh_fillings();
  // Factors that suited a very different mix can overflow. The next call starts afresh.
  if (!std::ranges::all_of(fillings, [](double weight) { return std::isfinite(weight); })) {
    return sizes_.clear();
  }
  for (std::size_t free = 0; free <= thousandths_in_gpu; ++free) {
    const double left_empty = std::exp(-static_cast<double>(free) / tolerated_waste);
    const double with_more = std::max(fillings[free] - left_empty, left_empty * least_odds_of_use);
    wastes_.push_back({.if_left = -tolerated_waste * std::log(fillings[free]),
                       .if_joined = -tolerated_waste * std::log(with_more)});
  }
}

double Leftovers::cost(Amount part, Amount free) const {
  const double for_sharing = free == one_gpu ? tolerated_waste : 0;
  if (wastes_.empty()) return for_sharing;
  return for_sharing + wastes_[static_cast<std::size_t>(free - part)].if_left -
         wastes_[static_cast<std::size_t>(free)].if_joined;
}

std::vector<double> Leftovers::weigh_fillings() const {
  std::vector<double> fillings(thousandths_in_gpu + 1);
  const double per_thousandth = std::exp(-1 / tolerated_waste);
  double left_empty = 1;
  for (std::size_t free = 0; free <= thousandths_in_gpu; ++free) {
    double weight = left_empty;
    for (const Size& size : sizes_) {
      if (size.thousandths > free) break;
      weight += size.factor * fillings[free - size.thousandths];
    }
    fillings[free] = weight;
    left_empty *= per_thousandth;
  }
  return fillings;
}

void Leftovers::adjust_factors(std::span<const double> fillings) {
  // The weight of all ways to come from a whole GPU to each amount that is free.
  std::vector<double> arrivals(thousandths_in_gpu + 1);
  arrivals.back() = 1;
  std::vector<double> uses(sizes_.size());
  for (std::size_t free = thousandths_in_gpu; free > 0; --free) {
    if (arrivals[free] == 0) continue;
    for (std::size_t index = 0; index < sizes_.size(); ++index) {
      const Size& size = sizes_[index];
      if (size.thousandths > free) break;
      const double weight = arrivals[free] * size.factor;
      arrivals[free - size.thousandths] += weight;
      uses[index] += weight * fillings[free - size.thousandths];
    }
  }
  for (std::size_t index = 0; index < sizes_.size(); ++index) {
    Size& size = sizes_[index];
    // A small part is in a filling many times, so its factor must move in small steps.
    const double step = static_cast<double>(size.thousandths) / thousandths_in_gpu;
    size.factor *= std::pow(size.share / uses[index], step);
  }
}

}  // namespace berth::scheduler
