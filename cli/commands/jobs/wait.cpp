#include "cli/client/wait.h"

#include <nlohmann/json.hpp>

#include "cli/client/job_choice.h"
#include "cli/commands/commands.h"

namespace berth::cli {
namespace {

struct WaitFlags {
  ClientOptions client;
  v1::JobFilter filter;
  std::optional<Duration> timeout;
};

Result<int> wait_as_asked(const WaitFlags& flags) {
  if (flags.filter.ByteSizeLong() == 0) {
    return invalid(
        "name the jobs by their ids or names, or with a filter such as --queue or --job-set");
  }
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  BERTH_ASSIGN(v1::JobFilter filter, resolve_filter(client, flags.filter));

  // A job leaves a state, so --state picks the jobs now and they are then followed by id.
  BERTH_ASSIGN(const auto first, list_jobs(client, filter, filter.states().empty() ? 1 : 0));
  if (first.empty()) return fail(ErrorCode::not_found, "no job matches; check the names");
  if (!filter.states().empty()) {
    filter.Clear();
    for (const v1::JobSummary& job : first) filter.add_job_ids(job.job_id());
  }

  BERTH_ASSIGN(const Tally tally, wait_for_jobs(client, filter, flags.timeout));
  flags.client.json ? print_json(tally.json()) : print_line(tally.text());
  return exit_code_for(tally);
}

}  // namespace

void add_wait_command(Command& root) {
  Command& command = root.add("wait", "Wait until jobs have ended",
                              {"berth wait 01jq3x5v8k2m9c4t7w6y0zr1ab",
                               "berth wait --queue research --job-set sweep --timeout 2h"});
  command.details = "Exits 0 if all succeeded, 1 if any did not, and 124 at the timeout.";
  auto& flags = command.keep<WaitFlags>();
  add_job_arguments(command, flags.filter);
  add_filter_options(command, flags.filter);
  command.option("--timeout", flags.timeout, "Stop waiting after this long").value("TIME");
  add_client_options(command, flags.client);
  command.action([&flags] { return wait_as_asked(flags); });
}

}  // namespace berth::cli
