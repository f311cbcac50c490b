#include "model/ids.h"
#include "model/time.h"
#include "support/catch.h"

namespace berth {

using namespace std::chrono_literals;

TEST_CASE("Ids rise even when the clock steps back, and survive their text") {
  IdSource source(7);
  const Time start(1'700'000'000'000ms);
  JobId previous;
  for (const Time now : {start, start, start - 5s, start + 1ms}) {
    const JobId job = source.next_job(now);
    CHECK(previous < job);
    CHECK(to_text(previous) < to_text(job));
    CHECK(parse_job_id(to_text(job)) == job);
    previous = job;
  }
  CHECK(previous.made_at() == start + 1ms);

  const RunId run = source.next_run(start);
  CHECK(parse_run_id(to_text(run)) == run);
  CHECK(to_text(run)[14] == '7');
}

TEST_CASE("A ULID is read in either case, and nothing else is") {
  CHECK(parse_job_id("01ARYZ6S41TSV4RRFFQ69G5FAV")->made_at() == Time(1469918176385ms));
  CHECK_FALSE(parse_job_id("81aryz6s41tsv4rrffq69g5fav"));
  CHECK_FALSE(parse_job_id("01aryz6s41tsv4rrffq69g5fau"));
  CHECK_FALSE(parse_run_id("01aryz6s41tsv4rrffq69g5fav"));
}

TEST_CASE("Durations are read and written") {
  CHECK(parse_duration("2h45m").value() == 165min);
  CHECK(parse_duration("1.5d").value() == 36h);
  CHECK(parse_duration("250ms").value() == 250ms);
  for (const char* bad : {"", "5", "-1s", "1x", "h", "1..5s", "999999d"}) {
    CHECK_FALSE(parse_duration(bad));
  }
  CHECK(format_duration(125min + 9s) == "2h5m");
  CHECK(format_duration(45500ms) == "45s");
}

TEST_CASE("Times are RFC 3339") {
  CHECK(format_time(*parse_time("2026-01-02T03:04:05.678901+01:00")) == "2026-01-02T02:04:05.678Z");
  CHECK_FALSE(parse_time("yesterday"));
}

}  // namespace berth
