#include "simulator/room.h"

#include "simulator/gang_domains.h"
#include "support/catch.h"

namespace berth::simulator {

using namespace std::chrono_literals;

TEST_CASE("Samples stay few and even, however far a simulation outlasts what was expected") {
  RoomSampler sampler(100s);
  sampler.record({.free_gpus = 1}, 3000s);
  CHECK_FALSE(sampler.is_due_before(3000s));
  sampler.record({.free_gpus = 2}, 1'000'000s);
  const std::vector<RoomSample> samples = std::move(sampler).finish(900'000s);

  CHECK(samples.size() <= RoomSampler::most_samples);
  REQUIRE(samples.size() > RoomSampler::most_samples / 3);
  for (std::int64_t place = 0; const RoomSample& sample : samples) {
    CHECK(sample.at == samples[1].at * place++);
    CHECK(sample.at <= 900'000s);
    CHECK((sample.free_gpus == 1) == (sample.at < 3000s));
  }
}

TEST_CASE("Racks of one name in two blocks are two domains") {
  const ExecutorShape cluster{.nodes = {{.name = "a", .labels = {{"block", "1"}, {"rack", "r"}}},
                                        {.name = "b", .labels = {{"block", "1"}, {"rack", "r"}}},
                                        {.name = "c", .labels = {{"block", "2"}, {"rack", "r"}}}}};
  const auto on = [](const char* node, std::uint64_t gang) {
    return Lease{.run = {.placement = std::make_shared<Placement>(Placement{{"local", node}})},
                 .gang = gang == 0 ? nullptr : std::make_shared<GangSpec>(),
                 .gang_leader_run = {0, gang}};
  };
  GangDomains domains(cluster, std::vector<std::string>{"block", "rack"});
  domains.count(std::array{on("a", 1), on("b", 1), on("a", 0), on("c", 0), on("b", 2), on("c", 2)});

  const GangSpans& racks = domains.spans().at(1);
  CHECK(racks.starts == 2);
  CHECK(racks.in_one_domain == 1);
  CHECK(racks.domains == 3);
}

}  // namespace berth::simulator
