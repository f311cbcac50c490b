#include "store/history/job_groups.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

namespace berth::store {
namespace {

// SQL for what the jobs of a group have in common. Names are looked up as late as can be.
struct Grouping {
  // These two are columns of a job.
  std::string_view scope = "''";
  std::string_view value;
  // Values with the same key make one group.
  std::string_view key = "value";
  // For each group of the page.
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
    default:
      BERTH_CHECK(by == v1::GroupJobsRequest::QUEUE);
      return {.value = "queue"};
  }
}

// The jobs in one state on one node. Place 0 has those that never ran.
struct NodeCount {
  std::int32_t place = 0;
  JobState state = JobState::queued;
  std::int64_t jobs = 0;
  Time newest;
};

// Largest first.
std::vector<std::int32_t> rank_places(const std::vector<NodeCount>& counts) {
  absl::flat_hash_map<std::int32_t, std::int64_t> sizes(counts.size());
  for (const NodeCount& count : counts) sizes[count.place] += count.jobs;
  std::vector<std::pair<std::int32_t, std::int64_t>> ranked(sizes.begin(), sizes.end());
  std::ranges::sort(ranked, {},
                    [](const auto& each) { return std::pair(-each.second, each.first); });
  std::vector<std::int32_t> places;
  places.reserve(ranked.size());
  for (const auto& [place, size] : ranked) places.push_back(place);
  return places;
}

// Nodes are many, and one Postgres process would take longer to rank them than to send them all.
Result<JobGroupPage> group_by_node(Connection& connection, const JobFilter& filter,
                                   std::uint32_t skip, std::size_t limit) {
  Statement scan;
  BERTH_ASSIGN(const std::string jobs, select_all_jobs(connection, filter, scan));
  const std::string sql = fmt::format(
      "SELECT node_place, state, count(*), millis(max(submitted_at)) FROM {} j GROUP BY 1, 2",
      jobs);
  std::vector<NodeCount> counts;
  BERTH_TRY(run_scan(connection, scan, sql, [&](Row& row) {
    counts.push_back({static_cast<std::int32_t>(row.integer()),
                      static_cast<JobState>(row.integer()), row.integer(), row.time()});
  }));
  const std::vector<std::int32_t> ranked = rank_places(counts);
  if (skip >= ranked.size()) return JobGroupPage();
  const auto shown = std::span(ranked).subspan(skip, std::min(limit, ranked.size() - skip));

  JobGroupPage page{std::vector<JobGroup>(shown.size()), ranked.size()};
  absl::flat_hash_map<std::int64_t, JobGroup*> groups;
  for (std::size_t i = 0; i < shown.size(); ++i) groups[shown[i]] = &page.groups[i];
  for (const NodeCount& count : counts) {
    const auto found = groups.find(count.place);
    if (found == groups.end()) continue;
    JobGroup& group = *found->second;
    group.last_submitted = std::max(group.last_submitted, count.newest);
    group.by_state[count.state] = count.jobs;
  }
  Statement lookup;
  const std::string names =
      "SELECT id, executor, node FROM places WHERE id = ANY (" + lookup.bind_all(shown) + ")";
  BERTH_TRY(lookup.run(connection, names, [&](Row& row) {
    JobGroup& group = *groups.at(row.integer());
    group.within = row.text();
    group.name = row.text();
  }));
  return page;
}

}  // namespace

Result<JobGroupPage> group_jobs(Connection& connection, const JobFilter& filter,
                                v1::GroupJobsRequest::By by, std::uint32_t skip,
                                std::size_t limit) {
  if (by == v1::GroupJobsRequest::NODE) return group_by_node(connection, filter, skip, limit);
  const Grouping grouping = grouping_by(by);
  Statement statement;
  BERTH_ASSIGN(const std::string jobs, select_all_jobs(connection, filter, statement));
  const std::string sql =
      fmt::format(R"(
    WITH counted AS (
      SELECT scope, {} AS key, state, jobs, newest
      FROM (SELECT {}::text AS scope, {} AS value, state, count(*) AS jobs,
                   max(submitted_at) AS newest FROM {} j GROUP BY 1, 2, 3) by_value),
    groups AS (SELECT scope, key, sum(jobs::float8) AS size FROM counted GROUP BY scope, key),
    page AS (SELECT *, row_number() OVER (ORDER BY size DESC, scope, key) AS place
             FROM (TABLE groups ORDER BY size DESC, scope, key OFFSET {} LIMIT {}) some_groups)
    SELECT place, (SELECT count(*) FROM groups), scope, {}, millis(newest), state, jobs
    FROM page JOIN counted USING (scope, key) ORDER BY place)",
                  grouping.key, grouping.scope, grouping.value, jobs, skip, limit, grouping.name);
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
