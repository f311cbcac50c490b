#include "scheduler/state/runs/run_history.h"

#include <algorithm>
#include <cmath>

namespace berth::scheduler {
namespace {

constexpr std::size_t kins_per_generation = 50'000;
constexpr float weight_of_latest_run = 0.3F;
constexpr double doubt_in_forecasts = 0.25;
// A guess that is too short holds up a reserved job, while one that is too long costs little.
constexpr double doubt_in_decisions = 2;
// Below this, a length says more of the cluster than of the job.
constexpr Duration least_length = std::chrono::seconds(10);

}  // namespace

void RunHistory::note(const Allocation& run, const RunReport& report, Time at) {
  if (config_.learned_times == LearnedTimes::never || run.run.started_at == Time{}) return;
  const Job& job = jobs_[run.job];
  // A gang counts once: when a member fails, or the last succeeds.
  if ((report.kind == ReportKind::failed && !report.concerns_cluster) ||
      (report.kind == ReportKind::succeeded && jobs_.unit(job).size() == 1)) {
    add(list_kins(job), at - run.run.leased_at);
    if (guides_decisions()) users_with_news_.insert(job.owner);
  }
}

void RunHistory::recall(const PastRun& run) {
  if (config_.learned_times == LearnedTimes::never) return;
  add(list_kins(jobs_.user(run.owner), run.limit_seconds, run.request, run.members, run.name_stem),
      run.length);
}

std::uint32_t RunHistory::guess_seconds(const Job& job, std::uint32_t limit_seconds) const {
  return guess(job, limit_seconds, doubt_in_forecasts);
}

std::uint32_t RunHistory::expected_seconds(const Job& job, std::uint32_t limit_seconds) const {
  return guides_decisions() ? guess(job, limit_seconds, doubt_in_decisions) : limit_seconds;
}

std::uint32_t RunHistory::guess(const Job& job, std::uint32_t limit_seconds, double doubt) const {
  if (empty()) return limit_seconds;
  std::optional<double> guess_log;
  for (const Kin& kin : list_kins(job)) {
    const Lengths* lengths = find(kin);
    if (lengths == nullptr) continue;
    const double before =
        guess_log.value_or(limit_seconds == 0 ? lengths->mean_log : std::log(limit_seconds));
    guess_log = std::lerp(double{lengths->mean_log}, before, doubt / (lengths->runs + doubt));
  }
  if (!guess_log) return limit_seconds;
  return at_most_limit(std::llround(std::exp(*guess_log)), limit_seconds);
}

std::optional<UserId> RunHistory::take_user_with_news() {
  if (users_with_news_.empty()) return std::nullopt;
  return users_with_news_.extract(users_with_news_.begin()).value();
}

RunHistory::Kins RunHistory::list_kins(UserId user, std::uint32_t limit_seconds,
                                       const ResourceList& request, std::uint32_t members,
                                       std::uint32_t name_stem) {
  const std::uint64_t limit = std::uint64_t{limit_seconds} + 1;
  Kins kins{{user, 0, 0, 0}, {user, limit, 0, 0}, {user, limit, absl::HashOf(request, members), 0}};
  if (name_stem != 0) kins.emplace_back(user, limit, 0, name_stem);
  return kins;
}

RunHistory::Kins RunHistory::list_kins(const Job& job) const {
  const jobdb::Gang* gang = jobs_.gang(job);
  return list_kins(job.owner, job.deadline_seconds, jobs_.key(job)->request,
                   gang == nullptr ? 1 : gang->spec->cardinality, jobs_.name_stem(job));
}

const RunHistory::Lengths* RunHistory::find(const Kin& kin) const {
  for (const auto* generation : {&recent_, &older_}) {
    if (const auto found = generation->find(kin); found != generation->end()) return &found->second;
  }
  return nullptr;
}

void RunHistory::add(const Kins& kins, Duration length) {
  if (recent_.size() >= kins_per_generation) older_ = std::exchange(recent_, {});
  const float length_log =
      std::log(std::chrono::duration<float>(std::max(length, least_length)).count());
  for (const Kin& kin : kins) {
    const Lengths* known = find(kin);
    Lengths lengths = known == nullptr ? Lengths() : *known;
    if (lengths.runs < UINT32_MAX) ++lengths.runs;
    const float weight = std::max(weight_of_latest_run, 1 / static_cast<float>(lengths.runs));
    lengths.mean_log = std::lerp(lengths.mean_log, length_log, weight);
    recent_[kin] = lengths;
  }
}

}  // namespace berth::scheduler
