// Which pools jobs belong in.

#include <algorithm>

#include "model/text.h"
#include "server/api/questions.h"
#include "server/messages/conversions.h"
#include "spec/jobs/job_preparer.h"

namespace berth::server {
namespace {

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
               spec::prepare_jobs(*request.mutable_jobs(), *services.config.get(),
                                  default_namespace, request.queue()));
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
    return find_job_or_task(database, job_id);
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

void add_pool_query_methods(Router& router) {
  router.add("berth.v1.Pools.AssignPools", assign_pools);
}

}  // namespace berth::server
