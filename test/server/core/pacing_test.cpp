#include "server/core/batch_pace.h"
#include "server/core/turns.h"
#include "support/catch.h"

namespace berth::server {
namespace {

using namespace std::chrono_literals;

// Where the limit settles when each commit is full.
std::size_t settled_limit(Duration overhead, std::chrono::microseconds per_job) {
  BatchPace pace(10s);
  for (int round = 0; round < 100; ++round) {
    const std::size_t jobs = pace.limit();
    pace.learn_overhead(overhead);
    pace.learn(jobs, overhead + std::chrono::floor<Duration>(per_job * std::int64_t(jobs)), true);
  }
  return pace.limit();
}

}  // namespace

TEST_CASE("Under a flood, commits stay brisk") {
  CHECK(settled_limit(2ms, 20us) == Approx(1900).margin(300));
}

TEST_CASE("A distant Postgres gets larger batches, since small ones would be no quicker") {
  CHECK(settled_limit(60ms, 20us) == Approx(9000).margin(1500));
}

TEST_CASE("Batches go below the brisk minimum only to keep the lease") {
  CHECK(settled_limit(2ms, 1ms) == 500);
  CHECK(settled_limit(2ms, 10ms) < 250);
}

TEST_CASE("Senders take turns, and each keeps its order") {
  Turns<int> turns;
  for (const int item : {1, 2, 3}) turns.add("flood", item);
  turns.add("other", 10);
  turns.add("third", 20);
  std::vector<int> taken{turns.take()};
  turns.pass();
  while (!turns.empty()) taken.push_back(turns.take());
  CHECK(taken == std::vector{1, 20, 2, 10, 3});
}

}  // namespace berth::server
