#include "simulator/simulation.h"

#include <unistd.h>

#include <cmath>

#include "os/files.h"
#include "simulator/results/figures.h"
#include "simulator/results/plot.h"
#include "support/catch.h"
#include "support/test_data.h"

namespace berth::simulator {
namespace {

class InputFiles {
 public:
  InputFiles() { std::filesystem::create_directories(folder_); }
  ~InputFiles() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }
  InputFiles(const InputFiles&) = delete;
  InputFiles& operator=(const InputFiles&) = delete;

  [[nodiscard]] std::filesystem::path add(const std::string& name, std::string_view text) const {
    REQUIRE(os::write_file(folder_ / name, text).has_value());
    return folder_ / name;
  }

 private:
  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / fmt::format("berth-simulator-{}", getpid());
};

struct Played {
  explicit Played(const ScenarioSources& sources) {
    Result<Scenario> loaded = load_scenario(sources);
    if (!loaded) FAIL(loaded.error().message);
    scenario = std::move(*loaded);
    history = simulate(scenario);
    summary = summarize(scenario, history);
  }

  [[nodiscard]] std::vector<std::int64_t> start_seconds() const {
    std::vector<std::int64_t> starts;
    starts.reserve(history.jobs.size());
    for (const JobHistory& job : history.jobs) starts.push_back(job.started.count() / 1000);
    return starts;
  }

  Scenario scenario;
  History history;
  Summary summary;
};

bool about(double value, double expected) { return std::abs(value - expected) < 1e-9; }

std::string swf_row(int submitted, int length, int processors, int requested) {
  return fmt::format("1 {} -1 {} -1 -1 -1 {} {} -1 1 1 1 -1 -1 -1 -1 -1\n", submitted, length,
                     processors, requested);
}

constexpr const char* one_node_of_four_cpus = R"(
kind: Node
metadata: {name: n1}
status: {allocatable: {cpu: 4, memory: 64Gi}}
)";

std::string job_item(int cpus, const std::string& command, const std::string& annotations = "",
                     const std::string& pod = "") {
  return fmt::format(
      "- annotations: {{{}}}\n  podSpec: {{{} containers: [{{name: a, image: b, command: [sh, -c, "
      "'{}'], resources: {{limits: {{cpu: {}}}}}}}]}}\n",
      annotations, pod, command, cpus);
}

TEST_CASE("A trace is backfilled around a reservation, and its figures follow") {
  const InputFiles files;
  const Played played(
      {.jobs = files.add("t.swf", "; MaxProcs: 4\n" + swf_row(1000, 100, 3, 100) +
                                      swf_row(1010, 100, 4, 100) + swf_row(1020, 200, 1, 200) +
                                      swf_row(1030, 5, 1, 50))});
  CHECK(played.start_seconds() == std::vector<std::int64_t>{0, 100, 200, 30});
  const Figures& total = played.summary.total;
  CHECK(total.finished == 4);
  CHECK(about(total.mean_wait_seconds, (90 + 180) / 4.0));
  CHECK(about(total.max_wait_seconds, 180));
  CHECK(about(total.mean_bounded_slowdown, (1 + 1.9 + 1.9 + 1) / 4));
  CHECK(about(total.utilisation, (300 + 400 + 200 + 5) / 1600.0));
  CHECK(played.summary.by_size.at(4).finished == 2);
}

TEST_CASE("A GPU job that is larger than a node becomes a gang") {
  const InputFiles files;
  const auto jobs =
      files.add("gpus", "submission_time,duration,num_gpu\n0,60,4\n1,60,16\n2,60,32\n");
  const Played played({.jobs = jobs, .node_count = 2});
  CHECK(played.scenario.jobs[1].members == 2);
  CHECK(played.history.jobs[1].started == std::chrono::seconds(60));
  CHECK(played.history.resource == resource::gpu);
  CHECK(played.summary.total.rejected == 1);
  REQUIRE(played.history.remarks.size() == 1);
  CHECK(played.scenario.jobs[played.history.remarks[0].job].origin == 4);

  CHECK(load_scenario({.jobs = jobs}).error().message.find("--node-count") != std::string::npos);
}

TEST_CASE("The jobs of a job file last, fail and arrive as they say") {
  const InputFiles files;
  const std::string jobs = "queue: a\njobs:\n" + job_item(1, "sleep 10; exit 3") +
                           job_item(1, "sleep 1h", "", "activeDeadlineSeconds: 20,") +
                           job_item(4, "true", "berth/simulatedArrival: 5s");
  const Played played(
      {.jobs = files.add("j.yaml", jobs), .nodes = files.add("n.yaml", one_node_of_four_cpus)});
  CHECK(played.start_seconds() == std::vector<std::int64_t>{0, 0, 20});
  CHECK(played.summary.total.finished == 3);
  CHECK(played.summary.total.failed == 2);
  CHECK(about(played.summary.total.max_wait_seconds, 15));

  const auto faulty = load_scenario(
      {.jobs = files.add("j.yaml", jobs + job_item(1, "true", "berth/simulatedArrival: x"))});
  CHECK(faulty.error().message.find("j.yaml:9: jobs[3]: annotation") != std::string::npos);
}

TEST_CASE("Queue weights decide the shares, and preemptions are counted where they fall") {
  const InputFiles files;
  std::string jobs;
  for (const auto* queue : {"light", "heavy"}) {
    jobs += fmt::format("---\nqueue: {}\njobs:\n", queue);
    const std::string arrival = queue == std::string("heavy") ? "berth/simulatedArrival: 10" : "";
    for (int i = 0; i < 4; ++i) {
      jobs += job_item(1, "sleep 100", arrival, "priorityClassName: armada-preemptible,");
    }
  }
  const Played played({.jobs = files.add("j.yaml", jobs),
                       .nodes = files.add("n.yaml", one_node_of_four_cpus),
                       .queues = files.add("q.yaml",
                                           "apiVersion: armadaproject.io/v1beta1\nkind: Queue\n"
                                           "name: light\npriorityFactor: 3\n")});
  CHECK(played.summary.by_queue.at("light").preemptions == 3);
  CHECK(played.summary.by_queue.at("light").preempted == 3);
  CHECK(played.summary.by_queue.at("heavy").finished == 4);
}

TEST_CASE("A simulation ends, and says why, when jobs can never start") {
  const InputFiles files;
  const Played played(
      {.jobs = files.add("t.swf", swf_row(0, 10, 1, 10) + swf_row(0, 10, 9, 10)),
       .config = files.add("c.yaml", "scheduling: {rejectUnschedulableJobs: false}"),
       .node_count = 2});
  CHECK(played.summary.total.finished == 1);
  CHECK(played.summary.total.stuck == 1);
  CHECK(played.history.remarks.size() == 1);
}

TEST_CASE("The plot shows each queue's share over time, and keeps names as text") {
  const InputFiles files;
  const Played played(
      {.jobs = files.add("t.csv", "submission_time,duration,num_gpu,user\n0,30,4,<a&b>\n20,20,2,c"),
       .node_count = 1,
       .queue_by = QueueBy::user});
  CHECK(shares_over_time(played.history, 2, 2) ==
        std::vector<std::vector<double>>{{0.5, 0.25}, {0, 0.25}});
  const std::string svg = plot_svg(played.scenario, played.history);
  CHECK(svg.find(">&lt;a&amp;b&gt;: 37.5%<") != std::string::npos);
  CHECK(svg.find("Utilisation of 8 GPUs: 50.0%") != std::string::npos);
}

// Gaussier, Glesser, Reis and Trystram (SC 2015) give EASY a mean bounded slowdown of 92.58 on
// this log, and a mean flow from which the wait follows.
TEST_CASE("The KTH log is scheduled as well as by published EASY backfilling") {
  const auto trace = test::test_data("data/traces/kth-sp2-1996/KTH-SP2.swf");
  if (!trace) return;
  const Figures by_default = Played({.jobs = *trace}).summary.total;
  CHECK(by_default.finished == 28'481);
  CHECK(by_default.mean_wait_seconds <= 6837 * 1.03);
  CHECK(by_default.mean_bounded_slowdown <= 92.58 * 1.03);

  const InputFiles files;
  const auto config = files.add("c.yaml", "scheduling: {backfillOrder: shortestFirst}");
  const Figures shortest_first = Played({.jobs = *trace, .config = config}).summary.total;
  CHECK(shortest_first.finished == 28'481);
  CHECK(shortest_first.mean_bounded_slowdown <= 71);
}

}  // namespace
}  // namespace berth::simulator
