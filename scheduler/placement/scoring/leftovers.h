#pragma once

#include <span>
#include <vector>

#include "scheduler/state/pool.h"
#include "scheduler/state/work_meter.h"

namespace berth::scheduler {

// How well the parts that jobs ask for could fill what is left of a GPU.
//
// It solves a cutting-stock problem softly. Every way of filling a GPU gets a weight, which falls
// steeply with its waste and is multiplied by a factor for each part in it. The factors are
// adjusted, by iterative scaling, until all ways together use each size as often as jobs ask for
// it. So a rare size that could fill many gaps is kept for those that nothing else can fill.
class Leftovers {
 public:
  struct Part {
    Amount size = 0;
    // Of all parts.
    double share = 0;
  };

  // Moves towards the solution for these, which rise in size, from the one that it had.
  void follow(std::span<const Part> parts, WorkMeter& work);

  // In thousandths of a GPU, for putting `part` on a GPU that has so much `free`. Only the
  // differences between the costs of one part have a meaning.
  [[nodiscard]] double cost(Amount part, Amount free) const;

 private:
  struct Size {
    std::size_t thousandths = 0;
    double share = 0;
    double factor = 0;
  };

  // A soft minimum over the ways to fill an amount: all of them, and those that add some part.
  struct Waste {
    double if_left = 0;
    double if_joined = 0;
  };

  // For each amount that is free, the weight of all ways to fill it.
  [[nodiscard]] std::vector<double> weigh_fillings() const;
  void adjust_factors(std::span<const double> fillings);

  std::vector<Size> sizes_;
  // By the amount that is free. Empty while no job has asked for a part.
  std::vector<Waste> wastes_;
};

}  // namespace berth::scheduler
