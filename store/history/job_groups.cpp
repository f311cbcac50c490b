#include "store/history/job_groups.h"

namespace berth::store {
namespace {

// SQL for what the jobs of a group have in common. Names are looked up as late as can be.
struct Grouping {
  // These two are columns of a job.
  std::string_view scope = "''";
  std::string_view value;
  // Values with the same key make one group.
  std::string_view key = "value";
  // These two are for each group of the page.
  std::string_view within = "scope";
  std::string_view name = "key";
};

Grouping grouping_by(v1::GroupJobsRequest::By by) {
  switch (by) {
    case v1::GroupJobsRequest::JOB_SET:
      return {.scope = "queue",
              .value = "job_set",
              .name = "(SELECT name FROM job_sets WHERE id = key)"};
    case v1::GroupJobsRequest::OWNER:
      return {.value = "owner", .key = "coalesce(value, '')"};
    case v1::GroupJobsRequest::POOL:
      return {.value = "pool_place",
              .key = "coalesce((SELECT pool FROM places WHERE id = value), '')"};
    case v1::GroupJobsRequest::CLUSTER:
      return {.value = "pool_place",
              .key = "coalesce((SELECT executor FROM places WHERE id = value), '')"};
    case v1::GroupJobsRequest::NODE:
      return {.value = "node_place",
              .key = "coalesce(value, 0)",
              .within = "(SELECT executor FROM places WHERE id = key)",
              .name = "(SELECT node FROM places WHERE id = key)"};
    default:
      BERTH_CHECK(by == v1::GroupJobsRequest::QUEUE);
      return {.value = "queue"};
  }
}

}  // namespace

Result<JobGroupPage> group_jobs(Connection& connection, const JobFilter& filter,
                                v1::GroupJobsRequest::By by, std::uint32_t skip,
                                std::size_t limit) {
  const Grouping grouping = grouping_by(by);
  Statement statement;
  BERTH_ASSIGN(const std::string jobs, select_all_jobs(connection, filter, statement));
  const std::string sql = fmt::format(R"(
    WITH counted AS (
      SELECT scope, {} AS key, state, jobs, newest
      FROM (SELECT {}::text AS scope, {} AS value, state, count(*) AS jobs,
                   max(submitted_at) AS newest FROM {} j GROUP BY 1, 2, 3) by_value),
    groups AS (SELECT scope, key, sum(jobs::float8) AS size FROM counted GROUP BY scope, key),
    page AS (SELECT *, row_number() OVER (ORDER BY size DESC, scope, key) AS place
             FROM (TABLE groups ORDER BY size DESC, scope, key OFFSET {} LIMIT {}) some_groups)
    SELECT place, (SELECT count(*) FROM groups), {}, {}, millis(newest), state, jobs
    FROM page JOIN counted USING (scope, key) ORDER BY place)",
                                      grouping.key, grouping.scope, grouping.value, jobs, skip,
                                      limit, grouping.within, grouping.name);
  JobGroupPage page;
  BERTH_TRY(run_scan(connection, statement, sql, [&](Row& row) {
    page.groups.resize(row.integer());
    page.total = row.integer();
    JobGroup& group = page.groups.back();
    group.within = row.text();
    group.name = row.text();
    group.last_submitted = std::max(group.last_submitted, row.time());
    const auto state = static_cast<JobState>(row.integer());
    group.by_state[state] += row.integer();
  }));
  return page;
}

}  // namespace berth::store
