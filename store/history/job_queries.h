#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "berth/v1/executors.pb.h"
#include "model/run.h"
#include "store/history/job_selection.h"

// Lists and history, read from Postgres so that they never hold up scheduling.

namespace berth::store {

struct RunRecord {
  // Without its key.
  Run run;
  v1::Failure failure;
  std::map<std::int32_t, std::string> ingress_addresses;
};

struct JobRecord {
  JobId id;
  JobSet job_set;
  SpecId spec{};
  JobState state = JobState::queued;
  std::uint32_t priority = 0;
  KeyPtr key;
  std::string client_id;
  std::string owner;
  std::string gang_id;
  Time changed_at;
  std::string reason;
  std::string cancelled_by;
  // A task has those of its array.
  std::string name;
  std::string labels;
  bool held = false;
  // Empty unless it is a task.
  JobId array;
  std::uint32_t array_index = 0;
  std::uint32_t deadline_seconds = 0;
  std::optional<RunRecord> latest_run;
};

// Newest first.
[[nodiscard]] Result<std::vector<JobRecord>> find_jobs(Connection& connection,
                                                       const JobFilter& filter, std::size_t limit);

// For many more jobs than could be read in full.
struct JobStub {
  JobId id;
  JobId array;
  std::string queue;
  std::string owner;
  bool is_in_gang = false;
  // Of `berth run -i`.
  bool is_session = false;
};

// Newest first.
[[nodiscard]] Result<std::vector<JobStub>> find_job_stubs(Connection& connection,
                                                          const JobFilter& filter,
                                                          std::size_t limit);

// Tasks that have yet to be stored count as queued.
[[nodiscard]] Result<std::map<JobState, std::uint64_t>> count_jobs(Connection& connection,
                                                                   const JobFilter& filter);
[[nodiscard]] Result<std::uint64_t> count_tasks_to_come(Connection& connection,
                                                        const JobFilter& filter);

struct NamedJob {
  JobId id;
  std::string job_set;
};

// By client id, the queue's jobs that have one of these.
[[nodiscard]] Result<std::map<std::string, NamedJob>> find_by_client_id(
    Connection& connection, const std::string& queue, std::span<const std::string> client_ids);
// Of jobs and arrays, each queue once.
[[nodiscard]] Result<std::vector<std::string>> find_queues_of(Connection& connection,
                                                              std::span<const JobId> jobs);

// Both give the oldest first.
[[nodiscard]] Result<std::vector<RunRecord>> find_runs(Connection& connection,
                                                       std::span<const RunId> ids);
[[nodiscard]] Result<std::vector<RunRecord>> find_runs_of(Connection& connection,
                                                          std::span<const JobId> jobs);

}  // namespace berth::store
