#pragma once

#include <optional>
#include <string>
#include <vector>

#include <google/protobuf/map.h>

#include "model/job.h"
#include "store/postgres/sql.h"

// The SQL that picks the jobs of a filter.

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
  // A name or a client id. Jobs and arrays among `found_ids` meet it too.
  std::string search;
  std::vector<JobId> found_ids;
  std::optional<bool> held;
};

// As the column `labels` has them.
[[nodiscard]] std::string encode_labels(
    const google::protobuf::Map<std::string, std::string>& labels);

// A subquery, in parentheses, with the rows of `jobs` that meet the filter. If `newest` is not
// zero, it has at least that many of the newest, newest first.
[[nodiscard]] std::string select_jobs(const JobFilter& filter, Statement& statement,
                                      std::size_t newest = 0);

// The same without order, for a query that reads them all. It first asks how best to.
[[nodiscard]] Result<std::string> select_all_jobs(Connection& connection, const JobFilter& filter,
                                                  Statement& statement);
// Runs a query that sums up many jobs.
[[nodiscard]] Status run_scan(Connection& connection, const Statement& statement,
                              const std::string& sql, const RowReader& read);

// A query for how many tasks match that have yet to be stored. All are queued, and none has run.
[[nodiscard]] std::string select_tasks_to_come(const JobFilter& filter, Statement& statement);

}  // namespace berth::store
