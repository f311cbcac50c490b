#include "simulator/traces/trace.h"
#include "support/catch.h"

namespace berth::simulator {
namespace {

// Times are minutes past nine, and -1 is one that has not come.
std::string listed_job(std::string_view id, int submitted, int started, int ended,
                       std::string_view more = "") {
  const auto time = [](int minute) {
    return minute < 0 ? "null" : fmt::format("\"2025-03-01T09:{:02}:00.000Z\"", minute);
  };
  return fmt::format(R"({{"id": "{}", "queue": "q", "owner": "ada", "request": {{"cpu": "500m"}}, )"
                     R"("submitted": {}, "started": {}, "ended": {}{}}})"
                     "\n",
                     id, time(submitted), time(started), time(ended), more);
}

Result<Trace> read_as_job_list(const std::string& text) {
  CHECK(looks_like_job_list(text));
  return parse_job_list(text, "j.json", QueueBy::nothing);
}

TEST_CASE("Berth's jobs are replayed oldest first, for as long as their last runs lasted") {
  const auto trace = read_as_job_list(
      "[" + listed_job("d", 1, 2, -1) + "," + listed_job("c", 1, -1, 3) + "," +
      listed_job("b", 0, 1, 50, R"(, "run_seconds": 90.5, "time_limit_seconds": 600)") + "," +
      listed_job("a", 0, 1, 4) + "]");
  REQUIRE(trace->jobs.size() == 2);
  CHECK(trace->jobs[0].position == 3);
  CHECK(trace->jobs[0].length == std::chrono::minutes(3));
  CHECK(trace->jobs[0].pod_request == ResourceList{{resource::cpu, 500}});
  CHECK(trace->jobs[1].length == Duration(90'500));
  CHECK(trace->jobs[1].requested == std::chrono::minutes(10));
  CHECK(trace->dropped_rows == 2);
  CHECK(trace->unfinished_lines == std::vector<std::uint32_t>{1});
}

TEST_CASE("A gang's id that is used again names another gang") {
  const std::string_view gang = R"(, "gang": "g")";
  const auto trace =
      read_as_job_list(listed_job("a", 0, 1, 5, gang) + listed_job("b", 1, 1, 4, gang) +
                       listed_job("c", 6, 6, 7, gang) + listed_job("d", 6, 6, 7));
  std::vector<std::uint32_t> gangs;
  for (const TraceJob& job : trace->jobs) gangs.push_back(job.gang);
  CHECK(gangs == std::vector<std::uint32_t>{1, 1, 2, 0});
}

TEST_CASE("A queue for each user does not split a gang") {
  std::string others = listed_job("b", 0, 1, 5, R"(, "gang": "g")");
  others.replace(others.find("ada"), 3, "bob");
  const auto trace = parse_job_list(listed_job("a", 0, 1, 5, R"(, "gang": "g")") + others, "j.json",
                                    QueueBy::user);
  CHECK(trace->jobs.at(1).user == "bob");
  CHECK(trace->jobs.at(1).queue == "ada");
}

TEST_CASE("A job that is in two joined lists counts once") {
  const auto trace =
      read_as_job_list("[" + listed_job("a", 0, 1, -1) + "][" + listed_job("a", 0, 1, 5) + "]");
  CHECK(trace->jobs.size() == 1);
  CHECK(trace->dropped_rows == 0);
}

TEST_CASE("A bad entry of a job list is reported with its line and key") {
  const auto refusal = [](const std::string& second) {
    return read_as_job_list("[" + listed_job("a", 0, 1, 2) + "," + second + "]").error().message;
  };
  CHECK(refusal(listed_job("b", 0, 1, 2, R"(, "run_seconds": -1)"))
            .starts_with("j.json:2: [1].run_seconds: -1 is out of range"));
  CHECK(refusal(listed_job("b", 0, 61, 2)).starts_with("j.json:2: [1].started: "));
  CHECK(refusal("{}").starts_with("j.json:2: [1]: has no `submitted`"));
}

}  // namespace
}  // namespace berth::simulator
