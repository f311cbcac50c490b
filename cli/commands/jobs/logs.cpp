#include <ranges>

#include <nlohmann/json.hpp>

#include "cli/client/format.h"
#include "cli/client/job_choice.h"
#include "cli/client/job_query.h"
#include "cli/client/log_reader.h"
#include "cli/commands/commands.h"

namespace berth::cli {
namespace {

struct LogsFlags {
  ClientOptions client;
  std::string job;
  v1::ReadLogsRequest request;
  bool follow = false;
  bool timestamps = false;
  std::uint64_t tail = 0;
};

// A task's lines begin with its index.
Status print_log(const Client& client, const LogsFlags& flags, const std::string& job_id,
                 std::optional<std::uint32_t> index) {
  v1::ReadLogsRequest request = flags.request;
  request.set_job_id(job_id);
  request.set_follow(flags.follow);
  request.set_tail_lines(flags.tail);

  std::string text;
  bool is_mid_line = false;
  const auto add_line = [&](std::string_view time, std::string_view line) {
    if (flags.client.json) {
      if (line.ends_with('\n')) line.remove_suffix(1);
      Json entry{{"time", text_json(std::string(time))}, {"line", line}};
      if (index) entry["array_index"] = *index;
      return print_json_line(entry);
    }
    if (index && !is_mid_line) text += fmt::format("[{}] ", *index);
    if (flags.timestamps && !is_mid_line) text += fmt::format("{} ", time);
    is_mid_line = !line.ends_with('\n');
    text += line;
  };
  const bool needs_times = flags.client.json || flags.timestamps;
  BERTH_TRY(read_log(client, request, needs_times ? LogPieces::lines : LogPieces::as_printed,
                     add_line, [&] { print_raw(std::exchange(text, {})); }));
  if (index && is_mid_line) print_raw("\n");
  return {};
}

Status print_logs_of_array(const Client& client, const LogsFlags& flags,
                           const std::string& array_id) {
  if (!flags.request.run_id().empty())
    return invalid("--run needs one task, such as {}_0", flags.job);
  v1::JobFilter filter;
  filter.add_array_ids(array_id);
  BERTH_ASSIGN(const auto tasks, list_jobs(client, filter));
  bool has_any = flags.follow;
  for (const v1::JobSummary& task : std::views::reverse(tasks)) {
    const v1::RunSummary& run = task.latest_run();
    const bool has_output = run.has_started() || (has_ended(task.state()) && task.has_latest_run());
    if (!has_output && (!flags.follow || has_ended(task.state()))) continue;
    has_any = true;
    BERTH_TRY(print_log(client, flags, task.job_id(), task.array_index()));
  }
  if (has_any) return {};
  return fail(ErrorCode::failed_precondition, "no task of {} has started, so there is no output",
              flags.job);
}

Status show_logs(const LogsFlags& flags) {
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  BERTH_ASSIGN(const std::vector<Subject> subjects, resolve_jobs(client, {&flags.job, 1}));
  const Subject& subject = subjects.at(0);
  if (!subject.array_id().empty()) return print_logs_of_array(client, flags, subject.array_id());
  if (subject.job_ids_size() > 1) {
    note(fmt::format("This is rank 0 of {}; `berth jobs {}` lists the others.",
                     subject.job_ids_size(), shell_word(flags.job)));
  }
  return print_log(client, flags, id_of(subject), std::nullopt);
}

}  // namespace

void add_logs_command(Command& root) {
  Command& command =
      root.add("logs", "Print a job's output", {"berth logs 01jq3x5v8k2m9c4t7w6y0zr1ab --follow"});
  command.details =
      "Once a run has ended, the server keeps the end of its output. An array's tasks are printed "
      "one after another.";
  auto& flags = command.keep<LogsFlags>();
  add_job_argument(command, flags.job);
  command.flag("-f,--follow", flags.follow, "Wait for the run to start, and print until it ends");
  command.option("--tail", flags.tail, "Only the last lines").value("N");
  command.flag("--timestamps", flags.timestamps, "Put the time before each line");
  command.option("-c,--container", *flags.request.mutable_container(), "Which container")
      .value("NAME")
      .by_default("the first");
  command.option("--run", *flags.request.mutable_run_id(), "Which attempt, from `berth describe`")
      .value("ID")
      .by_default("the latest");
  add_client_options(command, flags.client);
  command.action([&flags] { return show_logs(flags); });
}

}  // namespace berth::cli
