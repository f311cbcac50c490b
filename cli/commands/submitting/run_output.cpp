#include "cli/commands/submitting/run_output.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "cli/client/log_reader.h"
#include "cli/framework/output.h"
#include "os/clock.h"

namespace berth::cli {

void OutputFollower::follow(std::span<const v1::JobSummary> jobs) {
  for (std::size_t rank = 0; rank < std::min(jobs.size(), most_ranks); ++rank) {
    const v1::RunSummary& run = jobs[rank].latest_run();
    const bool has_output = run.started().seconds() != 0 ||
                            run.state() == api::RUN_STATE_SUCCEEDED || run.exit_code() != 0;
    if (!has_output || followed_.contains(run.run_id())) continue;
    v1::ReadLogsRequest request;
    request.set_job_id(jobs[rank].job_id());
    request.set_run_id(run.run_id());
    request.set_follow(true);
    const bool is_task = jobs[rank].has_array_index();
    const std::string prefix = is_task || jobs.size() > 1
                                   ? fmt::format("[{}] ", is_task ? jobs[rank].array_index() : rank)
                                   : "";
    std::atomic<bool>& is_whole = followed_[run.run_id()];
    threads_.emplace_back([this, request, prefix, &is_whole](const std::stop_token& stop) {
      is_whole = copy_output(request, prefix, stop);
      ++finished_;
    });
  }
}

bool OutputFollower::has_shown_all(std::span<const v1::JobSummary> jobs) const {
  return std::ranges::all_of(jobs, [&](const v1::JobSummary& job) {
    const auto run = followed_.find(job.latest_run().run_id());
    return run == followed_.end() || run->second;
  });
}

bool OutputFollower::copy_output(const v1::ReadLogsRequest& request, const std::string& prefix,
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
  // Several jobs share the terminal line by line.
  const LogPieces pieces = prefix.empty() ? LogPieces::as_printed : LogPieces::lines;
  const Result<LogReading> read = read_log(client_, request, pieces, add_line, flush, stop);
  if (read) return *read == LogReading::whole;
  warn(fmt::format("cannot show the output of {}: {}", request.job_id(), read.error().message));
  // Armada's executor serves no output, and some may submit but not watch. Neither loses any.
  const ErrorCode code = read.error().code;
  return code == ErrorCode::failed_precondition || code == ErrorCode::permission_denied;
}

}  // namespace berth::cli
