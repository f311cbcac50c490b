#include <filesystem>

#include <fmt/ranges.h>

#include "cli/client/contexts.h"
#include "cli/client/definitions.h"
#include "cli/client/format.h"
#include "cli/client/job_query.h"
#include "cli/client/submission.h"
#include "cli/commands/commands.h"
#include "cli/commands/jobs/run_narrator.h"
#include "cli/commands/jobs/run_output.h"
#include "cli/commands/jobs/run_request.h"
#include "cli/framework/json_list.h"
#include "cli/framework/signals.h"
#include "net/transport/endpoint.h"
#include "os/clock.h"

namespace berth::cli {
namespace {

struct RunFlags {
  ClientOptions client;
  RunSpec spec;
  bool detach = false;
};

// Returns the jobs as they were when all had ended, or when a stop signal came.
Result<std::vector<v1::JobSummary>> attend(const Client& client, OutputFollower& output,
                                           const std::vector<std::string>& ids) {
  constexpr Duration tick(10);
  RunNarrator narrator(client);
  Time last_change = os::now();
  while (true) {
    const std::size_t finished_before = output.finished();
    BERTH_ASSIGN(auto jobs, find_jobs(client, ids));
    narrator.update(jobs.front());
    output.follow(jobs);

    if (std::ranges::all_of(jobs, has_ended, &v1::JobSummary::state)) {
      // The run of a cancelled job may be on a cluster that no longer answers.
      const Time ended = os::now();
      while (!output.idle() && wait_for_stop(tick) == 0 &&
             os::now() - std::chrono::minutes(1) < std::max(ended, output.last_output())) {
      }
      return jobs;
    }

    // The end of the output is the sign that a job is about to end, so it cuts the pause short.
    const Time wake = os::now() + std::clamp((os::now() - last_change) / 8, tick, Duration(2000));
    while (os::now() < wake && output.finished() == finished_before) {
      if (wait_for_stop(tick) != 0) return jobs;
    }
    if (output.finished() != finished_before) last_change = os::now();
  }
}

Result<int> cancel_run(const Client& client, const RunSpec& run,
                       const std::vector<std::string>& ids, int signal) {
  api::JobCancelRequest request;
  request.set_queue(run.queue);
  request.set_job_set_id(run.job_set);
  request.set_reason("berth run was interrupted");
  request.mutable_job_ids()->Add(ids.begin(), ids.end());
  if (const Status sent = client.order("api.Submit/CancelJobs", request); !sent) {
    return fail(sent.error().code, "job {} could not be cancelled: {}", ids.front(),
                sent.error().message);
  }
  note(fmt::format("berth: cancelled job {}", ids.front()));
  return 128 + signal;
}

int report_outcome(std::span<const v1::JobSummary> jobs) {
  // In a gang, the member that failed by itself matters more than those that were ended with it.
  auto culprit =
      std::ranges::find_if(jobs, [](const auto& job) { return job.latest_run().exit_code() != 0; });
  if (culprit == jobs.end()) {
    culprit =
        std::ranges::find_if(jobs, [](const auto& job) { return job.state() != api::SUCCEEDED; });
  }
  if (culprit == jobs.end()) return 0;

  note(fmt::format("berth: job {} {}{}{}", culprit->job_id(), state_name(culprit->state()),
                   culprit->reason().empty() ? "" : ": ", culprit->reason()));
  const int code = culprit->latest_run().exit_code();
  return code > 0 && code < 256 ? code : 1;
}

Result<int> run_command(RunFlags& flags) {
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  std::error_code ignored;
  if (net::names_this_machine(client.address())) {
    flags.spec.local_directory = std::filesystem::current_path(ignored);
  }
  BERTH_ASSIGN(const auto request, make_run_request(flags.spec, unique_token()));
  BERTH_TRY(find_queue(client, flags.spec.queue));

  if (!flags.detach) catch_stop_signals();
  BERTH_ASSIGN(const auto answer,
               client.call<api::JobSubmitResponse>("api.Submit/SubmitJobs", request));
  std::vector<std::string> ids;
  for (const auto& item : answer.job_response_items()) ids.push_back(item.job_id());
  // Ranks follow ids.
  std::ranges::sort(ids);

  if (flags.detach) {
    const auto submitted_json = [&](const std::string& id) -> Json {
      return {{"id", id}, {"queue", flags.spec.queue}, {"job_set", flags.spec.job_set}};
    };
    flags.client.json ? print_json_list(ids, submitted_json)
                      : print_line(fmt::format("{}", fmt::join(ids, "\n")));
    return 0;
  }

  if (ids.size() > OutputFollower::most_ranks) {
    note(fmt::format("berth: showing the first {} members; `berth logs` has the others",
                     OutputFollower::most_ranks));
  }
  OutputFollower output(client, flags.client.json);
  const auto jobs = attend(client, output, ids);
  if (!jobs) {
    return fail(jobs.error().code, "{}\nJob {} may still run; `berth logs --follow` takes it up.",
                jobs.error().message, ids.front());
  }
  if (!std::ranges::all_of(*jobs, has_ended, &v1::JobSummary::state)) {
    return cancel_run(client, flags.spec, ids, wait_for_stop());
  }
  if (flags.client.json) print_json_list(*jobs, job_json);
  const int code = report_outcome(*jobs);
  if (code != 0 || output.has_shown_all(*jobs)) return code;
  note(
      fmt::format("berth: job {} succeeded, but not all of its output could be shown; have it "
                  "write large output to a file",
                  ids.front()));
  return 1;
}

}  // namespace

void add_run_command(Command& root) {
  Command& command = root.add(
      "run", "Run one command as a job, show its output, and exit as it does",
      {"berth run -- echo hello",
       "berth run --image pytorch/pytorch --gpus 8 --gang 4 --time 2h -- python train.py"});
  command.details =
      "Ctrl-C cancels the job. The members of a gang find their place in BERTH_GANG_RANK, "
      "BERTH_GANG_SIZE and BERTH_GANG_LEADER. With -o json, the output goes to standard error.";
  auto& flags = command.keep<RunFlags>();
  add_run_options(command, flags.spec);
  command.flag("-d,--detach", flags.detach, "Print the job's id and return at once");
  add_client_options(command, flags.client);
  command.action([&flags] { return run_command(flags); });
}

}  // namespace berth::cli
