// Reading queues back with how they stand, in Armada's form and in ours.

#include "server/api/services.h"
#include "server/messages/conversions.h"

namespace berth::server {
namespace {

Status get_queue(Services& services, const ExchangePtr& exchange,
                 const api::QueueGetRequest& request) {
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time) {
    return ledger.queue(request.name()).map([](const auto& queue) { return queue->queue(); });
  });
}

Status stream_queues(Services& services, const ExchangePtr& exchange,
                     const api::StreamingQueueGetRequest& request) {
  BERTH_ASSIGN(const store::Catalog catalog, services.database.read(&store::read_catalog));
  api::StreamingQueueMessage message;
  std::uint32_t sent = 0;
  for (const auto& [name, queue] : catalog.queues) {
    *message.mutable_queue() = queue->queue();
    exchange->send(message);
    if (++sent == request.num()) break;
  }
  message.mutable_end();
  exchange->send(message);
  exchange->finish({});
  return {};
}

void add_share(v1::QueueShare& wire, const QueueShare& share) {
  wire.set_pool(share.pool);
  wire.set_share(share.actual_share);
  wire.set_fair_share(share.fair_share);
  wire.set_entitlement(share.entitlement);
  wire.set_demand(share.demand);
  wire.set_past_share(share.past_share);
  wire.set_queued_jobs(share.queued_jobs);
  wire.set_running_jobs(share.running_jobs);
  set_amounts(*wire.mutable_allocated(), share.allocated);
}

void set_stated_amount(v1::QueueDefinition::Limit& wire, const AmountCap& stated) {
  wire.set_resource(stated.resource);
  wire.set_amount(format_amount(stated.resource, stated.amount));
  wire.set_pool(stated.pool);
}

void add_limit(v1::QueueStatus::Limit& wire, const LimitStanding& standing) {
  set_stated_amount(*wire.mutable_stated(), standing.limit);
  wire.set_held(format_amount(standing.limit.resource, standing.held));
}

void add_guarantee(v1::QueueStatus::Guarantee& wire, const GuaranteeStanding& guarantee) {
  const std::string& resource = guarantee.stated.resource;
  set_stated_amount(*wire.mutable_stated(), guarantee.stated);
  wire.set_in_force(format_amount(resource, guarantee.in_force));
  wire.set_held(format_amount(resource, guarantee.held));
}

void add_budget(v1::QueueStatus::Budget& wire, const BudgetStanding& standing) {
  wire.set_queue(standing.queue);
  wire.mutable_stated()->set_resource(standing.budget.resource);
  wire.mutable_stated()->set_hours(standing.budget.hours);
  wire.mutable_stated()->set_per(std::string(to_text(standing.budget.per)));
  wire.set_spent_hours(standing.spent_hours);
  *wire.mutable_renews_at() = spec::to_timestamp(standing.renews_at);
}

void add_standing(v1::QueueStatus& status, const QueueStanding& standing) {
  status.set_queued_jobs(standing.queued_jobs);
  status.set_running_jobs(standing.running_jobs);
  status.set_has_children(!standing.is_leaf);
  status.set_cordoned_above(standing.cordoned_above);
  for (const QueueShare& share : standing.pools) add_share(*status.add_pools(), share);
  for (const auto& guarantee : standing.guarantees)
    add_guarantee(*status.add_guarantees(), guarantee);
  for (const BudgetStanding& budget : standing.budgets) add_budget(*status.add_budgets(), budget);
  for (const LimitStanding& limit : standing.limits) add_limit(*status.add_limits(), limit);
}

// An empty name asks for all.
Result<v1::QueueList> queue_list(Ledger& ledger, const std::string& name, Time now) {
  if (!name.empty()) {
    BERTH_TRY(ledger.queue(name));
  }
  v1::QueueList list;
  for (const QueueStanding& standing : ledger.engine().queues(now, name)) {
    const Result<store::QueuePtr> queue = ledger.queue(standing.name);
    if (!queue) continue;
    v1::QueueStatus& status = *list.add_queues();
    *status.mutable_definition() = **queue;
    add_standing(status, standing);
  }
  return list;
}

Status list_queues(Services& services, const ExchangePtr& exchange,
                   const v1::ListQueuesRequest& request) {
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) {
    return queue_list(ledger, request.name(), now);
  });
}

Status get_active_queues(Services& services, const ExchangePtr& exchange,
                         const api::GetActiveQueuesRequest& /*request*/) {
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) {
    api::GetActiveQueuesResponse response;
    for (const QueueStanding& queue : ledger.engine().queues(now)) {
      for (const QueueShare& share : queue.pools) {
        if (share.running_jobs == 0 || !queue.is_leaf) continue;
        (*response.mutable_active_queues_by_pool())[share.pool].add_queues(queue.name);
      }
    }
    return Result<api::GetActiveQueuesResponse>(response);
  });
}

}  // namespace

void add_queue_list_methods(Router& router) {
  for (const std::string service : {"api.Submit.", "api.QueueService."}) {
    router.add(service + "GetQueue", get_queue);
    router.add(service + "GetQueues", stream_queues);
  }
  router.add("api.Jobs.GetActiveQueues", get_active_queues);
  router.add("berth.v1.Queues.ListQueues", list_queues);
}

}  // namespace berth::server
