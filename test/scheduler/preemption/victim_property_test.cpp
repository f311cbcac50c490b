#include "scheduler/support/dice.h"
#include "scheduler/support/oracle.h"
#include "scheduler/support/rig.h"
#include "support/catch.h"

namespace berth::property {
namespace {

using rig::Rig;

TEST_CASE("Every victim of an urgent job was needed", "[property]") {
  int victims_seen = 0;
  for (const std::uint64_t seed : seeds(200)) {
    INFO("seed " << seed);
    Dice dice(seed);
    Rig rig;
    rig.put_cluster(random_executor(dice, Variety::one_plain_pool, "e1"));
    for (int left = 25; left > 0; --left) {
      const char* job_class = dice.one_in(6) ? "armada-default" : rig::preemptible;
      const JobId job =
          rig.submit_all({{"q", {random_key(dice, Variety::one_plain_pool, job_class)}}}).front();
      if (rig.state(job) == JobState::queued) rig.cancel(job);
    }
    rig.stops_at_once = false;
    const auto size = static_cast<std::uint32_t>(dice.roll(1, 3));
    const auto gang = size > 1 ? std::make_shared<const GangSpec>(GangSpec{"g", size}) : nullptr;
    const std::vector keys(size, random_key(dice, Variety::one_plain_pool, rig::urgent));
    rig.submit_all(std::vector(size, std::pair<std::string, JobTraits>("q", {keys[0], gang})));
    const auto fits_without = [&](const std::set<RunId>& gone) {
      std::vector<Slot> slots = empty_slots(*rig.executors.at("e1").shape);
      for (Slot& slot : slots) {
        for (const auto& [id, run] : rig.held) {
          if (run.placement->address == slot.address() && !gone.contains(id)) slot.take(*run.key);
        }
      }
      return gang_fits(keys, "", "a", slots);
    };
    if (!rig.stopping.empty()) REQUIRE(fits_without(rig.stopping));
    for (const RunId spared : rig.stopping) {
      std::set<RunId> others = rig.stopping;
      others.erase(spared);
      REQUIRE(!fits_without(others));
      ++victims_seen;
    }
  }
  CHECK(victims_seen > 100);
}

}  // namespace
}  // namespace berth::property
