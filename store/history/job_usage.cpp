#include "store/history/job_usage.h"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "store/schema/codec.h"

namespace berth::store {
namespace {

using UsageList = google::protobuf::RepeatedPtrField<v1::Usage>;
using Requests = std::map<Digest, ResourceList>;

// One row for each job and resource.
std::string select_measured(const std::string& jobs) {
  return fmt::format(R"(
    SELECT j.id, j.queue, coalesce(j.owner, '') AS owner, r.key, u.resource, u.total / u.samples AS mean, u.peak,
           coalesce(millis(coalesce(r.ended_at, now())) - millis(r.started_at), 0) / 3600000.0::float8 AS hours
    FROM {} j JOIN runs r ON r.id = j.latest_run JOIN run_usage u ON u.run = r.id)",
                     jobs);
}

// Some jobs with one key, and their use of one resource.
struct Measured {
  std::string resource;
  std::int64_t jobs = 0;
  double mean = 0;
  double peak = 0;
  double hours = 0;
  double used_hours = 0;

  static Measured of(Row& row) {
    return {row.text(), row.integer(), row.real(), row.real(), row.real(), row.real()};
  }

  // Only measured resources count as requested, so that a missing exporter does not look like
  // waste.
  void add_to(v1::Usage& usage, const ResourceList& request) const {
    const double each = to_whole_units(resource, request.get(resource));
    v1::Usage::Resource& figures = (*usage.mutable_resources())[resource];
    figures.set_requested(figures.requested() +
                          to_whole_units(resource, Wide{request.get(resource)} * jobs));
    figures.set_mean(figures.mean() + mean);
    figures.set_peak(figures.peak() + peak);
    const double idle = std::max(each * hours - used_hours, 0.0);
    if (resource == resource::gpu) usage.set_idle_gpu_hours(usage.idle_gpu_hours() + idle);
    if (resource == resource::cpu) usage.set_idle_cpu_hours(usage.idle_cpu_hours() + idle);
  }
};

// Gives the requests of all the jobs. Jobs that use more CPU than they asked for are summed apart,
// so that they hide no others' waste.
Result<Requests> add_group_usage(Connection& connection, const JobFilter& filter,
                                 v1::UsageResponse& response) {
  Statement statement;
  const std::string sql = fmt::format(R"(
    WITH measured AS ({})
    SELECT queue, owner, c.jobs, g.key, k.definition, g.resource, g.jobs, g.mean, g.peak, g.hours, g.used
    FROM (SELECT queue, owner, key, resource, count(*) AS jobs, sum(mean) AS mean, sum(peak) AS peak,
                 sum(hours) AS hours, sum(mean * hours) AS used
          FROM measured GROUP BY queue, owner, key, resource, CASE resource WHEN 'cpu' THEN ceil(mean * 100) END) g
    JOIN (SELECT queue, owner, count(DISTINCT id) AS jobs FROM measured GROUP BY queue, owner) c
    USING (queue, owner) JOIN scheduling_keys k ON k.id = g.key)",
                                      select_measured(select_jobs(filter, statement)));
  Requests requests;
  std::map<std::string, v1::Usage> queues;
  std::map<std::string, v1::Usage> owners;
  std::set<std::pair<std::string, std::string>> counted;
  Status decoded;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) {
    const std::string queue = row.text();
    const std::string owner = row.text();
    const std::int64_t jobs = row.integer();
    ResourceList& request = requests[row.id<Digest>()];
    const Status read =
        decode_key(row.bytes()).map([&](const auto& key) { request = key.request; });
    if (!read) decoded = read;
    const Measured measured = Measured::of(row);
    const bool is_new = counted.emplace(queue, owner).second;
    queues[queue].set_queue(queue);
    owners[owner].set_owner(owner);
    for (v1::Usage* group : {&queues[queue], &owners[owner]}) {
      if (is_new) group->set_jobs(group->jobs() + jobs);
      measured.add_to(*group, request);
    }
  }));
  BERTH_TRY(decoded);
  for (auto& [name, usage] : queues) *response.add_queues() = std::move(usage);
  for (auto& [name, usage] : owners) *response.add_owners() = std::move(usage);
  return requests;
}

// A query for the ids of the jobs to list. Requests are stored as messages, so Postgres is told
// them.
std::string choose_jobs(const std::string& jobs, std::size_t limit, UsageOrder order,
                        const Requests& requests, Statement& statement) {
  if (order == UsageOrder::newest) {
    return fmt::format(
        "SELECT id FROM {} j WHERE latest_run IN (SELECT run FROM run_usage) ORDER BY id DESC "
        "LIMIT {}",
        jobs, limit);
  }
  std::vector<Digest> keys;
  std::vector<double> gpus;
  std::vector<double> cpus;
  for (const auto& [key, request] : requests) {
    keys.push_back(key);
    gpus.push_back(to_whole_units(resource::gpu, request.get(resource::gpu)));
    cpus.push_back(to_whole_units(resource::cpu, request.get(resource::cpu)));
  }
  const std::vector<std::string> lists{statement.bind_all(keys), statement.bind_all(gpus),
                                       statement.bind_all(cpus)};
  return fmt::format(R"(
    SELECT id FROM ({}) m JOIN unnest({}) k (key, gpus, cpus) USING (key) GROUP BY id
    ORDER BY sum(CASE resource WHEN 'nvidia.com/gpu' THEN greatest(gpus - mean, 0) * hours ELSE 0 END) DESC,
             sum(CASE resource WHEN 'cpu' THEN greatest(cpus - mean, 0) * hours ELSE 0 END) DESC, id DESC
    LIMIT {})",
                     select_measured(jobs), fmt::join(lists, ", "), limit);
}

Status add_job_usage(Connection& connection, const JobFilter& filter, std::size_t limit,
                     UsageOrder order, const Requests& requests, UsageList& jobs) {
  Statement statement;
  const std::string chosen =
      choose_jobs(select_jobs(filter, statement), limit, order, requests, statement);
  const std::string sql =
      fmt::format(R"(
    SELECT id, queue, owner, key, resource, 1, mean, peak, hours, mean * hours FROM ({}) m ORDER BY id DESC)",
                  select_measured("(SELECT * FROM jobs WHERE id = ANY (ARRAY(" + chosen + ")))"));
  return statement.run(connection, sql, [&](Row& row) {
    const std::string id = to_text(row.id<JobId>());
    const std::string queue = row.text();
    const std::string owner = row.text();
    const auto request = requests.find(row.id<Digest>());
    // Its first report came after the sums were read.
    if (request == requests.end()) return;
    v1::Usage& job = jobs.empty() || jobs.rbegin()->job_id() != id ? *jobs.Add() : *jobs.rbegin();
    job.set_job_id(id);
    job.set_queue(queue);
    job.set_owner(owner);
    job.set_jobs(1);
    Measured::of(row).add_to(job, request->second);
  });
}

void sort_by_waste(UsageList& list) {
  std::stable_sort(list.pointer_begin(), list.pointer_end(),
                   [](const v1::Usage* a, const v1::Usage* b) {
                     return std::pair(a->idle_gpu_hours(), a->idle_cpu_hours()) >
                            std::pair(b->idle_gpu_hours(), b->idle_cpu_hours());
                   });
}

}  // namespace

Result<v1::UsageResponse> measure_usage(Connection& connection, const JobFilter& filter,
                                        std::size_t job_limit, UsageOrder order) {
  v1::UsageResponse response;
  BERTH_ASSIGN(const Requests requests, add_group_usage(connection, filter, response));
  if (requests.empty()) return response;
  BERTH_TRY(
      add_job_usage(connection, filter, job_limit, order, requests, *response.mutable_jobs()));
  if (order == UsageOrder::waste) {
    for (UsageList* list :
         {response.mutable_jobs(), response.mutable_queues(), response.mutable_owners()}) {
      sort_by_waste(*list);
    }
  }
  return response;
}

}  // namespace berth::store
