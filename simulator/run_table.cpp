#include "simulator/run_table.h"

#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>

namespace berth::simulator {
namespace {

// A spreadsheet would take a name such as =1+1 for a formula, so it gets an apostrophe.
std::string text_cell(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  return '"' + absl::StrReplaceAll(text, {{"\"", "\"\""}}) + '"';
}

std::string seconds_cell(Duration time) {
  return fmt::format("{}", std::chrono::duration<double>(time).count());
}

}  // namespace

std::string runs_csv(const Scenario& scenario, const History& history) {
  std::string text = "job,queue,node,gpus,start,end,outcome\n";
  for (const RunHistory& run : history.runs) {
    const SimulatedJob& job = scenario.jobs[run.job];
    fmt::format_to(std::back_inserter(text), "{},{},{},{},{},{},{}\n", job.position,
                   text_cell(scenario.queues[job.queue].name),
                   text_cell(run.placement->address.node), fmt::join(run.placement->gpus, " "),
                   seconds_cell(run.started), run.ended ? seconds_cell(*run.ended) : "",
                   to_text(run.state));
  }
  return text;
}

}  // namespace berth::simulator
