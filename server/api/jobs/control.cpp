// Cancelling, preempting, holding and moving jobs: by id, job set, queue, executor or node.

#include <cmath>

#include "armada/executor.pb.h"
#include "armada/node.pb.h"
#include "berth/v1/job_control.pb.h"
#include "server/api/services.h"
#include "server/messages/conversions.h"
#include "store/history/subjects.h"

namespace berth::server {
namespace {

// Armada's limit, so that a script behaves the same against both.
constexpr std::size_t longest_reason = 50;

// Armada's clients expect every id back, even of a job that is unknown or over. But a live job of
// another job set is known to be left alone.
bool is_elsewhere(const Engine& engine, const JobSelector& jobs, const std::string& id) {
  const JobSetPtr own = engine.job_set_of(parse_job_id(id).value_or(JobId{}));
  return own && (own->queue != jobs.queues.at(0) || own->name != jobs.job_set);
}

void mark_refusals(google::protobuf::Map<std::string, std::string>& results, const Engine& engine,
                   const JobSelector& jobs) {
  for (auto& [id, refusal] : results) {
    if (is_elsewhere(engine, jobs, id)) refusal = "the job is not in this queue and job set";
  }
}

template <typename Response>
Response as_carried_out(Response response, const Engine& engine, const JobSelector& jobs) {
  if constexpr (std::is_same_v<Response, api::CancellationResult>) {
    Strings& ids = *response.mutable_cancelled_ids();
    const auto left_alone = [&](const std::string& id) { return is_elsewhere(engine, jobs, id); };
    ids.erase(std::remove_if(ids.begin(), ids.end(), left_alone), ids.end());
  } else if constexpr (std::is_same_v<Response, api::PreemptionResult>) {
    mark_refusals(*response.mutable_preemption_results(), engine, jobs);
  } else if constexpr (std::is_same_v<Response, api::JobReprioritizeResponse>) {
    mark_refusals(*response.mutable_reprioritization_results(), engine, jobs);
  }
  return response;
}

// For a caller who may act only on their own jobs. Half an order would mislead, so none is given.
Status keep_to_own_jobs(Engine& engine, const Caller& caller, JobSelector& jobs) {
  if (!caller.is_kept_to_own_jobs) return {};
  jobs.owner = clean_text(caller.user);
  const std::optional<JobId> foreign = engine.find_foreign_job(jobs);
  if (!foreign) return {};
  return fail(ErrorCode::permission_denied,
              "user \"{}\" may do that only to their own jobs in the queue \"{}\", and job {} is "
              "another's; name your own, or choose them with --mine",
              printable(*jobs.owner), printable(jobs.queues.at(0)), to_text(*foreign));
}

// `make_waiter` gets the engine and the jobs as they are before the order.
template <typename MakeWaiter>
Status give_order_for(Services& services, const Caller& caller, JobSelector jobs,
                      const Order& order, const MakeWaiter& make_waiter) {
  return services.loop.change([&](Ledger& ledger, Time now) -> Status {
    // Orders for a place may name queues that have just gone; one for a queue may not.
    if (!jobs.place) {
      BERTH_TRY(ledger.queue(jobs.queues.at(0)));
      BERTH_TRY(ledger.require_leaf(jobs.queues.at(0)));
    }
    BERTH_TRY(keep_to_own_jobs(ledger.engine(), caller, jobs));
    ledger.give_order(jobs, order, make_waiter(ledger.engine(), jobs), now);
    return {};
  });
}

// Replies with `response` once the order has taken effect.
template <typename Response>
Status give_order(Services& services, const ExchangePtr& exchange, JobSelector jobs,
                  const Order& order, const Response& response) {
  const auto make_waiter = [&](const Engine& engine, const JobSelector& selected) {
    return replying(exchange, as_carried_out(response, engine, selected));
  };
  return give_order_for(services, exchange->caller(), std::move(jobs), order, make_waiter);
}

// An order that gives how many jobs it covered.
using CountingOrder = std::function<std::size_t(Engine&, const JobSelector&, Time)>;

CountingOrder cancelling(const ExchangePtr& exchange, std::string_view reason) {
  return [request = to_request(exchange->caller(), reason)](Engine& engine, const JobSelector& jobs,
                                                            Time now) {
    return engine.cancel(jobs, request, now);
  };
}

CountingOrder preempting(const ExchangePtr& exchange, std::string_view reason) {
  return [request = to_request(exchange->caller(), reason)](Engine& engine, const JobSelector& jobs,
                                                            Time now) {
    return engine.preempt(jobs, request, now);
  };
}

CountingOrder setting_held(bool is_held) {
  return [is_held](Engine& engine, const JobSelector& jobs, Time now) {
    return engine.set_held(jobs, is_held, now);
  };
}

CountingOrder moving_to_front() {
  // Tasks that come later get the same one, and so keep their order.
  return [promotion = std::make_shared<std::uint32_t>()](Engine& engine, const JobSelector& jobs,
                                                         Time now) {
    if (*promotion == 0) *promotion = engine.next_promotion();
    return engine.promote(jobs, *promotion, now);
  };
}

Status check_order_reason(std::string_view reason) {
  if (reason.size() <= longest_reason) return {};
  return invalid("the reason has {} bytes; shorten it to {}", reason.size(), longest_reason);
}

// Without ids, the whole job set.
template <typename Call>
Result<JobSelector> select_in_job_set(const Call& call, const Strings& ids,
                                      std::string_view reason) {
  BERTH_TRY(spec::validate_job_set({call.queue(), call.job_set_id()}));
  BERTH_TRY(check_order_reason(reason));
  JobSelector jobs{
      .ids = valid_job_ids(ids), .queues = {call.queue()}, .job_set = call.job_set_id()};
  // Ids that are all malformed select no job, not every job.
  if (!ids.empty() && jobs.ids.empty()) jobs.ids.emplace_back();
  return jobs;
}

Status cancel_jobs(Services& services, const ExchangePtr& exchange,
                   const api::JobCancelRequest& request) {
  Strings ids = request.job_ids();
  if (!request.job_id().empty() &&
      std::find(ids.begin(), ids.end(), request.job_id()) == ids.end()) {
    *ids.Add() = request.job_id();
  }
  BERTH_ASSIGN(const JobSelector jobs, select_in_job_set(request, ids, request.reason()));
  api::CancellationResult result;
  *result.mutable_cancelled_ids() = ids;
  if (ids.empty()) result.add_cancelled_ids();
  return give_order(services, exchange, jobs, cancelling(exchange, request.reason()), result);
}

Status cancel_job_set(Services& services, const ExchangePtr& exchange,
                      const api::JobSetCancelRequest& request) {
  BERTH_ASSIGN(JobSelector jobs, select_in_job_set(request, {}, request.reason()));
  BERTH_ASSIGN(jobs.states, to_states(request.filter().states()));
  // Armada's filters have no LEASED of their own.
  if (std::ranges::count(jobs.states, JobState::pending) != 0) {
    jobs.states.push_back(JobState::leased);
  }
  return give_order(services, exchange, jobs, cancelling(exchange, request.reason()), Empty());
}

Status preempt_jobs(Services& services, const ExchangePtr& exchange,
                    const api::JobPreemptRequest& request) {
  BERTH_ASSIGN(JobSelector jobs, select_in_job_set(request, request.job_ids(), request.reason()));
  // Unlike a cancel, a call without ids covers no job.
  if (jobs.ids.empty()) jobs.ids.emplace_back();
  api::PreemptionResult result;
  for (const std::string& id : request.job_ids()) (*result.mutable_preemption_results())[id];
  return give_order(services, exchange, jobs, preempting(exchange, request.reason()), result);
}

Status reprioritize_jobs(Services& services, const ExchangePtr& exchange,
                         const api::JobReprioritizeRequest& request) {
  BERTH_ASSIGN(const JobSelector jobs, select_in_job_set(request, request.job_ids(), ""));
  if (std::isnan(request.new_priority())) return invalid("new_priority is not a number");
  api::JobReprioritizeResponse response;
  auto& results = *response.mutable_reprioritization_results();
  for (const std::string& id : request.job_ids()) results[id];
  if (results.empty()) results["all jobs in job set " + request.job_set_id()];
  const Order order = [priority = spec::to_priority(request.new_priority()),
                       asked = to_request(exchange->caller(), "")](
                          Engine& engine, const JobSelector& selected, Time now) {
    engine.reprioritize(selected, priority, asked, now);
  };
  return give_order(services, exchange, jobs, order, response);
}

template <bool is_held>
Status set_held(Services& services, const ExchangePtr& exchange, const v1::JobSelection& request) {
  BERTH_ASSIGN(const JobSelector jobs, select_in_job_set(request, request.job_ids(), ""));
  return give_order(services, exchange, jobs, setting_held(is_held), Empty());
}

Status move_to_front(Services& services, const ExchangePtr& exchange,
                     const v1::JobSelection& request) {
  BERTH_ASSIGN(const JobSelector jobs, select_in_job_set(request, request.job_ids(), ""));
  return give_order(services, exchange, jobs, moving_to_front(), Empty());
}

Result<CountingOrder> order_for_action(const ExchangePtr& exchange,
                                       const v1::ActOnJobsRequest& request) {
  BERTH_TRY(check_order_reason(request.reason()));
  if (request.action() == "cancel") return cancelling(exchange, request.reason());
  if (!request.reason().empty()) return invalid("reason: only cancel takes one; leave it out");
  if (request.action() == "hold") return setting_held(true);
  if (request.action() == "release") return setting_held(false);
  if (request.action() == "move_to_front") return moving_to_front();
  return invalid("action: give cancel, hold, release or move_to_front");
}

Status act_on_jobs(Services& services, const ExchangePtr& exchange,
                   const v1::ActOnJobsRequest& request) {
  constexpr int most_ids = 100'000;
  BERTH_TRY(check_name("queue", request.queue()));
  BERTH_ASSIGN(const CountingOrder counting, order_for_action(exchange, request));
  if (request.job_ids().empty() || request.job_ids_size() > most_ids) {
    return invalid("job_ids: give from 1 to {} ids", most_ids);
  }
  JobSelector jobs{.queues = {request.queue()}};
  for (const std::string& text : request.job_ids()) {
    BERTH_ASSIGN(jobs.ids.emplace_back(), to_job_id(text));
  }
  if (request.action() != "cancel") jobs.states = {JobState::queued};
  const auto outcome = std::make_shared<v1::ActionOutcome>();
  const Order order = [counting, outcome](Engine& engine, const JobSelector& selected, Time now) {
    outcome->set_jobs(outcome->jobs() + counting(engine, selected, now));
  };
  const auto make_waiter = [&](const Engine& /*engine*/, const JobSelector& /*jobs*/) -> Waiter {
    return [exchange, outcome](const auto& committed) { replying(exchange, *outcome)(committed); };
  };
  return give_order_for(services, exchange->caller(), std::move(jobs), order, make_waiter);
}

Status throttle_array(Services& services, const ExchangePtr& exchange,
                      const v1::ThrottleArrayRequest& request) {
  BERTH_ASSIGN(const JobId id, to_job_id(request.array_id()));
  BERTH_ASSIGN(const store::Subjects found,
               services.database.read([&](store::Connection& database) {
                 return store::find_subjects(database, std::array{id});
               }));
  const auto array = found.find(id);
  if (array == found.end() || !array->second.is_array() ||
      array->second.job_set.queue != request.queue()) {
    return fail(ErrorCode::not_found, "that queue has no array {}; berth jobs lists them",
                to_text(id));
  }
  const auto use = [&](Ledger& ledger, Time now) -> Result<Empty> {
    JobSelector tasks{.ids = {id}, .queues = {request.queue()}};
    BERTH_TRY(keep_to_own_jobs(ledger.engine(), exchange->caller(), tasks));
    if (ledger.engine().throttle(id, request.throttle(), now)) return Empty();
    return fail(ErrorCode::failed_precondition, "array {} has ended", to_text(id));
  };
  return reply_after_commit(services, exchange, use, &Ledger::after_orders);
}

template <typename Call>
Result<JobSelector> select_in_queue(const Call& call) {
  BERTH_TRY(check_name("name", call.name()));
  return JobSelector{.queues = {call.name()},
                     .priority_classes = to_vector(call.priorityclasses()),
                     .pools = to_vector(call.pools())};
}

Status cancel_on_queue(Services& services, const ExchangePtr& exchange,
                       const api::QueueCancelRequest& request) {
  BERTH_ASSIGN(JobSelector jobs, select_in_queue(request));
  BERTH_ASSIGN(jobs.states, to_states(request.jobstates()));
  return give_order(services, exchange, jobs, cancelling(exchange, "queue-wide cancel"), Empty());
}

Status preempt_on_queue(Services& services, const ExchangePtr& exchange,
                        const api::QueuePreemptRequest& request) {
  BERTH_ASSIGN(JobSelector jobs, select_in_queue(request));
  jobs.states = {JobState::leased, JobState::pending, JobState::running};
  return give_order(services, exchange, jobs, preempting(exchange, "queue-wide preemption"),
                    Empty());
}

// Serves the four calls that cancel or preempt on an executor or a node.
template <typename Call, CountingOrder (*MakeOrder)(const ExchangePtr&, std::string_view)>
Status order_at_place(Services& services, const ExchangePtr& exchange, const Call& request) {
  BERTH_TRY(check_name("name", request.name()));
  JobSelector jobs{.queues = to_vector(request.queues()),
                   .priority_classes = to_vector(request.priorityclasses())};
  if constexpr (requires { request.executor(); }) {
    BERTH_TRY(check_name("executor", request.executor()));
    jobs.place = {request.executor(), request.name()};
  } else {
    jobs.place = {request.name(), ""};
    jobs.pools = to_vector(request.pools());
  }
  const Order order = MakeOrder(exchange, "ordered for all jobs on " + request.name());
  return give_order(services, exchange, jobs, order, Empty());
}

}  // namespace

void add_control_methods(Router& router) {
  router.add("api.Submit.CancelJobs", cancel_jobs);
  router.add("api.Submit.CancelJobSet", cancel_job_set);
  router.add("api.Submit.PreemptJobs", preempt_jobs);
  router.add("api.Submit.ReprioritizeJobs", reprioritize_jobs);
  router.add("berth.v1.JobControl.HoldJobs", set_held<true>);
  router.add("berth.v1.JobControl.ReleaseJobs", set_held<false>);
  router.add("berth.v1.JobControl.MoveJobsToFront", move_to_front);
  router.add("berth.v1.JobControl.ActOnJobs", act_on_jobs);
  router.add("berth.v1.JobControl.ThrottleArray", throttle_array);
  router.add("api.QueueService.CancelOnQueue", cancel_on_queue);
  router.add("api.QueueService.PreemptOnQueue", preempt_on_queue);
  router.add("api.Executor.CancelOnExecutor",
             order_at_place<api::ExecutorCancelRequest, cancelling>);
  router.add("api.Executor.PreemptOnExecutor",
             order_at_place<api::ExecutorPreemptRequest, preempting>);
  router.add("api.Node.CancelOnNode", order_at_place<api::NodeCancelRequest, cancelling>);
  router.add("api.Node.PreemptOnNode", order_at_place<api::NodePreemptRequest, preempting>);
}

}  // namespace berth::server
