// Armada's queries about stored jobs. Ids that name no job are left out of the answer.

#include <set>

#include "model/text.h"
#include "server/api/services.h"
#include "server/messages/conversions.h"
#include "store/history/subjects.h"

namespace berth::server {
namespace {

Status check_id_count(const Services& services, const Strings& ids) {
  const std::uint32_t most = services.config->server.max_query_items;
  if (std::cmp_less_equal(ids.size(), most)) return {};
  return invalid("the query names {} ids; ask for at most {} at a time (queryApi.maxQueryItems)",
                 ids.size(), most);
}

Result<std::vector<store::JobRecord>> read_jobs(Services& services, const Caller& caller,
                                                store::JobFilter filter) {
  filter.among_queues = caller.watchable_queues;
  return services.database.read([&](store::Connection& database) {
    return store::find_jobs(database, filter, services.config->server.max_query_items);
  });
}

Result<std::vector<store::JobRecord>> read_jobs(Services& services, const Caller& caller,
                                                const Strings& ids) {
  BERTH_TRY(check_id_count(services, ids));
  return read_jobs(services, caller, {.ids = valid_job_ids(ids)});
}

api::JobRunDetails detail(const store::RunRecord& record) {
  const Run& run = record.run;
  api::JobRunDetails details;
  details.set_run_id(to_text(run.id));
  details.set_job_id(to_text(run.job));
  details.set_state(to_wire(run.state));
  details.set_cluster(run.placement->address.executor);
  details.set_node(run.placement->address.node);
  set_time(details, &api::JobRunDetails::mutable_leased_ts, run.leased_at);
  set_time(details, &api::JobRunDetails::mutable_pending_ts, run.pending_at);
  set_time(details, &api::JobRunDetails::mutable_started_ts, run.started_at);
  set_time(details, &api::JobRunDetails::mutable_finished_ts, run.ended_at);
  for (const auto& [port, address] : record.ingress_addresses) {
    (*details.mutable_ingress_addresses())[port] = address;
  }
  return details;
}

api::JobDetails detail(const store::JobRecord& job) {
  api::JobDetails details;
  details.set_job_id(to_text(job.id));
  details.set_queue(job.job_set.queue);
  details.set_jobset(job.job_set.name);
  details.set_namespace_(job.key->pod_namespace);
  details.set_state(to_wire(job.state));
  set_time(details, &api::JobDetails::mutable_submitted_ts, job.id.made_at());
  set_time(details, &api::JobDetails::mutable_last_transition_ts, job.changed_at);
  if (job.latest_run) details.set_latest_run_id(to_text(job.latest_run->run.id));
  if (job.state == JobState::cancelled) {
    set_time(details, &api::JobDetails::mutable_cancel_ts, job.changed_at);
    details.set_cancel_reason(job.reason);
    details.set_cancel_user(job.cancelled_by);
  }
  return details;
}

// An array runs from when its first task starts until its last has ended.
Result<api::JobState> state_of_array(Services& services, const Caller& caller, JobId array) {
  BERTH_ASSIGN(const auto counts, services.database.read([&](store::Connection& database) {
    return store::count_jobs(database,
                             {.arrays = {array}, .among_queues = caller.watchable_queues});
  }));
  if (counts.size() <= 1) return counts.empty() ? api::UNKNOWN : to_wire(counts.begin()->first);
  return is_final(counts.begin()->first) ? api::FAILED : api::RUNNING;
}

// Clients read a missing entry as QUEUED, so every id that was asked for gets one.
Result<api::JobStatusResponse> get_job_status(Services& services, const Caller& caller,
                                              const api::JobStatusRequest& request) {
  BERTH_ASSIGN(const auto jobs, read_jobs(services, caller, request.job_ids()));
  std::map<std::optional<JobId>, api::JobState> states;
  for (const store::JobRecord& job : jobs) states[job.id] = to_wire(job.state);
  std::vector<JobId> others;
  for (const std::string& text : request.job_ids()) {
    const std::optional<JobId> id = parse_job_id(text);
    if (states.try_emplace(id, api::UNKNOWN).second && id) others.push_back(*id);
  }
  if (!others.empty()) {
    BERTH_ASSIGN(const store::Subjects found,
                 services.database.read([&](store::Connection& database) {
                   return store::find_subjects(database, others);
                 }));
    for (const auto& [id, subject] : found) {
      if (!subject.is_array()) continue;
      BERTH_ASSIGN(states[id], state_of_array(services, caller, id));
    }
  }
  api::JobStatusResponse response;
  for (const std::string& id : request.job_ids())
    (*response.mutable_job_states())[id] = states[parse_job_id(id)];
  return response;
}

Result<api::JobStatusResponse> get_status_by_uri(
    Services& services, const Caller& caller,
    const api::JobStatusUsingExternalJobUriRequest& request) {
  BERTH_TRY(spec::validate_job_set({request.queue(), request.jobset()}));
  if (request.external_job_uri().empty() || !is_clean(request.external_job_uri())) {
    return invalid("external_job_uri is empty or holds a NUL; give the one that was submitted");
  }
  BERTH_ASSIGN(const auto jobs, read_jobs(services, caller,
                                          {.queue = request.queue(),
                                           .job_set = request.jobset(),
                                           .external_uri = request.external_job_uri()}));
  api::JobStatusResponse response;
  for (const store::JobRecord& job : jobs) {
    (*response.mutable_job_states())[to_text(job.id)] = to_wire(job.state);
  }
  return response;
}

Result<api::JobDetailsResponse> get_job_details(Services& services, const Caller& caller,
                                                const api::JobDetailsRequest& request) {
  BERTH_ASSIGN(const auto jobs, read_jobs(services, caller, request.job_ids()));
  api::JobDetailsResponse response;
  auto& by_id = *response.mutable_job_details();
  std::vector<JobId> ids;
  std::vector<SpecId> spec_ids;
  for (const store::JobRecord& job : jobs) {
    by_id[to_text(job.id)] = detail(job);
    ids.push_back(job.id);
    spec_ids.push_back(job.spec);
  }
  if (request.expand_job_spec()) {
    BERTH_ASSIGN(auto specs, services.specs.read(spec_ids));
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      *by_id[to_text(ids[i])].mutable_job_spec() =
          spec::make_job(std::move(specs[i].item), ids[i], jobs[i].job_set, specs[i].submitter);
    }
  }
  if (request.expand_job_run()) {
    BERTH_ASSIGN(const auto runs, services.database.read([&](store::Connection& database) {
      return store::find_runs_of(database, ids);
    }));
    // Newest first, for clients that take the first for the latest.
    for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
      *by_id[to_text(run->run.job)].add_job_runs() = detail(*run);
    }
  }
  return response;
}

Result<api::JobErrorsResponse> get_job_errors(Services& services, const Caller& caller,
                                              const api::JobErrorsRequest& request) {
  BERTH_ASSIGN(const auto jobs, read_jobs(services, caller, request.job_ids()));
  api::JobErrorsResponse response;
  for (const store::JobRecord& job : jobs) {
    (*response.mutable_job_errors())[to_text(job.id)] =
        job.state == JobState::cancelled ? "" : job.reason;
  }
  return response;
}

Result<api::JobRunDetailsResponse> get_run_details(Services& services, const Caller& caller,
                                                   const api::JobRunDetailsRequest& request) {
  BERTH_TRY(check_id_count(services, request.run_ids()));
  std::vector<RunId> ids;
  for (const std::string& text : request.run_ids()) {
    if (const std::optional<RunId> id = parse_run_id(text)) ids.push_back(*id);
  }
  BERTH_ASSIGN(const auto runs, services.database.read([&](store::Connection& database) {
    return store::find_runs(database, ids);
  }));
  std::set<JobId> visible;
  for (const store::RunRecord& run : runs) visible.insert(run.run.job);
  if (caller.watchable_queues) {
    BERTH_ASSIGN(const auto jobs,
                 read_jobs(services, caller, {.ids = std::vector(visible.begin(), visible.end())}));
    visible.clear();
    for (const store::JobRecord& job : jobs) visible.insert(job.id);
  }
  api::JobRunDetailsResponse response;
  for (const store::RunRecord& run : runs) {
    if (!visible.contains(run.run.job)) continue;
    (*response.mutable_job_run_details())[to_text(run.run.id)] = detail(run);
  }
  return response;
}

}  // namespace

void add_job_detail_methods(Router& router) {
  router.add("api.Jobs.GetJobStatus", get_job_status);
  router.add("api.Jobs.GetJobStatusUsingExternalJobUri", get_status_by_uri);
  router.add("api.Jobs.GetJobDetails", get_job_details);
  router.add("api.Jobs.GetJobErrors", get_job_errors);
  router.add("api.Jobs.GetJobRunDetails", get_run_details);
}

}  // namespace berth::server
