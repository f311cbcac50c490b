#include "simulator/results/run_table.h"

#include <queue>

#include <fmt/ranges.h>

#include "model/text.h"
#include "simulator/trace_cluster.h"

namespace berth::simulator {
namespace {

std::string seconds_cell(Duration time) {
  return fmt::format("{}", std::chrono::duration<double>(time).count());
}

// Hands out the processors of a pool that the engine saw as one node, first nodes first.
class Processors {
 public:
  void add(std::size_t node, std::uint32_t count) {
    for (std::uint32_t i = 0; i < count; ++i) free_.push(node);
  }

  // The node of each of the run's processors. Runs must come in the order of their starts.
  std::vector<std::size_t> take(const RunHistory& run, std::size_t count) {
    for (; !held_.empty() && held_.begin()->first <= run.started; held_.erase(held_.begin())) {
      for (const std::size_t node : held_.begin()->second) free_.push(node);
    }
    BERTH_CHECK(count <= free_.size());
    std::vector<std::size_t> nodes;
    for (; nodes.size() < count; free_.pop()) nodes.push_back(free_.top());
    held_.emplace(run.ended.value_or(Duration::max()), nodes);
    return nodes;
  }

 private:
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> free_;
  // By when they come back.
  std::multimap<Duration, std::vector<std::size_t>> held_;
};

// None unless the engine saw them merged.
std::map<std::string, Processors> processors_by_pool(const Scenario& scenario) {
  std::map<std::string, Processors> pools;
  const std::vector<NodeShape>& nodes = scenario.cluster.shape->nodes;
  for (std::size_t i = 0; scenario.merged_cluster && i < nodes.size(); ++i) {
    if (!is_closed(scenario.cluster, nodes[i]))
      pools[nodes[i].pool].add(i, processors_of(nodes[i]));
  }
  return pools;
}

}  // namespace

std::string runs_csv(const Scenario& scenario, const History& history) {
  std::string text = "job,queue,node,gpus,start,end,outcome\n";
  std::map<std::string, Processors> pools = processors_by_pool(scenario);
  for (const RunHistory& run : history.runs) {
    const SimulatedJob& job = scenario.jobs[run.job];
    const std::string before =
        fmt::format("{},{},", job.position, csv_cell(scenario.queues[job.queue].name));
    const std::string after = fmt::format(
        ",{},{},{},{}\n", fmt::join(run.placement->gpus, " "), seconds_cell(run.started),
        run.ended ? seconds_cell(*run.ended) : "", to_text(run.state));
    const auto add_row = [&](const std::string& node) {
      text.append(before).append(csv_cell(node)).append(after);
    };
    if (scenario.merged_cluster) {
      for (const std::size_t node : pools[run.placement->pool].take(run, job.members_per_pod)) {
        add_row(scenario.cluster.shape->nodes[node].name);
      }
    } else {
      for (std::uint32_t i = 0; i < job.members_per_pod; ++i) add_row(run.placement->address.node);
    }
  }
  return text;
}

}  // namespace berth::simulator
