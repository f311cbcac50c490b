#include "simulator/run_table.h"

#include <fmt/ranges.h>

#include "model/text.h"

namespace berth::simulator {
namespace {

std::string seconds_cell(Duration time) {
  return fmt::format("{}", std::chrono::duration<double>(time).count());
}

}  // namespace

std::string runs_csv(const Scenario& scenario, const History& history) {
  std::string text = "job,queue,node,gpus,start,end,outcome\n";
  for (const RunHistory& run : history.runs) {
    const SimulatedJob& job = scenario.jobs[run.job];
    fmt::format_to(std::back_inserter(text), "{},{},{},{},{},{},{}\n", job.position,
                   csv_cell(scenario.queues[job.queue].name), csv_cell(run.placement->address.node),
                   fmt::join(run.placement->gpus, " "), seconds_cell(run.started),
                   run.ended ? seconds_cell(*run.ended) : "", to_text(run.state));
  }
  return text;
}

}  // namespace berth::simulator
