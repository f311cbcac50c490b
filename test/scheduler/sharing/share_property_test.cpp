#include <algorithm>
#include <cmath>

#include "scheduler/support/dice.h"
#include "scheduler/support/oracle.h"
#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::property {
namespace {

using namespace std::chrono_literals;
using rig::Jobs;
using rig::Rig;

// The running jobs of each queue, in the order of `names`.
std::vector<int> share_out(std::uint64_t seed, const std::vector<std::string>& names) {
  Dice dice(seed);
  const int cpus = dice.roll(1, 3);
  std::vector<NodeShape> shapes;
  double slots = 0;
  for (int left = dice.roll(1, 6); left > 0; --left) {
    const int size = dice.roll(3, 16);
    shapes.push_back(rig::node(std::to_string(left), size));
    slots += static_cast<int>(size / cpus);
  }
  Rig rig(shapes);
  std::vector<double> weights;
  std::vector<double> demands;
  std::vector<Jobs> jobs;
  for (const std::string& name : names) {
    const double factor = dice.pick({1, 1, 2, 3, 10});
    const int demand = dice.pick({1, 3, 10, 40, 100});
    weights.push_back(1 / factor);
    demands.push_back(demand);
    rig.put_queue({.name = name, .priority_factor = factor});
    jobs.push_back(rig.submit(
        {.cpus = cpus, .queue = name, .priority_class = rig::preemptible, .requeue = true},
        demand));
    rig.wait(1s);
  }
  const std::vector<double> entitlements = fill_by_weight(slots, weights, demands);
  std::vector<int> counts;
  for (std::size_t index = 0; index < names.size(); ++index) {
    counts.push_back(rig.count(jobs[index]));
    INFO("queue " << index << " runs " << counts.back() << " and is entitled to "
                  << entitlements[index]);
    REQUIRE(std::abs(counts.back() - entitlements[index]) < 1 - 1e-6);
  }
  return counts;
}

TEST_CASE("Identical preemptible jobs end within one of each entitlement, whatever the names",
          "[property]") {
  for (const std::uint64_t seed : seeds(150)) {
    INFO("seed " << seed);
    std::vector<std::string> names{"a", "b", "c", "d", "e"};
    names.resize(2 + seed % 4);
    const std::vector<int> counts = share_out(seed, names);
    std::ranges::reverse(names);
    REQUIRE(share_out(seed, names) == counts);
  }
}

}  // namespace
}  // namespace berth::property
