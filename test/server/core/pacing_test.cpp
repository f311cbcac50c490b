#include "server/core/batch_pace.h"
#include "server/core/ledger.h"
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
    const Duration took = overhead + std::chrono::floor<Duration>(per_job * std::int64_t(jobs));
    pace.learn(jobs, took, true);
    pace.learn_cycle(jobs, took, overhead);
  }
  return pace.limit();
}

}  // namespace

TEST_CASE("Under a flood, commits stay brisk") {
  CHECK(settled_limit(2ms, 20us) == Approx(2650).margin(400));
}

TEST_CASE("A distant Postgres gets larger batches, since small ones would be no quicker") {
  CHECK(settled_limit(60ms, 20us) == Approx(6000).margin(1000));
}

TEST_CASE("Batches go below the brisk minimum only to keep the lease") {
  CHECK(settled_limit(2ms, 1ms) == 200);
  CHECK(settled_limit(2ms, 40ms) < 100);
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

TEST_CASE("An item may leave out of turn, but not ahead of its own sender's") {
  Turns<int> turns;
  for (const int item : {100, 1}) turns.add("flood", item);
  turns.add("single", 2);
  for (const int item : {3, 4}) turns.add("pair", item);
  CHECK(turns.take_out_of_turn([](int item) { return item < 10; }) == std::vector{2, 3});
  turns.add("single", 5);
  std::vector<int> rest;
  while (!turns.empty()) rest.push_back(turns.take());
  CHECK(rest == std::vector{100, 4, 5, 1});
}

TEST_CASE("A few jobs join a batch that another sender has filled") {
  const Time now{1h};
  Ledger ledger({}, 1, now);
  ledger.limit_batches(1000);
  const auto submit = [&](const std::string& queue, std::size_t jobs) {
    const NewJob job{.job_set = std::make_shared<const JobSet>(JobSet{queue, "set"})};
    ledger.submit({.jobs = {jobs, {.job = job}}}, [](const auto&) {}, now);
  };
  const auto next_sizes = [&] {
    const Cut cut = ledger.cut(now, /*with_heartbeats=*/false);
    std::vector<std::size_t> sizes;
    for (const store::Submission& each : cut.batch.submissions) sizes.push_back(each.size());
    return sizes;
  };
  submit("flood", 1000);
  submit("large", 500);
  submit("small", 40);
  submit("another", 41);
  submit("single", 1);
  CHECK(next_sizes() == std::vector<std::size_t>{1000, 40, 1});
  CHECK(next_sizes() == std::vector<std::size_t>{500, 41});
}

}  // namespace berth::server
