// Our own view of stored jobs: lists, counts, groups, descriptions, usage and latency.

#include "server/api/services.h"
#include "server/messages/conversions.h"
#include "store/history/job_groups.h"
#include "store/history/job_statistics.h"

namespace berth::server {
namespace {

std::size_t jobs_per_page(std::uint32_t asked) { return asked == 0 ? 100 : std::min(asked, 5000U); }

v1::RunSummary summarize(const store::RunRecord& record) {
  const Run& run = record.run;
  v1::RunSummary summary;
  summary.set_run_id(to_text(run.id));
  summary.set_state(to_wire(run.state));
  summary.set_pool(run.placement->pool);
  summary.set_cluster(run.placement->address.executor);
  summary.set_node(run.placement->address.node);
  set_time(summary, &v1::RunSummary::mutable_leased, run.leased_at);
  set_time(summary, &v1::RunSummary::mutable_pending, run.pending_at);
  set_time(summary, &v1::RunSummary::mutable_started, run.started_at);
  set_time(summary, &v1::RunSummary::mutable_ended, run.ended_at);
  summary.set_reason(record.failure.message());
  summary.set_cause(record.failure.cause());
  summary.set_failure_category(record.failure.category());
  summary.set_failure_subcategory(record.failure.subcategory());
  summary.mutable_ingress_addresses()->insert(record.ingress_addresses.begin(),
                                              record.ingress_addresses.end());
  for (const api::ContainerStatus& container : record.failure.containers()) {
    if (summary.exit_code() == 0) summary.set_exit_code(container.exitcode());
  }
  return summary;
}

v1::JobSummary summarize(const store::JobRecord& job) {
  v1::JobSummary summary;
  summary.set_job_id(to_text(job.id));
  summary.set_queue(job.job_set.queue);
  summary.set_job_set(job.job_set.name);
  summary.set_client_id(job.client_id);
  summary.set_owner(job.owner);
  summary.set_state(to_wire(job.state));
  summary.set_priority(job.priority);
  summary.set_priority_class(job.key->priority_class);
  summary.set_namespace_(job.key->pod_namespace);
  set_amounts(*summary.mutable_request(), job.key->request);
  summary.set_gang_id(job.gang_id);
  set_time(summary, &v1::JobSummary::mutable_submitted, job.id.made_at());
  set_time(summary, &v1::JobSummary::mutable_last_change, job.changed_at);
  summary.set_reason(job.reason);
  if (job.latest_run) *summary.mutable_latest_run() = summarize(*job.latest_run);
  return summary;
}

// A page token is the id of the last job on the page before.
Result<v1::JobList> list_jobs(Services& services, const Caller& caller,
                              const v1::ListJobsRequest& request) {
  BERTH_ASSIGN(store::JobFilter filter, to_filter(request.filter(), caller.watchable_queues));
  if (!request.page_token().empty()) {
    const std::optional<JobId> last = parse_job_id(request.page_token());
    if (!last || last->empty()) return invalid("page_token is not one that ListJobs gave out");
    filter.below = filter.below.empty() ? *last : std::min(filter.below, *last);
  }
  const std::size_t size = jobs_per_page(request.page_size());
  BERTH_ASSIGN(auto jobs, services.database.read([&](store::Connection& database) {
    return store::find_jobs(database, filter, size + 1);
  }));
  v1::JobList list;
  if (jobs.size() > size) {
    jobs.pop_back();
    list.set_next_page_token(to_text(jobs.back().id));
  }
  for (const store::JobRecord& job : jobs) *list.add_jobs() = summarize(job);
  return list;
}

void set_state_counts(google::protobuf::Map<std::string, std::uint64_t>& by_name,
                      const std::map<JobState, std::uint64_t>& counts) {
  for (const auto& [state, count] : counts) by_name[std::string(to_text(state))] = count;
}

Result<v1::JobCounts> count_jobs(Services& services, const Caller& caller,
                                 const v1::JobFilter& request) {
  BERTH_ASSIGN(const store::JobFilter filter, to_filter(request, caller.watchable_queues));
  BERTH_ASSIGN(const auto counts, services.database.read([&](store::Connection& database) {
    return store::count_jobs(database, filter);
  }));
  v1::JobCounts response;
  set_state_counts(*response.mutable_by_state(), counts);
  return response;
}

Result<v1::JobGroupList> group_jobs(Services& services, const Caller& caller,
                                    const v1::GroupJobsRequest& request) {
  if (!v1::GroupJobsRequest::By_IsValid(request.by())) {
    return invalid("by: give QUEUE, JOB_SET, OWNER, POOL, CLUSTER or NODE");
  }
  BERTH_ASSIGN(const store::JobFilter filter, to_filter(request.filter(), caller.watchable_queues));
  BERTH_ASSIGN(const auto page, services.database.read([&](store::Connection& database) {
    return store::group_jobs(database, filter, request.by(), request.skip(),
                             jobs_per_page(request.page_size()));
  }));
  v1::JobGroupList list;
  list.set_total_groups(page.total);
  for (const store::JobGroup& group : page.groups) {
    v1::JobGroupList::Group& wire = *list.add_groups();
    wire.set_name(group.name);
    wire.set_within(group.within);
    set_state_counts(*wire.mutable_by_state(), group.by_state);
    set_time(wire, &v1::JobGroupList::Group::mutable_last_submitted, group.last_submitted);
  }
  return list;
}

Result<v1::JobDescription> describe_job(Services& services, const Caller& /*caller*/,
                                        const v1::JobRequest& request) {
  BERTH_ASSIGN(const store::JobRecord job, services.database.read([&](store::Connection& database) {
    return find_job(database, request.job_id());
  }));
  BERTH_ASSIGN(const auto runs, services.database.read([&](store::Connection& database) {
    return store::find_runs_of(database, std::array{job.id});
  }));
  BERTH_ASSIGN(auto specs, services.specs.read(std::array{job.spec}));

  v1::JobDescription description;
  *description.mutable_job() = summarize(job);
  for (const store::RunRecord& run : runs) *description.add_runs() = summarize(run);
  *description.mutable_spec() =
      spec::make_job(std::move(specs[0].item), job.id, job.job_set, specs[0].submitter);
  return description;
}

Result<v1::KnownClientIds> find_client_ids(Services& services, const Caller& /*caller*/,
                                           const v1::FindClientIdsRequest& request) {
  constexpr int most_ids = 100'000;
  BERTH_TRY(check_name("queue", request.queue()));
  if (request.client_ids_size() > most_ids) {
    return invalid("client_ids: has {} ids; ask for at most {} at a time",
                   request.client_ids_size(), most_ids);
  }
  std::vector<std::string> ids = to_vector(request.client_ids());
  std::erase_if(ids, [](const std::string& id) { return id.empty() || !is_clean(id); });
  BERTH_ASSIGN(const auto jobs, services.database.read([&](store::Connection& database) {
    return store::find_by_client_id(database, request.queue(), ids);
  }));
  v1::KnownClientIds known;
  for (const auto& [client_id, job] : jobs) {
    v1::KnownClientIds::Job& entry = (*known.mutable_jobs())[client_id];
    entry.set_job_id(to_text(job.id));
    entry.set_job_set(job.job_set);
  }
  return known;
}

Result<v1::UsageResponse> get_usage(Services& services, const Caller& caller,
                                    const v1::UsageRequest& request) {
  BERTH_ASSIGN(const store::JobFilter filter, to_filter(request.filter(), caller.watchable_queues));
  return services.database.read([&](store::Connection& database) {
    return store::measure_usage(database, filter, jobs_per_page(request.job_limit()));
  });
}

Result<v1::LatencyResponse> get_latency(Services& services, const Caller& caller,
                                        const v1::JobFilter& request) {
  BERTH_ASSIGN(const store::JobFilter filter, to_filter(request, caller.watchable_queues));
  return services.database.read(
      [&](store::Connection& database) { return store::measure_latency(database, filter); });
}

}  // namespace

void add_job_list_methods(Router& router) {
  router.add("berth.v1.Jobs.ListJobs", list_jobs);
  router.add("berth.v1.Jobs.CountJobs", count_jobs);
  router.add("berth.v1.Jobs.GroupJobs", group_jobs);
  router.add("berth.v1.Jobs.DescribeJob", describe_job);
  router.add("berth.v1.Jobs.FindClientIds", find_client_ids);
  router.add("berth.v1.Jobs.GetUsage", get_usage);
  router.add("berth.v1.Jobs.GetLatency", get_latency);
}

}  // namespace berth::server
