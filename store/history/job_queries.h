#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "berth/v1/executors.pb.h"
#include "model/run.h"
#include "store/postgres/sql.h"

// Lists and history, read from Postgres so that they never hold up scheduling.

namespace berth::store {

// A job must meet every field that is set.
struct JobFilter {
  // With either of these two, a job must be in one of them.
  std::optional<std::vector<JobId>> ids;
  std::vector<JobId> arrays;
  // All that the caller may see.
  std::optional<std::vector<std::string>> among_queues;
  std::string queue;
  std::string job_set;
  std::string owner;
  std::string external_uri;
  std::vector<std::string> gang_ids;
  std::optional<std::vector<JobState>> states;
  // Ids start with the time of submission, so these bound both pages and times.
  JobId from;
  JobId below;
  // These concern the latest run.
  std::string pool;
  std::string executor;
  std::string node;
  std::string name;
  // Each KEY=VALUE or KEY.
  std::vector<std::string> labels;
  Time ended_from;
  Time ended_until;
};

// As the column `labels` has them.
[[nodiscard]] std::string encode_labels(
    const google::protobuf::Map<std::string, std::string>& labels);

// A subquery, in parentheses, with the rows of `jobs` that meet the filter. If `newest` is not
// zero, it has at least that many of the newest, newest first.
[[nodiscard]] std::string select_jobs(const JobFilter& filter, Statement& statement,
                                      std::size_t newest = 0);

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
