#pragma once

#include <optional>
#include <string_view>

#include "scheduler/backfill/backfill_rules.h"
#include "scheduler/backfill/earliest_fit.h"
#include "scheduler/plan/trial.h"
#include "scheduler/queueing/line_views.h"

namespace berth::scheduler {

struct Forecast {
  std::optional<Time> start;
  // The job has the reservation, so only something more urgent can make it later.
  bool is_promise = false;
  std::string_view why_not;
  // It goes by how long earlier jobs took.
  bool is_learned = false;
  // Beside a promise: the earlier time that those suggest.
  std::optional<Time> likely_start;
  // It has the reservation, but a cheaper job may yet take that.
  bool may_be_overtaken = false;
};

// When jobs that lack only room would start, were every job to run as long as expected. For any but
// the reserved job this plays out the line in today's order, on a trial, and is no promise.
//
// One play gives the times of all the jobs near the front of a pool, and all callers share it.
class Forecaster {
 public:
  struct Parts {
    jobdb::JobDb& jobs;
    const Capacity& capacity;
    const Runs& runs;
    const Demand& demand;
    const Reservations& reservations;
    const ChangeTracker& changes;
    const ShareTree& shares;
    Lines& lines;
    const NodeFinder& nodes;
    const BackfillRules& backfill;
    const EarliestFitFinder& earliest;
    Plan& plan;
    WorkMeter& work;
    const RunHistory& history;
  };

  explicit Forecaster(const Parts& parts) : parts_(parts) {}

  [[nodiscard]] Forecast forecast(JobId job, const PoolOption& option);
  // The jobs that a play starts after the reserved ones, in that order.
  [[nodiscard]] std::vector<JobInLine> list_front(const Pool& pool) const;
  // When a play takes it to end. That may not be `is_known`.
  [[nodiscard]] Time likely_end(const Allocation& run) const;

 private:
  struct Play {
    Version of = 0;
    Time at;
    Work cost = 0;
    absl::flat_hash_map<JobId, Time> starts;
    // Why it has no time for the jobs that come later.
    std::string_view stopped_by;
    // Some job was taken to end before its limit.
    bool is_learned = false;
    // Their nodes will have closed before they have room.
    absl::flat_hash_set<JobId> shut_out;
  };

  [[nodiscard]] Forecast forecast_by_play(JobId job, const Pool& pool);
  [[nodiscard]] Forecast forecast_reserved(const Reservation& reservation);
  // Returns whether any run is likely to end before its limit.
  bool suppose_likely_ends(Plan::Trial& trial, const Pool& pool) const;
  [[nodiscard]] bool is_fresh(const Play& play, const Pool& pool, JobId job) const;
  [[nodiscard]] std::uint32_t likely_seconds(const Allocation& run) const;
  [[nodiscard]] Play play(const Pool& pool);
  [[nodiscard]] EarliestFit find_fit(const Candidate& candidate, const PoolOption& home,
                                     const Territory& territory, Time not_before) const;
  void suppose_running(Plan::Trial& trial, const Lane& lane, const PoolOption& home,
                       const Bindings& bindings, Time ends) const;

  const Parts parts_;
  ById<Play> plays_;
};

}  // namespace berth::scheduler
