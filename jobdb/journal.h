#pragma once

#include <cstdint>
#include <utility>

#include "jobdb/job_db.h"
#include "model/changes.h"

namespace berth::jobdb {

// The state machines of jobs and runs. Every change of state goes through here, so that none can
// go unrecorded. The references that it returns last until its next call.
class Journal {
 public:
  explicit Journal(const JobDb& jobs) : jobs_(jobs) {}

  // Records the job as it stands.
  JobUpdate& update(Job& job);
  // A live job may go to any later state, or back to `queued`.
  JobUpdate& move(Job& job, JobState state);
  // A run only moves forward. Both stamp the time of the new state, which is final for `close`.
  void move(Run& run, RunState state, Time at);
  void close(Job& job, Run& run, RunState state, Time at, FailurePtr failure);
  // Records a new run, and that its job is leased.
  void open(Job& job, const Run& run);

  JobEvent& event(EventKind kind, const Job& job, Time now, const Run* run = nullptr);
  // For a job that was stored but cannot be taken in.
  void reject(const NewJob& job, FailurePtr failure, Time now);

  void send(Lease lease) { changes_.leases.push_back(std::move(lease)); }
  void send(Stop stop) { changes_.stops.push_back(std::move(stop)); }

  void update(const ArrayUpdate& array) { changes_.arrays.push_back(array); }
  void settle_conditions(JobId owner) { changes_.settled_conditions.push_back(owner); }
  void inquire(JobId parent) { changes_.inquiries.push_back(parent); }

  // Counts the calls of `take`.
  [[nodiscard]] std::uint64_t batch() const { return batch_; }
  [[nodiscard]] Changes take();

 private:
  const JobDb& jobs_;
  Changes changes_;
  std::uint64_t batch_ = 1;
};

[[nodiscard]] FailurePtr make_failure(Cause cause, std::string_view message);

}  // namespace berth::jobdb
