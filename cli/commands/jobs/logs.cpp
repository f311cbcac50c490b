#include <nlohmann/json.hpp>

#include "cli/client/format.h"
#include "cli/client/job_query.h"
#include "cli/client/log_reader.h"
#include "cli/commands/commands.h"

namespace berth::cli {
namespace {

struct LogsFlags {
  ClientOptions client;
  v1::ReadLogsRequest request;
  bool follow = false;
  bool timestamps = false;
  std::uint64_t tail = 0;
};

Status show_logs(const LogsFlags& flags) {
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  v1::ReadLogsRequest request = flags.request;
  request.set_follow(flags.follow);
  request.set_tail_lines(flags.tail);

  std::string text;
  bool is_mid_line = false;
  const auto add_line = [&](std::string_view time, std::string_view line) {
    if (flags.client.json) {
      if (line.ends_with('\n')) line.remove_suffix(1);
      return print_json_line({{"time", text_json(std::string(time))}, {"line", line}});
    }
    if (flags.timestamps && !is_mid_line) text += fmt::format("{} ", time);
    is_mid_line = !line.ends_with('\n');
    text += line;
  };
  BERTH_TRY(read_log(client, request, add_line, [&] { print_raw(std::exchange(text, {})); }));
  return {};
}

}  // namespace

void add_logs_command(Command& root) {
  Command& command =
      root.add("logs", "Print a job's output", {"berth logs 01jq3x5v8k2m9c4t7w6y0zr1ab --follow"});
  command.details = "Once a run has ended, the server keeps the end of its output.";
  auto& flags = command.keep<LogsFlags>();
  add_job_argument(command, *flags.request.mutable_job_id());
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
