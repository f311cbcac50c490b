#include "cli/wait.h"

#include <algorithm>
#include <thread>

#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/format.h"
#include "model/text.h"

namespace berth::cli {
namespace {

struct WaitFlags {
  ClientOptions client;
  v1::JobFilter filter;
  std::optional<Duration> timeout;
};

Status note_failures(const Client& client, v1::JobFilter filter, const Tally& tally) {
  constexpr std::size_t most_shown = 10;
  const std::uint64_t failures = tally.total() - tally.live() - tally.in(api::SUCCEEDED);
  if (failures == 0) return {};

  for (const auto state : {api::FAILED, api::CANCELLED, api::PREEMPTED, api::REJECTED}) {
    filter.add_states(state);
  }
  BERTH_ASSIGN(const auto jobs, list_jobs(client, filter, most_shown));
  for (const v1::JobSummary& job : jobs) {
    note(fmt::format("{} {}{}{}", job.job_id(), state_name(job.state()),
                     job.reason().empty() ? "" : ": ", printable(job.reason())));
  }
  if (failures > jobs.size()) note(fmt::format("and {} more", with_commas(failures - jobs.size())));
  return {};
}

Result<int> wait_as_asked(const WaitFlags& flags) {
  if (flags.filter.job_ids().empty() && flags.filter.queue().empty()) {
    return invalid("name the jobs by their ids, or with --queue and perhaps --job-set");
  }
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  BERTH_TRY(check_filter(client, flags.filter));

  // A job leaves a state, so --state picks the jobs now and they are then followed by id.
  v1::JobFilter filter = flags.filter;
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

Pacer::Pacer(std::optional<Duration> timeout) : timeout_(timeout) {}

Duration Pacer::elapsed() const {
  return std::chrono::floor<Duration>(std::chrono::steady_clock::now() - start_);
}

bool Pacer::pause() {
  const Duration now = elapsed();
  if (timeout_ && now >= *timeout_) return false;
  const Duration asking = now - last_wakeup_;
  Duration rest = std::max(std::clamp(now / 10, Duration(20), Duration(1000)),
                           std::min(asking * 4, Duration(10'000)));
  if (timeout_) rest = std::min(rest, *timeout_ - now);
  std::this_thread::sleep_for(rest);
  last_wakeup_ = elapsed();
  return true;
}

Result<Tally> wait_for_jobs(const Client& client, const v1::JobFilter& filter,
                            std::optional<Duration> timeout) {
  std::vector<v1::JobFilter> open_parts = split_filter(filter);
  Tally settled;
  Tally tally;
  Progress progress("Finished");
  Pacer pacer(timeout);
  do {
    std::vector<v1::JobFilter> still_open;
    tally = settled;
    for (v1::JobFilter& part : open_parts) {
      BERTH_ASSIGN(const Tally counted, count_jobs(client, part));
      tally.add(counted);
      counted.live() == 0 ? settled.add(counted) : still_open.push_back(std::move(part));
    }
    open_parts = std::move(still_open);
    progress.update(tally.total() - tally.live(), tally.total(), tally.text());
  } while (tally.live() > 0 && pacer.pause());
  progress.clear();

  BERTH_TRY(note_failures(client, filter, tally));
  if (tally.live() > 0) {
    note(fmt::format("Stopped waiting after {}, with {} unfinished.", format_duration(*timeout),
                     count_of(tally.live(), "job")));
  }
  return tally;
}

int exit_code_for(const Tally& tally) {
  if (tally.live() > 0) return timeout_exit_code;
  return tally.in(api::SUCCEEDED) == tally.total() ? 0 : 1;
}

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
