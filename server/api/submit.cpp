// Submitting jobs, and asking what would become of jobs that are not submitted.

#include <algorithm>

#include "model/text.h"
#include "server/api/services.h"
#include "server/messages/conversions.h"
#include "server/messages/encoded_jobs.h"
#include "spec/documents/field_error.h"
#include "spec/jobs/job_preparer.h"
#include "store/jobs/new_jobs.h"

namespace berth::server {
namespace {

Status check_namespaces(const v1::QueueDefinition& queue, std::span<const JobTraits> jobs) {
  const Strings& allowed = queue.allowed_namespaces();
  for (std::size_t i = 0; i < jobs.size() && !allowed.empty(); ++i) {
    const std::string& wanted = jobs[i].key->pod_namespace;
    if (std::find(allowed.begin(), allowed.end(), wanted) != allowed.end()) continue;
    return fail(ErrorCode::permission_denied,
                "jobs[{}].namespace: queue {} may not use the namespace {}; use one of: {}", i,
                queue.queue().name(), wanted, fmt::join(allowed.begin(), allowed.end(), ", "));
  }
  return {};
}

using PreparedJobReader = std::function<Status(const api::JobSubmitRequestItem&, const JobTraits&)>;

// Validates the request, and shows `take` each job with its defaults filled in.
Result<std::vector<JobTraits>> prepare_request(Services& services,
                                               const api::JobSubmitRequest& request,
                                               const PreparedJobReader& take = {}) {
  BERTH_TRY(spec::validate_job_set({request.queue(), request.job_set_id()}));
  BERTH_ASSIGN(const store::QueuePtr queue,
               services.loop.inspect([&](Ledger& ledger, Time) -> Result<store::QueuePtr> {
                 // Armada's clients expect this code for a queue that does not exist.
                 return ledger.queue(request.queue()).map_error([](Error error) {
                   return Error{ErrorCode::permission_denied, std::move(error.message)};
                 });
               }));

  spec::JobPreparer preparer(services.config, queue->default_namespace());
  std::vector<char> memory(32 << 10);
  google::protobuf::Arena arena(memory.data(), memory.size());
  std::vector<JobTraits> jobs;
  const std::vector<std::string_view> encoded = encoded_jobs(request);
  BERTH_TRY(spec::check_each("jobs", encoded, [&](std::string_view bytes) -> Status {
    arena.Reset();
    auto& item = *google::protobuf::Arena::CreateMessage<api::JobSubmitRequestItem>(&arena);
    if (!item.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      return invalid("encoding: is not a valid JobSubmitRequestItem; check that its text is UTF-8");
    }
    BERTH_ASSIGN(jobs.emplace_back(), preparer.prepare(item));
    return take ? take(item, jobs.back()) : Status();
  }));
  BERTH_TRY(check_namespaces(*queue, jobs));
  return jobs;
}

Result<store::Submission> to_submission(Services& services, const api::JobSubmitRequest& request,
                                        const Caller& caller) {
  store::Submission submission{.owner = clean_text(caller.user)};
  spec::Submitter submitter{.user = submission.owner};
  for (const std::string& group : caller.groups) submitter.groups.push_back(clean_text(group));
  store::SpecPacker packer(submitter);
  const auto job_set =
      std::make_shared<const JobSet>(JobSet{request.queue(), request.job_set_id()});

  const auto add_job = [&](const api::JobSubmitRequestItem& item,
                           const JobTraits& traits) -> Status {
    const GangSpec* gang = traits.gang.get();
    if (!is_clean(item.client_id()) || !is_clean(item.external_job_uri()) ||
        (gang != nullptr && !(is_clean(gang->id) && is_clean(gang->uniformity_label)))) {
      return invalid("clientId: it, the external URI or the gang holds a NUL; remove it");
    }
    submission.jobs.push_back({.job = {.job_set = job_set, .traits = traits},
                               .client_id = item.client_id(),
                               .external_uri = item.external_job_uri()});
    packer.add(item);
    return {};
  };
  BERTH_TRY(prepare_request(services, request, add_job));
  submission.packs = std::move(packer).finish();
  return submission;
}

api::JobSubmitResponse acknowledge_jobs(const store::Submission* submission) {
  api::JobSubmitResponse response;
  for (const store::SubmittedJob& submitted : submission->jobs) {
    response.add_job_response_items()->set_job_id(to_text(submitted.job.id));
  }
  return response;
}

// A member that is sent again under its client id is no new member, so it cannot overfill its gang.
Result<std::vector<JobTraits>> new_gang_members(Services& services,
                                                const store::Submission& submission) {
  std::vector<JobTraits> members;
  const auto is_member = [](const store::SubmittedJob& each) {
    return each.job.traits.gang != nullptr;
  };
  if (std::ranges::none_of(submission.jobs, is_member)) return members;
  BERTH_ASSIGN(std::set<std::string> seen, services.database.read([&](store::Connection& database) {
    return store::find_client_ids(database, submission);
  }));
  for (const store::SubmittedJob& each : submission.jobs) {
    const bool is_new = each.client_id.empty() || seen.insert(each.client_id).second;
    if (is_new && is_member(each)) members.push_back(each.job.traits);
  }
  return members;
}

Status check_queue_room(Services& services, const std::string& queue, std::size_t jobs) {
  const std::uint64_t most = services.config.submission.max_queued_jobs_per_queue;
  return services.loop.inspect([&](Ledger& ledger, Time) -> Status {
    const std::uint64_t queued = ledger.queued_jobs(queue);
    if (jobs == 0 || queued + jobs <= most) return {};
    return fail(ErrorCode::resource_exhausted,
                "queue {} has {} queued jobs, and {} more would pass the limit of {} "
                "(maxQueuedJobsPerQueue); wait for some to start, or cancel some",
                queue, queued, jobs, most);
  });
}

// Jobs that are sent again under their client ids take no room.
Status check_queue_room(Services& services, const std::string& queue,
                        const store::Submission& submission) {
  if (check_queue_room(services, queue, submission.jobs.size())) return {};
  BERTH_ASSIGN(const auto known, services.database.read([&](store::Connection& database) {
    return store::find_client_ids(database, submission);
  }));
  const auto is_new = [&](const auto& each) { return !known.contains(each.client_id); };
  return check_queue_room(services, queue, std::ranges::count_if(submission.jobs, is_new));
}

Status submit_jobs(Services& services, const ExchangePtr& exchange,
                   api::JobSubmitRequest& request) {
  BERTH_ASSIGN(store::Submission submission, to_submission(services, request, exchange->caller()));
  BERTH_ASSIGN(const std::vector<JobTraits> members, new_gang_members(services, submission));
  BERTH_TRY(check_queue_room(services, request.queue(), submission));
  return services.loop.change([&](Ledger& ledger, Time now) -> Status {
    BERTH_TRY(ledger.engine().check_gangs(request.queue(), members));
    ledger.submit(
        std::move(submission),
        [exchange](const auto& stored) { exchange->reply(stored.map(acknowledge_jobs)); }, now);
    return {};
  });
}

Result<v1::DryRunResponse> dry_run_jobs(Services& services, const Caller& /*caller*/,
                                        api::JobSubmitRequest& request) {
  BERTH_ASSIGN(const std::vector<JobTraits> jobs, prepare_request(services, request));
  BERTH_ASSIGN(
      const auto outcomes,
      services.loop.inspect([&](Ledger& ledger, Time now) -> Result<std::vector<DryRunOutcome>> {
        BERTH_TRY(ledger.engine().check_gangs(request.queue(), jobs));
        return ledger.engine().dry_run(request.queue(), jobs, now);
      }));
  v1::DryRunResponse response;
  for (const DryRunOutcome& outcome : outcomes) {
    v1::DryRunResponse::Outcome& wire = *response.add_outcomes();
    *wire.mutable_assignment() = to_wire(outcome.assignment);
    wire.set_reason(clean_text(outcome.reason));
    for (const JobId victim : outcome.would_preempt) wire.add_would_preempt(to_text(victim));
    if (!outcome.placement) continue;
    wire.set_would_start(true);
    wire.set_pool(outcome.placement->pool);
    wire.set_cluster(outcome.placement->address.executor);
    wire.set_node(outcome.placement->address.node);
  }
  return response;
}

Result<std::vector<PoolAssignment>> pools_of_specs(Services& services,
                                                   v1::AssignPoolsRequest& request) {
  BERTH_ASSIGN(const std::string default_namespace,
               services.loop.peek([&](Ledger& ledger, Time) -> Result<std::string> {
                 const Result<store::QueuePtr> queue = ledger.queue(request.queue());
                 return queue ? (*queue)->default_namespace() : "";
               }));
  BERTH_ASSIGN(const std::vector<JobTraits> jobs,
               spec::prepare_jobs(*request.mutable_jobs(), services.config, default_namespace));
  return services.loop.peek([&](Ledger& ledger, Time now) -> Result<std::vector<PoolAssignment>> {
    return ledger.engine().assign_pools(request.queue(), jobs, now);
  });
}

// The engine knows live jobs. Any other is in the pool where it last ran or, if it never did, in
// those that its key has now.
Result<PoolAssignment> pools_of_stored_job(Services& services, const std::string& job_id) {
  BERTH_ASSIGN(const JobId id, to_job_id(job_id));
  const auto live = services.loop.inspect([&](Ledger& ledger, Time now) {
    return Result<std::optional<PoolAssignment>>(ledger.engine().assign_pools(id, now));
  });
  if (live && *live) return **live;

  BERTH_ASSIGN(const store::JobRecord job, services.database.read([&](store::Connection& database) {
    return find_job(database, job_id);
  }));
  if (job.latest_run && job.state != JobState::queued) {
    return PoolAssignment{.pools = {job.latest_run->run.placement->pool}};
  }
  if (!live && !job.gang_id.empty()) return fail(live.error());
  return services.loop.peek([&](Ledger& ledger, Time now) -> Result<PoolAssignment> {
    const std::array traits{JobTraits{.key = job.key}};
    return ledger.engine().assign_pools(job.job_set.queue, traits, now).front();
  });
}

Result<v1::AssignPoolsResponse> assign_pools(Services& services, const Caller& /*caller*/,
                                             v1::AssignPoolsRequest& request) {
  if (request.jobs().empty() == request.job_ids().empty()) {
    return invalid("give either jobs or job_ids");
  }
  v1::AssignPoolsResponse response;
  for (const std::string& job_id : request.job_ids()) {
    BERTH_ASSIGN(const PoolAssignment assignment, pools_of_stored_job(services, job_id));
    *response.add_assignments() = to_wire(assignment);
  }
  if (request.jobs().empty()) return response;
  BERTH_ASSIGN(const auto assignments, pools_of_specs(services, request));
  for (const PoolAssignment& assignment : assignments) {
    *response.add_assignments() = to_wire(assignment);
  }
  return response;
}

}  // namespace

void add_submit_methods(Router& router) {
  router.add("api.Submit.SubmitJobs", submit_jobs);
  router.add("berth.v1.Jobs.DryRun", dry_run_jobs);
  router.add("berth.v1.Pools.AssignPools", assign_pools);
}

}  // namespace berth::server
