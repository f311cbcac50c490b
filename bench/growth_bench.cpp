// What a placement costs as the cluster grows, and a round as the queues do.

#include "fixtures.h"

namespace berth::bench {
namespace {

// Ends runs at random, which leaves gaps all over the cluster, and times their replacements from
// admission to lease.
double seconds_per_placement(std::size_t nodes) {
  constexpr std::size_t batch = 2500;
  Yard yard(mixed_cluster(nodes, Yard::start));
  const std::vector<KeyPtr> keys = mixed_keys();
  const auto place = [&](std::size_t count) {
    const std::vector<NewJob> jobs = yard.make_jobs(count, keys);
    const double seconds = seconds_of([&] {
      yard.engine.admit(jobs, yard.now);
      yard.settle();
    });
    BERTH_CHECK(yard.runs.size() == 10 * nodes);
    return seconds;
  };
  place(10 * nodes);
  std::vector<double> times;
  for (int repeat = 0; repeat < 31; ++repeat) {
    for (std::size_t ended = 0; ended < batch; ++ended) yard.end_a_run();
    yard.settle();
    times.push_back(place(batch) / batch);
  }
  return median(times);
}

// On a full cluster. The mean, since some rounds also choose a reservation's nodes.
double seconds_per_round(std::size_t nodes, std::size_t queued) {
  constexpr int rounds = 2000;
  Yard yard(mixed_cluster(nodes, Yard::start));
  const std::vector<KeyPtr> keys = mixed_keys();
  for (std::size_t admitted = 0; admitted < queued + yard.runs.size();) {
    const std::size_t more = queued + yard.runs.size() - admitted;
    yard.engine.admit(yard.make_jobs(more, keys), yard.now);
    yard.settle();
    admitted += more;
  }
  const std::size_t runs = yard.runs.size();
  const double seconds = seconds_of([&] {
    for (int round = 0; round < rounds; ++round) {
      yard.end_a_run();
      yard.settle();
    }
  });
  BERTH_CHECK(yard.runs.size() + rounds / 2 > runs);
  return seconds / rounds;
}

}  // namespace
}  // namespace berth::bench

int main(int argc, char** argv) {
  using namespace berth::bench;
  const std::span<char*> arguments(argv, argc);
  const std::size_t nodes = scaled(50'000, arguments);
  const std::size_t queued = scaled(1'000'000, arguments);
  const double placement_on_few = seconds_per_placement(nodes / 10);
  const double placement = seconds_per_placement(nodes);
  const double round_with_few = seconds_per_round(nodes / 10, queued / 10);
  const double round = seconds_per_round(nodes / 10, queued);
  fmt::print(R"({{"placement_growth": {}, "placement_nanoseconds": {},)"
             R"( "round_growth": {}, "round_microseconds": {}}})",
             placement / placement_on_few, placement * 1e9, round / round_with_few, round * 1e6);
}
