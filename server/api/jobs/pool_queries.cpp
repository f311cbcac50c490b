// Which pools jobs belong in.

#include <algorithm>

#include "model/text.h"
#include "scheduler/assignment/asked_unit.h"
#include "server/api/jobs/prepared_request.h"
#include "server/api/questions.h"
#include "server/messages/conversions.h"
#include "server/messages/encoded_parts.h"

namespace berth::server {
namespace {

constexpr std::size_t few_jobs = 16;

// A few jobs that need no search for labels or for a packing are not worth another thread's time.
bool are_quick_to_assign(const std::vector<scheduler::AskedUnit>& units) {
  return units.size() <= few_jobs && std::ranges::all_of(units, [](const auto& unit) {
           const SchedulingKey& key = *unit.group.kinds.front().key;
           return unit.members.size() == 1 && key.node_selector.empty() && !key.affinity;
         });
}

Result<PoolAnswers::QueuePtr> answers_for(Services& services, const std::string& queue,
                                          std::size_t most_kept) {
  const std::uint64_t version = services.loop.pools_version();
  if (PoolAnswers::QueuePtr kept = services.pool_answers.find(version, queue)) return kept;
  BERTH_ASSIGN(std::string default_namespace,
               services.loop.peek([&](Ledger& ledger, Time) -> Result<std::string> {
                 return ledger.default_namespace(queue);
               }));
  return services.pool_answers.add(version, queue, std::move(default_namespace), most_kept);
}

// The jobs of one call. The engine is asked only about those whose answers are not kept.
class AskedPools {
 public:
  AskedPools(Services& services, PoolAnswers::QueuePtr kept, std::size_t most_kept,
             const std::string& queue, const std::vector<JobTraits>& jobs)
      : services_(services),
        kept_(std::move(kept)),
        most_kept_(most_kept),
        query_(queue, jobs),
        answers_(jobs.size()) {
    // Equal keys of one request share their pointer, which is quicker to look up.
    absl::flat_hash_map<const SchedulingKey*, PoolAnswers::Answer> of_lone_jobs;
    hits_ = std::erase_if(query_.units, [&](const auto& unit) {
      const JobTraits& first = jobs[unit.members.front()];
      PoolAnswers::Answer of_gang;
      PoolAnswers::Answer& answer = first.gang ? of_gang : of_lone_jobs[first.key.get()];
      if (!answer) answer = services.pool_answers.find(*kept_, unit.group);
      for (const std::size_t member : unit.members) answers_[member] = answer;
      return answer != nullptr;
    });
  }

  [[nodiscard]] bool needs_engine() const { return !query_.units.empty(); }
  [[nodiscard]] bool is_quick() const { return are_quick_to_assign(query_.units); }

  // A QuestionStep.
  [[nodiscard]] Result<bool> advance(Exchange& exchange) {
    if (needs_engine()) {
      BERTH_ASSIGN(const bool is_done, services_.loop.peek([&](Ledger& ledger, Time now) {
        return Result<bool>(ledger.engine().advance(query_, now));
      }));
      if (!is_done) return false;
    }
    for (const scheduler::AskedUnit& unit : query_.units) keep_answer_of(unit);
    exchange.call().send(make_reply());
    exchange.finish({});
    return true;
  }

  // Once, when every job has its answer.
  [[nodiscard]] std::string make_reply() const {
    services_.pool_answers.count_hits(hits_);
    // Encoded messages merge when they are joined.
    std::string response;
    for (const PoolAnswers::Answer& answer : answers_) response += *answer;
    return response;
  }

 private:
  void keep_answer_of(const scheduler::AskedUnit& unit) {
    v1::AssignPoolsResponse alone;
    *alone.add_assignments() = to_wire(query_.answers[unit.members.front()]);
    const auto answer = std::make_shared<const std::string>(alone.SerializeAsString());
    for (const std::size_t member : unit.members) answers_[member] = answer;
    services_.pool_answers.add(*kept_, unit.group, answer, most_kept_);
  }

  Services& services_;
  const PoolAnswers::QueuePtr kept_;
  const std::size_t most_kept_;
  PoolQuery query_;
  std::vector<PoolAnswers::Answer> answers_;
  std::size_t hits_ = 0;
};

Result<std::vector<JobTraits>> prepare_asked_jobs(std::span<const std::string_view> items,
                                                  const spec::Config& config,
                                                  const PoolAnswers::OfQueue& kept,
                                                  const std::string& queue) {
  return prepare_encoded_jobs(items, config, kept.default_namespace(), queue,
                              [](auto&&...) { return Status(); });
}

std::optional<std::string> find_kept_pools(Services& services,
                                           const v1::AssignPoolsRequest& request) {
  const std::vector<std::string_view> items = encoded_jobs(request);
  if (items.empty() || items.size() > few_jobs || !request.job_ids().empty()) return std::nullopt;
  const auto config = services.config.get();
  const PoolAnswers::QueuePtr kept =
      services.pool_answers.find(services.loop.pools_version(), request.queue());
  if (!kept) return std::nullopt;
  const auto jobs = prepare_asked_jobs(items, *config, *kept, request.queue());
  if (!jobs) return std::nullopt;
  const AskedPools asked(services, kept, config->scheduling.key_cache_size, request.queue(), *jobs);
  if (asked.needs_engine()) return std::nullopt;
  return asked.make_reply();
}

Status reply_with_pools_of_specs(Services& services, const ExchangePtr& exchange,
                                 const std::string& queue,
                                 std::span<const std::string_view> items) {
  const auto config = services.config.get();
  const std::size_t most_kept = config->scheduling.key_cache_size;
  BERTH_ASSIGN(const PoolAnswers::QueuePtr kept, answers_for(services, queue, most_kept));
  BERTH_ASSIGN(const std::vector<JobTraits> jobs, prepare_asked_jobs(items, *config, *kept, queue));
  const auto asked = std::make_shared<AskedPools>(services, kept, most_kept, queue, jobs);
  QuestionStep step = [exchange, asked] { return asked->advance(*exchange); };
  BERTH_ASSIGN(const bool is_done, asked->is_quick() ? step() : Result<bool>(false));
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
  const std::vector<std::string_view> items = encoded_jobs(request);
  if (items.empty() == request.job_ids().empty()) return invalid("give either jobs or job_ids");
  if (!items.empty()) return reply_with_pools_of_specs(services, exchange, request.queue(), items);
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
  router.add_kept_replies("berth.v1.Pools.AssignPools", find_kept_pools);
}

}  // namespace berth::server
