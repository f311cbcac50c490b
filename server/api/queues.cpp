// Defining queues and reading them back, in Armada's form and in ours.

#include "server/api/services.h"
#include "server/messages/conversions.h"

namespace berth::server {
namespace {

// Owners are a short way to write one permission entry with every verb.
void fold_owners_into_permissions(api::Queue& queue) {
  if (queue.user_owners().empty() && queue.group_owners().empty()) return;
  api::Queue::Permissions& entry = *queue.add_permissions();
  for (const auto& [kind, names] :
       {std::pair{"User", &queue.user_owners()}, std::pair{"Group", &queue.group_owners()}}) {
    for (const std::string& name : *names) {
      api::Queue::Permissions::Subject& subject = *entry.add_subjects();
      subject.set_kind(kind);
      subject.set_name(name);
    }
  }
  for (const char* verb : {"submit", "cancel", "preempt", "reprioritize", "watch"}) {
    entry.add_verbs(verb);
  }
  auto& entries = *queue.mutable_permissions();
  std::rotate(entries.pointer_begin(), entries.pointer_end() - 1, entries.pointer_end());
  queue.clear_user_owners();
  queue.clear_group_owners();
}

std::vector<std::string> reported_resources(Engine& engine, Time now) {
  ResourceTotals all;
  for (const ClusterStanding& cluster : engine.clusters(now)) {
    for (const ClusterPool& pool : cluster.pools) add_to(all, pool.capacity);
  }
  std::vector<std::string> names;
  for (const auto& [name, amount] : all) names.push_back(name);
  return names;
}

Result<Empty> edit_queue(Ledger& ledger, const std::string& name, store::QueuePtr queue, Time now) {
  BERTH_TRY(ledger.edit_catalog({.queues = {{name, std::move(queue)}}}, now));
  return Empty();
}

Result<Empty> store_queue(Ledger& ledger, const spec::Config& config, v1::QueueDefinition queue,
                          Time now) {
  fold_owners_into_permissions(*queue.mutable_queue());
  BERTH_TRY(spec::validate_queue(queue, config, reported_resources(ledger.engine(), now)));
  const std::string name = queue.queue().name();
  for (const std::string& policy : queue.queue().retry_policies()) {
    if (ledger.catalog().retry_policies.contains(policy)) continue;
    return invalid(
        "retryPolicies: queue {} names the policy \"{}\", which does not exist; create "
        "it first",
        name, policy);
  }
  return edit_queue(ledger, name, std::make_shared<const v1::QueueDefinition>(std::move(queue)),
                    now);
}

enum class QueueCall : std::uint8_t { create, update };

// Armada's calls know nothing of our part of a definition, so they leave it as it is.
Result<Empty> upsert_queue(Ledger& ledger, const spec::Config& config, const api::Queue& queue,
                           const Caller& caller, QueueCall call, Time now) {
  const Result<store::QueuePtr> old = ledger.queue(queue.name());
  v1::QueueDefinition definition = old ? **old : v1::QueueDefinition();
  *definition.mutable_queue() = queue;
  if (call == QueueCall::create && queue.user_owners().empty()) {
    definition.mutable_queue()->add_user_owners(caller.user);
  }
  return store_queue(ledger, config, std::move(definition), now);
}

template <QueueCall Call>
Status upsert_one(Services& services, const ExchangePtr& exchange, const api::Queue& queue) {
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) {
    return upsert_queue(ledger, services.config, queue, exchange->caller(), Call, now);
  });
}

template <QueueCall Call, typename Response>
Status upsert_many(Services& services, const ExchangePtr& exchange, const api::QueueList& list) {
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) -> Result<Response> {
    Response response;
    for (const api::Queue& queue : list.queues()) {
      const auto stored =
          upsert_queue(ledger, services.config, queue, exchange->caller(), Call, now);
      if (stored) continue;
      auto& failed = *response.add_failed_queues();
      *failed.mutable_queue() = queue;
      failed.set_error(stored.error().message);
    }
    return response;
  });
}

Status put_queue(Services& services, const ExchangePtr& exchange, v1::QueueDefinition& queue) {
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) {
    v1::QueueDefinition definition = queue;
    if (!ledger.queue(queue.queue().name()) && queue.queue().user_owners().empty()) {
      definition.mutable_queue()->add_user_owners(exchange->caller().user);
    }
    return store_queue(ledger, services.config, std::move(definition), now);
  });
}

Status delete_queue(Services& services, const ExchangePtr& exchange,
                    const api::QueueDeleteRequest& request) {
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) -> Result<Empty> {
    if (!ledger.queue(request.name())) return Empty();
    return edit_queue(ledger, request.name(), nullptr, now);
  });
}

template <typename Call, bool Cordoned>
Status set_queue_cordon(Services& services, const ExchangePtr& exchange, const Call& request) {
  BERTH_TRY(check_name("name", request.name()));
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) -> Result<Empty> {
    BERTH_ASSIGN(const store::QueuePtr old, ledger.queue(request.name()));
    auto queue = std::make_shared<v1::QueueDefinition>(*old);
    queue->mutable_queue()->set_cordoned(Cordoned);
    return edit_queue(ledger, request.name(), std::move(queue), now);
  });
}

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

void add_standing(v1::QueueStatus& status, const QueueStanding& standing) {
  status.set_queued_jobs(standing.queued_jobs);
  status.set_running_jobs(standing.running_jobs);
  for (const QueueShare& share : standing.pools) {
    v1::QueueShare& wire = *status.add_pools();
    wire.set_pool(share.pool);
    wire.set_share(share.actual_share);
    wire.set_fair_share(share.fair_share);
    wire.set_entitlement(share.entitlement);
    wire.set_demand(share.demand);
    wire.set_queued_jobs(share.queued_jobs);
    wire.set_running_jobs(share.running_jobs);
    set_amounts(*wire.mutable_allocated(), share.allocated);
  }
}

// An empty name asks for all.
Result<v1::QueueList> queue_list(Ledger& ledger, const std::string& name, Time now) {
  if (!name.empty()) {
    BERTH_TRY(ledger.queue(name));
  }
  std::vector<QueueStanding> standings = ledger.engine().queues(now);
  std::ranges::sort(standings, {}, &QueueStanding::name);
  v1::QueueList list;
  for (const QueueStanding& standing : standings) {
    if (!name.empty() && standing.name != name) continue;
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
        if (share.running_jobs == 0) continue;
        (*response.mutable_active_queues_by_pool())[share.pool].add_queues(queue.name);
      }
    }
    return Result<api::GetActiveQueuesResponse>(response);
  });
}

}  // namespace

void add_queue_methods(Router& router) {
  for (const std::string service : {"api.Submit.", "api.QueueService."}) {
    router.add(service + "CreateQueue", upsert_one<QueueCall::create>);
    router.add(service + "UpdateQueue", upsert_one<QueueCall::update>);
    router.add(service + "CreateQueues",
               upsert_many<QueueCall::create, api::BatchQueueCreateResponse>);
    router.add(service + "UpdateQueues",
               upsert_many<QueueCall::update, api::BatchQueueUpdateResponse>);
    router.add(service + "DeleteQueue", delete_queue);
    router.add(service + "GetQueue", get_queue);
    router.add(service + "GetQueues", stream_queues);
  }
  router.add("api.QueueService.CordonQueue", set_queue_cordon<api::QueueCordonRequest, true>);
  router.add("api.QueueService.UncordonQueue", set_queue_cordon<api::QueueUncordonRequest, false>);
  router.add("api.Jobs.GetActiveQueues", get_active_queues);
  router.add("berth.v1.Queues.PutQueue", put_queue);
  router.add("berth.v1.Queues.ListQueues", list_queues);
}

}  // namespace berth::server
