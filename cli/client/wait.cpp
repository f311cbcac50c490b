#include "cli/client/wait.h"

#include <algorithm>
#include <thread>

#include "cli/client/format.h"
#include "model/text.h"

namespace berth::cli {
namespace {

Status note_failures(const Client& client, v1::JobFilter filter, const Tally& tally) {
  constexpr std::size_t most_shown = 10;
  const std::uint64_t failures = tally.total() - tally.live() - tally.in(api::SUCCEEDED);
  if (failures == 0) return {};

  for (const auto state : {api::FAILED, api::CANCELLED, api::PREEMPTED, api::REJECTED}) {
    filter.add_states(state);
  }
  BERTH_ASSIGN(const auto jobs, list_jobs(client, filter, most_shown));
  for (const v1::JobSummary& job : jobs) {
    note(fmt::format("{}{} {}{}{}", job.job_id(),
                     display_name(job).empty() ? "" : " (" + printable(display_name(job)) + ")",
                     state_name(job.state()), job.reason().empty() ? "" : ": ",
                     printable(job.reason())));
  }
  if (failures > jobs.size()) note(fmt::format("and {} more", with_commas(failures - jobs.size())));
  return {};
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

}  // namespace berth::cli
