#include "store/history/job_groups.h"

namespace berth::store {
namespace {

// SQL for what the jobs of a group have in common.
struct Grouping {
  std::string_view within = "''";
  std::string_view key;
  std::string_view name = "key";
};

Grouping grouping_by(v1::GroupJobsRequest::By by) {
  switch (by) {
    case v1::GroupJobsRequest::JOB_SET:
      return {"j.queue", "j.job_set", "(SELECT name FROM job_sets WHERE id = key)"};
    case v1::GroupJobsRequest::OWNER:
      return {.key = "coalesce(j.owner, '')"};
    case v1::GroupJobsRequest::POOL:
      return {.key = "coalesce(r.pool, '')"};
    case v1::GroupJobsRequest::CLUSTER:
      return {.key = "coalesce(r.executor, '')"};
    case v1::GroupJobsRequest::NODE:
      return {"coalesce(r.executor, '')", "coalesce(r.node, '')"};
    default:
      BERTH_CHECK(by == v1::GroupJobsRequest::QUEUE);
      return {.key = "j.queue"};
  }
}

}  // namespace

Result<JobGroupPage> group_jobs(Connection& connection, const JobFilter& filter,
                                v1::GroupJobsRequest::By by, std::uint32_t skip,
                                std::size_t limit) {
  const Grouping grouping = grouping_by(by);
  Statement statement;
  // Postgres leaves out the join if no column of `runs` is read.
  const std::string sql = fmt::format(R"(
    WITH counted AS (
      SELECT {}::text AS scope, {} AS key, j.state, count(*) AS jobs, max(j.submitted_at) AS newest
      FROM {} j LEFT JOIN runs r ON r.id = j.latest_run GROUP BY 1, 2, 3),
    page AS (
      SELECT scope, key, max(newest) AS newest, count(*) OVER () AS total,
             row_number() OVER (ORDER BY sum(jobs) DESC, scope, key) AS place
      FROM counted GROUP BY scope, key ORDER BY place OFFSET {} LIMIT {})
    SELECT place, total, scope, {}, millis(page.newest), state, jobs
    FROM page JOIN counted USING (scope, key) ORDER BY place)",
                                      grouping.within, grouping.key, select_jobs(filter, statement),
                                      skip, limit, grouping.name);
  JobGroupPage page;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) {
    page.groups.resize(row.integer() - skip);
    page.total = row.integer();
    JobGroup& group = page.groups.back();
    group.within = row.text();
    group.name = row.text();
    group.last_submitted = row.time();
    const auto state = static_cast<JobState>(row.integer());
    group.by_state[state] = row.integer();
  }));
  return page;
}

}  // namespace berth::store
