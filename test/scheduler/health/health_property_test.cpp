#include "scheduler/health/farm.h"
#include "scheduler/support/dice.h"
#include "support/catch.h"

namespace berth::rig {
namespace {

TEST_CASE("Only a broken node is set aside, and soon, whatever else fails", "[property]") {
  for (const std::uint64_t seed : property::seeds(60)) {
    CAPTURE(seed);
    property::Dice dice(seed);
    const int size = dice.roll(3, 9);
    const int slots = dice.pick({1, 2, 4, 8});
    const bool has_broken = !dice.one_in(3);
    const std::string broken = has_broken ? fmt::format("n{}", dice.roll(1, size)) : "";
    const auto length = dice.pick<Duration>({1s, 30s, 20min});
    const auto doomed_length = dice.pick<Duration>({5ms, 2s, 5min});
    CAPTURE(size, slots, broken, length.count(), doomed_length.count());

    Farm farm(nodes(size, slots));
    farm.fate = [&](JobId job, const std::string& node) {
      if (node == broken) return Farm::failure(Duration(dice.roll(1, 50)));
      return *farm.jobs.at(job).job.traits.owner == "doomed"
                 ? Farm::failure(doomed_length * dice.roll(1, 4))
                 : Farm::success(length * dice.roll(1, 4));
    };
    Jobs doomed = farm.submit({.queue = "other", .owner = "doomed"}, dice.roll(0, 1) * 60);
    farm.play_out(doomed);
    const Jobs sound = farm.submit({}, 120);
    doomed = farm.submit({.queue = "other", .owner = "doomed"}, dice.roll(0, 60));
    farm.play_out(sound);
    farm.play_out(doomed);
    CHECK(farm.count(sound, JobState::succeeded) >= (has_broken ? 100 : 120));
    farm.ever_sick.erase(broken);
    CHECK(farm.ever_sick.empty());
  }
}

TEST_CASE("A pool never does without more than its fraction, and gets all back", "[property]") {
  for (const std::uint64_t seed : property::seeds(20)) {
    CAPTURE(seed);
    property::Dice dice(seed);
    const int size = dice.roll(2, 16);
    Farm farm(nodes(size, 2));
    const auto any_node = [&] { return fmt::format("n{}", dice.roll(1, size)); };
    for (int turn = 0; turn < 8; ++turn) {
      farm.break_nodes({any_node(), any_node()}, 1min * dice.roll(1, 9));
      NodeConditions conditions;
      if (dice.one_in(2)) conditions[any_node()].problems = {{"KernelDeadlock"}};
      farm.put_cluster({.name = "c", .nodes = nodes(size, 2)}, conditions);
      dice.one_in(4) ? farm.submit_gang({}, 2) : farm.submit({}, 40);
      if (dice.one_in(4)) farm.engine->forgive({"c", any_node()});
      dice.one_in(8) ? farm.restart() : farm.settle();
      farm.play(1min * dice.roll(1, 15));
    }
    CHECK(farm.most_restrained <= static_cast<std::size_t>(std::max(size / 4, 1)));

    farm.break_nodes({}, 1min);
    farm.put_cluster({.name = "c", .nodes = nodes(size, 2)});
    farm.play(25h);
    CHECK(farm.engine->sick_nodes().empty());
    CHECK(farm.count(farm.submit({}, 2 * size)) == 2 * size);
  }
}

TEST_CASE("Jobs that fail by chance seldom cost a node", "[property]") {
  std::size_t trials = 0;
  std::size_t with_a_sick_node = 0;
  for (const std::uint64_t seed : property::seeds(40)) {
    property::Dice dice(seed);
    Farm farm(nodes(dice.roll(4, 24), dice.pick({1, 4, 8})));
    const int percent = dice.pick({5, 20, 50, 80});
    farm.fate = [&](JobId, const std::string&) {
      return dice.roll(1, 100) <= percent ? Farm::failure(1s)
                                          : Farm::success(1s * dice.roll(1, 99));
    };
    farm.play_out(farm.submit({}, 300));
    ++trials;
    with_a_sick_node += farm.ever_sick.empty() ? 0 : 1;
  }
  CAPTURE(with_a_sick_node, trials);
  CHECK(with_a_sick_node <= 1 + trials / 20);
}

}  // namespace
}  // namespace berth::rig
