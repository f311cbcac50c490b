// Our own view of stored jobs: lists, counts, groups, descriptions, usage and latency.

#include "server/api/jobs/job_filters.h"
#include "server/api/jobs/job_summaries.h"
#include "server/messages/conversions.h"
#include "spec/jobs/job_metadata.h"
#include "store/history/job_groups.h"
#include "store/history/job_statistics.h"
#include "store/history/job_usage.h"
#include "store/history/subjects.h"
#include "store/jobs/conditions.h"

namespace berth::server {
namespace {

std::size_t jobs_per_page(std::uint32_t asked) { return asked == 0 ? 100 : std::min(asked, 5000U); }

// The counts are of the tasks that meet the filter.
Status summarize_array(store::Connection& database, JobId id, store::JobFilter filter,
                       v1::ArraySummary& summary) {
  BERTH_ASSIGN(const store::Subjects found, store::find_subjects(database, {&id, 1}));
  if (found.empty()) return {};
  summary = summarize(found.begin()->second.shape);
  filter.ids.reset();
  filter.arrays = {id};
  BERTH_ASSIGN(const auto counts, store::count_jobs(database, filter));
  set_state_counts(*summary.mutable_by_state(), counts);
  return {};
}

// Reads on below each array that it meets. Tasks that the filter names one by one stay apart.
Result<v1::JobList> read_page(store::Connection& database, store::JobFilter filter,
                              std::size_t size, bool folds_arrays) {
  v1::JobList list;
  for (bool has_more = true; std::exchange(has_more, false);) {
    const std::size_t wanted = size + 1 - list.jobs_size();
    const std::size_t at_once = folds_arrays ? std::min<std::size_t>(wanted, 200) : wanted;
    BERTH_ASSIGN(const auto jobs, store::find_jobs(database, filter, at_once));
    has_more = jobs.size() == at_once;
    for (const store::JobRecord& job : jobs) {
      if (!filter.below.empty() && job.id >= filter.below) continue;
      if (std::cmp_equal(list.jobs_size(), size)) {
        list.set_next_page_token(to_text(filter.below));
        return list;
      }
      v1::JobSummary& summary = *list.add_jobs() = summarize(job);
      const bool is_folded = folds_arrays && !job.array.empty() &&
                             std::ranges::count(filter.found_ids, job.id) == 0 &&
                             (!filter.ids || std::ranges::count(filter.arrays, job.array) > 0);
      if (is_folded)
        BERTH_TRY(summarize_array(database, job.array, filter, *summary.mutable_array()));
      filter.below = is_folded ? job.array : job.id;
    }
  }
  return list;
}

Result<v1::JobList> list_jobs(Services& services, const Caller& caller,
                              const v1::ListJobsRequest& request) {
  BERTH_ASSIGN(const store::JobFilter filter,
               read_filter(services, caller, request.filter(), request.page_token()));
  return services.history.read([&](store::Connection& database) -> Result<v1::JobList> {
    std::uint64_t tasks_to_come = 0;
    if (request.page_token().empty()) {
      BERTH_ASSIGN(tasks_to_come, store::count_tasks_to_come(database, filter));
    }
    BERTH_ASSIGN(v1::JobList list, read_page(database, filter, jobs_per_page(request.page_size()),
                                             request.fold_arrays()));
    list.set_tasks_to_come(tasks_to_come);
    return list;
  });
}

Result<v1::JobCounts> count_jobs(Services& services, const Caller& caller,
                                 const v1::JobFilter& request) {
  BERTH_ASSIGN(const store::JobFilter filter, read_filter(services, caller, request));
  BERTH_ASSIGN(const auto counts, services.history.read([&](store::Connection& database) {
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
  BERTH_ASSIGN(const store::JobFilter filter, read_filter(services, caller, request.filter()));
  BERTH_ASSIGN(const auto page, services.history.read([&](store::Connection& database) {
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

Status describe_ties(store::Connection& database, const store::JobRecord& job,
                     v1::JobDescription& description) {
  constexpr std::size_t most_dependencies = 1000;
  const JobId child = job.array.empty() ? job.id : job.array;
  if (!job.array.empty())
    BERTH_TRY(
        summarize_array(database, job.array, {}, *description.mutable_job()->mutable_array()));
  BERTH_ASSIGN(const store::ConditionsByChild found,
               store::read_conditions_of(database, {&child, 1}));
  if (found.empty()) return {};
  const std::span conditions = *found.begin()->second;
  for (const Condition& condition :
       conditions.first(std::min(conditions.size(), most_dependencies))) {
    v1::Dependency& dependency = *description.add_dependencies();
    dependency.set_kind(std::string(to_text(condition.kind)));
    for (const JobId parent : condition.parents) dependency.add_parent_ids(to_text(parent));
    if (description.ByteSizeLong() > 1 << 20) break;
  }
  return {};
}

Result<v1::JobDescription> describe_job(Services& services, const Caller& /*caller*/,
                                        const v1::JobRequest& request) {
  BERTH_ASSIGN(const store::JobRecord job, services.database.read([&](store::Connection& database) {
    return find_job_or_task(database, request.job_id());
  }));
  BERTH_ASSIGN(const auto runs, services.database.read([&](store::Connection& database) {
    return store::find_runs_of(database, std::array{job.id});
  }));
  BERTH_ASSIGN(auto specs, services.specs.read(std::array{job.spec}));

  BERTH_ASSIGN(
      v1::JobDescription description, services.database.read([&](store::Connection& database) {
        v1::JobDescription described;
        *described.mutable_job() = summarize(job);
        return describe_ties(database, job, described).map([&] { return std::move(described); });
      }));
  for (const store::RunRecord& run : runs) *description.add_runs() = summarize(run);
  *description.mutable_spec() =
      spec::make_job(std::move(specs[0].item), job.id, job.job_set, specs[0].submitter);
  return description;
}

Status describe_subject(store::Connection& database, const store::Resolution& found,
                        bool whole_gangs, v1::ResolvedJobs::Subject& wire) {
  if (found.subject.is_array()) {
    wire.set_array_id(to_text(found.subject.id));
  } else if (found.is_by_name || whole_gangs) {
    BERTH_ASSIGN(const auto members, store::find_gang(database, found.subject));
    for (const store::Subject& member : members) wire.add_job_ids(to_text(member.id));
  } else {
    wire.add_job_ids(to_text(found.subject.id));
  }
  return {};
}

Result<v1::ResolvedJobs> resolve_jobs(Services& services, const Caller& caller,
                                      const v1::ResolveJobsRequest& request) {
  constexpr int most_references = 100'000;
  if (request.references_size() > most_references) {
    return invalid("references: has {}; ask for at most {} at a time", request.references_size(),
                   most_references);
  }
  const store::Asker asker{clean_text(caller.user), caller.watchable_queues};
  return services.database.read([&](store::Connection& database) -> Result<v1::ResolvedJobs> {
    v1::ResolvedJobs resolved;
    BERTH_ASSIGN(const auto all,
                 store::resolve_references(database, to_vector(request.references()), asker));
    for (const Result<store::Resolution>& found : all) {
      BERTH_TRY(found);
      BERTH_TRY(
          describe_subject(database, *found, request.whole_gangs(), *resolved.add_subjects()));
    }
    if (request.job_set().empty()) return resolved;
    BERTH_ASSIGN(const auto queues,
                 store::find_queues_with_job_set(database, clean_text(request.job_set())));
    for (const std::string& queue : queues) {
      if (!asker.queues || std::ranges::count(*asker.queues, queue) > 0)
        resolved.add_queues_of_job_set(queue);
    }
    return resolved;
  });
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
  BERTH_ASSIGN(const store::JobFilter filter, read_filter(services, caller, request.filter()));
  return services.history.read([&](store::Connection& database) {
    return store::measure_usage(
        database, filter, jobs_per_page(request.job_limit()),
        request.by_waste() ? store::UsageOrder::waste : store::UsageOrder::newest);
  });
}

Result<v1::LatencyResponse> get_latency(Services& services, const Caller& caller,
                                        const v1::JobFilter& request) {
  BERTH_ASSIGN(const store::JobFilter filter, read_filter(services, caller, request));
  return services.history.read(
      [&](store::Connection& database) { return store::measure_latency(database, filter); });
}

}  // namespace

void add_job_list_methods(Router& router) {
  router.add("berth.v1.Jobs.ListJobs", list_jobs);
  router.add("berth.v1.Jobs.CountJobs", count_jobs);
  router.add("berth.v1.Jobs.GroupJobs", group_jobs);
  router.add("berth.v1.Jobs.ResolveJobs", resolve_jobs);
  router.add("berth.v1.Jobs.DescribeJob", describe_job);
  router.add("berth.v1.Jobs.FindClientIds", find_client_ids);
  router.add("berth.v1.Jobs.GetUsage", get_usage);
  router.add("berth.v1.Jobs.GetLatency", get_latency);
}

}  // namespace berth::server
