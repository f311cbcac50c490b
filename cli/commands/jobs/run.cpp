#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <set>
#include <thread>

#include <fmt/ranges.h>

#include "cli/client/contexts.h"
#include "cli/client/definitions.h"
#include "cli/client/format.h"
#include "cli/client/job_query.h"
#include "cli/client/log_reader.h"
#include "cli/client/submission.h"
#include "cli/commands/commands.h"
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

// Prints the output of each attempt of some jobs as it comes, a thread for each.
class OutputFollower {
 public:
  OutputFollower(Client client, bool json) : client_(std::move(client)), json_(json) {}

  void follow(std::span<const v1::JobSummary> jobs) {
    for (std::size_t rank = 0; rank < std::min(jobs.size(), most_ranks); ++rank) {
      const v1::RunSummary& run = jobs[rank].latest_run();
      const bool has_output = run.started().seconds() != 0 ||
                              run.state() == api::RUN_STATE_SUCCEEDED || run.exit_code() != 0;
      if (!has_output || !followed_.insert(run.run_id()).second) continue;
      v1::ReadLogsRequest request;
      request.set_job_id(jobs[rank].job_id());
      request.set_run_id(run.run_id());
      request.set_follow(true);
      const std::string prefix = jobs.size() > 1 ? fmt::format("[{}] ", rank) : "";
      threads_.emplace_back([this, request, prefix](const std::stop_token& stop) {
        copy_output(request, prefix, stop);
        ++finished_;
      });
    }
  }

  [[nodiscard]] std::size_t finished() const { return finished_; }
  [[nodiscard]] bool idle() const { return finished_ == threads_.size(); }
  [[nodiscard]] Time last_output() const { return last_output_; }

  static constexpr std::size_t most_ranks = 64;

 private:
  void copy_output(const v1::ReadLogsRequest& request, const std::string& prefix,
                   const std::stop_token& stop) {
    std::string text;
    const auto add_line = [&](std::string_view, std::string_view line) {
      text.append(prefix).append(line);
      if (!prefix.empty() && !line.ends_with('\n')) text += '\n';
    };
    const auto flush = [&] {
      last_output_ = Time::max();
      if (json_) {
        std::fwrite(text.data(), 1, text.size(), stderr);
      } else if (!try_print(text)) {
        // Nobody reads any more, which would end a local command too.
        kill(getpid(), SIGTERM);
      }
      last_output_ = os::now();
      text.clear();
    };
    if (const Status read = read_log(client_, request, add_line, flush, stop); !read) {
      warn(fmt::format("cannot show the output of {}: {}", request.job_id(), read.error().message));
    }
  }

  Client client_;
  bool json_;
  std::set<std::string> followed_;
  std::atomic<std::size_t> finished_ = 0;
  std::atomic<Time> last_output_;
  std::vector<std::jthread> threads_;
};

// Says why a job has not started, once that has taken a moment and whenever the reason changes.
class WaitNarrator {
 public:
  void update(const Client& client, const v1::JobSummary& job) {
    const Time now = os::now();
    if (job.state() == api::RUNNING || has_ended(job.state())) {
      next_ = now + first_delay;
      return;
    }
    if (now < next_) return;
    next_ = now + std::chrono::seconds(15);
    v1::JobRequest request;
    request.set_job_id(job.job_id());
    const auto why = client.call<v1::Explanation>("berth.v1.Jobs/ExplainJob", request);
    if (!why || why->summary() == std::exchange(last_said_, why->summary())) return;
    note(fmt::format("berth: job {}: {}", job.job_id(), why->summary()));
  }

 private:
  static constexpr Duration first_delay = std::chrono::seconds(2);
  Time next_ = os::now() + first_delay;
  std::string last_said_;
};

// Returns the jobs as they were when all had ended, or when a stop signal came.
Result<std::vector<v1::JobSummary>> attend(const Client& client, const RunFlags& flags,
                                           const std::vector<std::string>& ids) {
  constexpr Duration tick(10);
  OutputFollower output(client, flags.client.json);
  WaitNarrator narrator;
  Time last_change = os::now();
  while (true) {
    const std::size_t finished_before = output.finished();
    BERTH_ASSIGN(auto jobs, find_jobs(client, ids));
    output.follow(jobs);
    narrator.update(client, jobs.front());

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
  const auto jobs = attend(client, flags, ids);
  if (!jobs) {
    return fail(jobs.error().code, "{}\nJob {} may still run; `berth logs --follow` takes it up.",
                jobs.error().message, ids.front());
  }
  if (!std::ranges::all_of(*jobs, has_ended, &v1::JobSummary::state)) {
    return cancel_run(client, flags.spec, ids, wait_for_stop());
  }
  if (flags.client.json) print_json_list(*jobs, job_json);
  return report_outcome(*jobs);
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
