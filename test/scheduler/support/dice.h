#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>
#include <vector>

#include "model/job.h"
#include "model/node.h"
#include "support/seeds.h"

// Random clusters and jobs, drawn from few enough values that they often meet.

namespace berth::property {

// Gives the same numbers with every standard library, which its distributions do not.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  // Both ends are included.
  int roll(int least, int most) {
    return least + static_cast<int>(random_() % static_cast<std::uint64_t>(most - least + 1));
  }
  bool one_in(int chances) { return roll(1, chances) == 1; }
  template <typename T>
  T pick(std::initializer_list<T> values) {
    return pick_from(std::vector<T>(values));
  }
  template <typename T>
  T pick_from(const std::vector<T>& values) {
    return values.at(random_() % values.size());
  }

 private:
  std::mt19937_64 random_;
};

using test::seeds;

// How much there is that keeps a job off a node, apart from room.
enum class Variety : std::uint8_t { one_plain_pool, some_constraints, many_constraints };

[[nodiscard]] NodeShape random_node(Dice& dice, Variety variety, std::string name);
[[nodiscard]] ExecutorShape random_executor(Dice& dice, Variety variety, std::string name);
[[nodiscard]] NodeConditions random_conditions(Dice& dice, const ExecutorShape& executor);
[[nodiscard]] KeyPtr random_key(Dice& dice, Variety variety, std::string priority_class);

// One line each, for the report of a failure.
[[nodiscard]] std::string show(const SchedulingKey& key);
[[nodiscard]] std::string show(const ExecutorRecord& executor);

}  // namespace berth::property
