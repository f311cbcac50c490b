#include <filesystem>

#include <fmt/ranges.h>

#include "cli/client/budget_words.h"
#include "cli/client/contexts.h"
#include "cli/client/definitions.h"
#include "cli/client/format.h"
#include "cli/client/job_choice.h"
#include "cli/client/job_query.h"
#include "cli/client/submission.h"
#include "cli/client/wait.h"
#include "cli/commands/commands.h"
#include "cli/commands/submitting/run_narrator.h"
#include "cli/commands/submitting/run_output.h"
#include "cli/commands/submitting/run_request.h"
#include "cli/commands/submitting/run_session.h"
#include "cli/framework/json_list.h"
#include "cli/framework/signals.h"
#include "model/job_array.h"
#include "net/transport/endpoint.h"
#include "os/clock.h"

namespace berth::cli {
namespace {

struct RunFlags {
  ClientOptions client;
  RunSpec spec;
  bool detach = false;
  ExecFlags session;

  [[nodiscard]] bool is_session() const { return session.has_input || session.has_terminal; }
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

Result<int> follow_array(const Client& client, const RunFlags& flags, const std::string& array_id) {
  const std::uint32_t tasks = parse_array(flags.spec.ties.array)->indices->size();
  std::vector<std::string> shown;
  while (shown.size() < std::min<std::size_t>(tasks, OutputFollower::most_ranks)) {
    shown.push_back(to_text(task_id(*parse_job_id(array_id), shown.size())));
  }
  if (tasks > shown.size()) {
    note(fmt::format("berth: showing the first {} tasks; `berth logs {}` has them all",
                     shown.size(), array_id));
  }
  v1::JobFilter filter;
  filter.add_array_ids(array_id);
  OutputFollower output(client, flags.client.json);
  BERTH_TRY(attend(client, output, shown));
  for (Tally tally; wait_for_stop(Duration(0)) == 0;
       std::ignore = wait_for_stop(Duration(100 + tasks / 100))) {
    BERTH_ASSIGN(tally, count_jobs(client, filter));
    if (tally.live() > 0) continue;
    BERTH_ASSIGN(tally, wait_for_jobs(client, filter, std::nullopt));
    if (flags.client.json) {
      BERTH_ASSIGN(const auto jobs, list_jobs(client, filter));
      print_json_list(jobs, job_json);
    }
    note(fmt::format("berth: array {}: {}", array_id, tally.text()));
    return exit_code_for(tally);
  }
  return cancel_run(client, flags.spec, {array_id}, wait_for_stop());
}

// Whatever has become of the session, its job must not go on holding room.
Result<int> follow_session(const Client& client, const RunFlags& flags,
                           const v1::TunnelOpening& opening) {
  Result<int> code = attend_session(client, opening, flags.session);
  // The news of a job's end may follow that of its session's.
  const std::chrono::seconds patience(wait_for_stop(Duration(0)) != 0 ? 0 : code ? 30 : 2);
  for (Pacer pacer(patience);;) {
    BERTH_ASSIGN(const auto jobs, find_jobs(client, {&opening.job_id(), 1}));
    if (has_ended(jobs[0].state())) {
      if (!code && jobs[0].state() != api::SUCCEEDED) return report_outcome(jobs);
      return code;
    }
    if (!pacer.pause()) break;
  }
  if (const auto cancelled = cancel_run(client, flags.spec, {opening.job_id()}, 0); !cancelled) {
    warn(cancelled.error().message);
  }
  return code;
}

Status check_session_flags(const RunFlags& flags) {
  const RunSpec& run = flags.spec;
  if (!flags.is_session() ||
      !(flags.detach || flags.client.json || run.gang.value_or(1) > 1 || !run.ties.array.empty() ||
        !run.script.empty() || run.requeue || run.limit_requeues > 0 || !run.signal.empty())) {
    return {};
  }
  return invalid(
      "-i and -t are for one attempt at one command; start a job with --detach, and use berth "
      "exec");
}

Result<int> follow_jobs(const Client& client, const RunFlags& flags,
                        const std::vector<std::string>& ids) {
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

// Before the server is needed. The script is left out, since it may be a pipe.
Status check_run_flags(RunSpec run) {
  if (!std::exchange(run.script, {}).empty()) run.command.emplace_back("script");
  return make_run_request(run, "trial", {}).map([](const auto&) {});
}

Result<int> run_command(RunFlags& flags) {
  BERTH_TRY(check_session_flags(flags));
  BERTH_TRY(check_run_flags(flags.spec));
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  std::error_code ignored;
  if (net::names_this_machine(client.address())) {
    flags.spec.local_directory = std::filesystem::current_path(ignored);
  }
  BERTH_ASSIGN(const spec::SiteDefaults site, ask_for_site_defaults(client));
  BERTH_TRY(resolve_parents(client, flags.spec.ties));
  BERTH_ASSIGN(auto request, make_run_request(flags.spec, unique_token(), site));
  if (const std::string key = find_recent_annotation(request.job_request_items(0)); !key.empty()) {
    BERTH_TRY(require_server_with_ties(client, key));
  }
  BERTH_ASSIGN(const v1::QueueStatus queue, find_queue(client, flags.spec.queue));
  warn_of_budgets(queue, std::array{&request.job_request_items(0)});
  v1::TunnelOpening session;
  if (flags.is_session()) session = turn_into_session(*request.mutable_job_request_items(0));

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
  session.set_job_id(ids.front());
  if (flags.is_session()) return follow_session(client, flags, session);
  return flags.spec.ties.array.empty() ? follow_jobs(client, flags, ids)
                                       : follow_array(client, flags, ids.front());
}

}  // namespace

void add_run_command(Command& root) {
  Command& command = root.add(
      "run", "Run one command as a job, show its output, and exit as it does",
      {"berth run -- echo hello",
       "berth run --image pytorch/pytorch --gpus 8 --gang 4 --time 2h -- torchrun train.py",
       "berth run -d --name sweep --array 0-199%10 --script try.sh -- --epochs 3",
       "berth run -it --gpus 1 -- bash"});
  command.details =
      "Ctrl-C cancels the job. A task finds its index in BERTH_ARRAY_INDEX. The members of a gang "
      "find their place in BERTH_GANG_RANK, "
      "BERTH_GANG_SIZE and BERTH_GANG_LEADER, and in the variables that torchrun reads. With -o "
      "json, the output goes to standard error.";
  auto& flags = command.keep<RunFlags>();
  add_run_options(command, flags.spec);
  command.flag("-d,--detach", flags.detach, "Print the job's id and return at once");
  add_exec_options(command, flags.session);
  add_client_options(command, flags.client);
  command.action([&flags] { return run_command(flags); });
}

}  // namespace berth::cli
