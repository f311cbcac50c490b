// What would become of jobs if they were submitted, and which pools jobs belong in.

#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "model/text.h"
#include "server/api/prepared_request.h"
#include "server/api/questions.h"
#include "server/messages/conversions.h"
#include "spec/jobs/job_preparer.h"

namespace berth::server {
namespace {

// For each job of a request, why it would be no new job. Empty if it would be one.
using Repeats = std::vector<std::string>;

Result<Repeats> find_repeats(Services& services, const std::string& queue,
                             const std::vector<std::string>& ids) {
  Repeats repeats(ids.size());
  if (std::ranges::all_of(ids, &std::string::empty)) return repeats;
  BERTH_ASSIGN(const auto stored, services.database.read([&](store::Connection& database) {
    return store::find_by_client_id(database, queue, ids);
  }));
  absl::flat_hash_set<std::string_view> seen;
  for (std::size_t index = 0; index < ids.size(); ++index) {
    if (ids[index].empty()) continue;
    if (const auto job = stored.find(ids[index]); job != stored.end()) {
      repeats[index] = fmt::format("Its client id is that of job {}, in job set {}.",
                                   to_text(job->second.id), job->second.job_set);
    } else if (!seen.insert(ids[index]).second) {
      repeats[index] = "Its client id is that of an earlier job in the same submission.";
    }
  }
  return repeats;
}

void describe_outcome(v1::DryRunResponse::Outcome& wire, const DryRunOutcome& outcome) {
  *wire.mutable_assignment() = to_wire(outcome.assignment);
  wire.set_reason(clean_text(outcome.reason));
  for (const JobId victim : outcome.would_preempt) wire.add_would_preempt(to_text(victim));
  if (!outcome.placement) return;
  wire.set_would_start(true);
  wire.set_pool(outcome.placement->pool);
  wire.set_cluster(outcome.placement->address.executor);
  wire.set_node(outcome.placement->address.node);
}

v1::DryRunResponse dry_run_message(const std::vector<DryRunOutcome>& of_new_jobs,
                                   const Repeats& repeats) {
  v1::DryRunResponse response;
  auto outcome = of_new_jobs.begin();
  for (const std::string& repeat : repeats) {
    v1::DryRunResponse::Outcome& wire = *response.add_outcomes();
    if (repeat.empty()) {
      describe_outcome(wire, *outcome++);
    } else {
      wire.mutable_assignment();
      wire.set_exists(true);
      wire.set_reason(repeat);
    }
  }
  return response;
}

Status dry_run_jobs(Services& services, const ExchangePtr& exchange,
                    api::JobSubmitRequest& request) {
  std::vector<std::string> client_ids;
  const auto note_id = [&](const api::JobSubmitRequestItem& item, const JobTraits&) {
    client_ids.push_back(item.client_id());
    return Status();
  };
  BERTH_ASSIGN(std::vector<JobTraits> all, prepare_request(services, request, note_id));
  BERTH_ASSIGN(Repeats found, find_repeats(services, request.queue(), client_ids));
  const auto repeats = std::make_shared<const Repeats>(std::move(found));
  std::vector<JobTraits> jobs;
  for (std::size_t index = 0; index < all.size(); ++index) {
    if ((*repeats)[index].empty()) jobs.push_back(std::move(all[index]));
  }
  BERTH_TRY(services.loop.inspect(
      [&](Ledger& ledger, Time) { return ledger.engine().check_gangs(request.queue(), jobs); }));
  const auto dry_run = std::make_shared<DryRun>(request.queue(), std::move(jobs));
  ask(services, exchange, [&services, exchange, dry_run, repeats]() -> Result<bool> {
    BERTH_ASSIGN(const bool is_done, services.loop.inspect([&](Ledger& ledger, Time now) {
      return Result<bool>(ledger.engine().advance(*dry_run, now));
    }));
    if (is_done) {
      services.workers.calls.post([exchange, dry_run, repeats] {
        exchange->reply(Result<v1::DryRunResponse>(dry_run_message(dry_run->outcomes, *repeats)));
      });
    }
    return is_done;
  });
  return {};
}

// A few jobs that need no search for labels or for a packing are not worth another thread's time.
bool are_quick_to_assign(const std::vector<JobTraits>& jobs) {
  constexpr std::size_t most_jobs = 16;
  return jobs.size() <= most_jobs && std::ranges::all_of(jobs, [](const JobTraits& job) {
           return !job.gang && job.key->node_selector.empty() && !job.key->affinity;
         });
}

Status reply_with_pools_of_specs(Services& services, const ExchangePtr& exchange,
                                 v1::AssignPoolsRequest& request) {
  BERTH_ASSIGN(const std::string default_namespace,
               services.loop.peek([&](Ledger& ledger, Time) -> Result<std::string> {
                 const Result<store::QueuePtr> queue = ledger.queue(request.queue());
                 return queue ? (*queue)->default_namespace() : "";
               }));
  BERTH_ASSIGN(const std::vector<JobTraits> jobs,
               spec::prepare_jobs(*request.mutable_jobs(), services.config, default_namespace));
  const auto query = std::make_shared<PoolQuery>(request.queue(), jobs);
  QuestionStep step = [&services, exchange, query]() -> Result<bool> {
    BERTH_ASSIGN(const bool is_done, services.loop.peek([&](Ledger& ledger, Time now) {
      return Result<bool>(ledger.engine().advance(*query, now));
    }));
    if (!is_done) return false;
    v1::AssignPoolsResponse response;
    for (const PoolAssignment& each : query->answers) *response.add_assignments() = to_wire(each);
    exchange->send(response);
    exchange->finish({});
    return true;
  };
  BERTH_ASSIGN(const bool is_done, are_quick_to_assign(jobs) ? step() : Result<bool>(false));
  if (!is_done) ask(services, exchange, std::move(step));
  return {};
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

Status assign_pools(Services& services, const ExchangePtr& exchange,
                    v1::AssignPoolsRequest& request) {
  if (request.jobs().empty() == request.job_ids().empty()) {
    return invalid("give either jobs or job_ids");
  }
  if (!request.jobs().empty()) return reply_with_pools_of_specs(services, exchange, request);
  v1::AssignPoolsResponse response;
  for (const std::string& job_id : request.job_ids()) {
    BERTH_ASSIGN(const PoolAssignment assignment, pools_of_stored_job(services, job_id));
    *response.add_assignments() = to_wire(assignment);
  }
  exchange->send(response);
  exchange->finish({});
  return {};
}

}  // namespace

void add_what_if_methods(Router& router) {
  router.add("berth.v1.Jobs.DryRun", dry_run_jobs);
  router.add("berth.v1.Pools.AssignPools", assign_pools);
}

}  // namespace berth::server
