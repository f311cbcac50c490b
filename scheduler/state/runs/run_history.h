#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "model/past_run.h"
#include "scheduler/state/runs/allocation.h"

namespace berth::scheduler {

// How long each user's runs have taken, and so how long their next jobs are likely to take.
//
// A guess starts at the time limit. It is then drawn towards the recent lengths of ever closer kin:
// the user's jobs, those that also have that limit, those that also have that size, and those with
// that limit and name. The more runs there have been of a kin, the harder it draws. Lengths are
// averaged as logarithms, since they differ by orders of magnitude.
class RunHistory {
 public:
  RunHistory(const SchedulingConfig& config, jobdb::JobDb& jobs) : config_(config), jobs_(jobs) {}

  // Call it before the report is acted on. Only a run that started and ended by itself counts.
  void note(const Allocation& run, const RunReport& report, Time at);
  void recall(const PastRun& run);

  [[nodiscard]] bool empty() const { return recent_.empty(); }
  // For forecasts. At most `limit_seconds`, which it is if nothing is known. Zero stands for no
  // limit.
  [[nodiscard]] std::uint32_t guess_seconds(const Job& job, std::uint32_t limit_seconds) const;

  // Whether the order of jobs, reservations and backfill go by guesses.
  [[nodiscard]] bool guides_decisions() const {
    return config_.learned_times == LearnedTimes::always;
  }
  // The length that those go by: the limit, or a guess that is slower to leave it.
  [[nodiscard]] std::uint32_t expected_seconds(const Job& job, std::uint32_t limit_seconds) const;
  // One whose jobs may have other expected lengths than when they were last given out.
  [[nodiscard]] std::optional<UserId> take_user_with_news();

 private:
  // A user, a time limit, a hash of a size and a name's stem. What does not matter is zero.
  using Kin = std::tuple<UserId, std::uint64_t, std::size_t, std::uint32_t>;
  using Kins = absl::InlinedVector<Kin, 4>;

  struct Lengths {
    float mean_log = 0;
    std::uint32_t runs = 0;
  };

  // The widest first.
  [[nodiscard]] static Kins list_kins(UserId user, std::uint32_t limit_seconds,
                                      const ResourceList& request, std::uint32_t members,
                                      std::uint32_t name_stem);
  [[nodiscard]] Kins list_kins(const Job& job) const;
  [[nodiscard]] const Lengths* find(const Kin& kin) const;
  // `doubt` is how many runs of a kin it takes to draw the guess half way.
  [[nodiscard]] std::uint32_t guess(const Job& job, std::uint32_t limit_seconds,
                                    double doubt) const;
  void add(const Kins& kins, Duration length);

  const SchedulingConfig& config_;
  jobdb::JobDb& jobs_;
  // When the first is full it becomes the second, so a kin that has had no run for long is dropped.
  absl::flat_hash_map<Kin, Lengths> recent_;
  absl::flat_hash_map<Kin, Lengths> older_;
  absl::btree_set<UserId> users_with_news_;
};

}  // namespace berth::scheduler
