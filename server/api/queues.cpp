// Defining queues, in Armada's form and in ours.

#include <fmt/ranges.h>

#include "server/api/services.h"
#include "server/messages/conversions.h"
#include "spec/wire/queue_edit.h"

namespace berth::server {
namespace {

// They are checked and applied under the lock.
constexpr int most_definitions = 20'000;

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

// It looks at every node, so a call about many queues asks once.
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

// Adds the queue to the edits if it is valid by itself.
Status add_edit(store::Catalog& edits, const Ledger& ledger, const spec::Config& config,
                std::span<const std::string> resources, v1::QueueDefinition queue) {
  fold_owners_into_permissions(*queue.mutable_queue());
  BERTH_TRY(spec::validate_queue(queue, config, resources));
  const std::string name = queue.queue().name();
  for (const std::string& policy : queue.queue().retry_policies()) {
    if (ledger.catalog().retry_policies.contains(policy) || edits.retry_policies.contains(policy))
      continue;
    return invalid(
        "retryPolicies: queue {} names the policy \"{}\", which does not exist; create "
        "it first",
        name, policy);
  }
  if (const std::uint64_t jobs = ledger.live_jobs(queue.parent()); jobs > 0) {
    return fail(ErrorCode::failed_precondition,
                "parent: queue {} has {} unfinished job{}, and only a queue without jobs can have "
                "children; wait, or give both queues a new parent",
                queue.parent(), jobs, jobs == 1 ? "" : "s");
  }
  const auto definition = std::make_shared<const v1::QueueDefinition>(std::move(queue));
  return edits.queues.emplace(name, definition).second
             ? Status()
             : invalid("name: it is defined twice; keep one");
}

Result<Empty> apply_edits(Ledger& ledger, const store::Catalog& edits, Time now) {
  BERTH_TRY(spec::validate_tree(ledger.catalog().queues, edits.queues));
  BERTH_TRY(ledger.edit_catalog(edits, now));
  return Empty();
}

Result<Empty> store_queue(Ledger& ledger, const spec::Config& config,
                          std::span<const std::string> resources, v1::QueueDefinition queue,
                          Time now) {
  store::Catalog edits;
  BERTH_TRY(add_edit(edits, ledger, config, resources, std::move(queue)));
  return apply_edits(ledger, edits, now);
}

enum class QueueCall : std::uint8_t { create, update };

// Armada's calls know nothing of our part of a definition, so they leave it as it is.
Result<Empty> upsert_queue(Ledger& ledger, const spec::Config& config,
                           std::span<const std::string> resources, const api::Queue& queue,
                           const Caller& caller, QueueCall call, Time now) {
  const Result<store::QueuePtr> old = ledger.queue(queue.name());
  v1::QueueDefinition definition = old ? **old : v1::QueueDefinition();
  *definition.mutable_queue() = queue;
  if (call == QueueCall::create && queue.user_owners().empty()) {
    definition.mutable_queue()->add_user_owners(caller.user);
  }
  return store_queue(ledger, config, resources, std::move(definition), now);
}

template <QueueCall Call>
Status upsert_one(Services& services, const ExchangePtr& exchange, const api::Queue& queue) {
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) {
    return upsert_queue(ledger, *services.config.get(), reported_resources(ledger.engine(), now),
                        queue, exchange->caller(), Call, now);
  });
}

template <QueueCall Call, typename Response>
Status upsert_many(Services& services, const ExchangePtr& exchange, const api::QueueList& list) {
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) -> Result<Response> {
    Response response;
    const std::vector<std::string> resources = reported_resources(ledger.engine(), now);
    for (const api::Queue& queue : list.queues()) {
      const auto stored = upsert_queue(ledger, *services.config.get(), resources, queue,
                                       exchange->caller(), Call, now);
      if (stored) continue;
      auto& failed = *response.add_failed_queues();
      *failed.mutable_queue() = queue;
      failed.set_error(stored.error().message);
    }
    return response;
  });
}

// Whoever creates a queue owns it, unless they name others.
v1::QueueDefinition as_put_by(const Caller& caller, const Ledger& ledger,
                              v1::QueueDefinition queue) {
  if (!ledger.queue(queue.queue().name()) && queue.queue().user_owners().empty()) {
    queue.mutable_queue()->add_user_owners(caller.user);
  }
  return queue;
}

Status put_queue(Services& services, const ExchangePtr& exchange, v1::QueueDefinition& queue) {
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) {
    return store_queue(ledger, *services.config.get(), reported_resources(ledger.engine(), now),
                       as_put_by(exchange->caller(), ledger, queue), now);
  });
}

Result<v1::QueueDefinition> as_edited_by(const Caller& caller, const Ledger& ledger,
                                         const v1::QueueEdit& edit) {
  if (edit.has_before()) {
    BERTH_ASSIGN(const store::QueuePtr current, ledger.queue(edit.before().queue().name()));
    return spec::apply_queue_edit(*current, edit);
  }
  const std::string& name = edit.after().queue().name();
  if (!ledger.queue(name)) return as_put_by(caller, ledger, edit.after());
  return fail(ErrorCode::already_exists, "name: queue {} exists; edit it, or give another name",
              name);
}

Status create_or_edit_queue(Services& services, const ExchangePtr& exchange,
                            const v1::QueueEdit& edit) {
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) -> Result<Empty> {
    BERTH_ASSIGN(v1::QueueDefinition queue, as_edited_by(exchange->caller(), ledger, edit));
    return store_queue(ledger, *services.config.get(), reported_resources(ledger.engine(), now),
                       std::move(queue), now);
  });
}

Status naming(std::string_view kind, const std::string& name, const Status& status) {
  if (status) return {};
  return fail(status.error().code, "{} {}: {}", kind, printable(clean_text(name, 256)),
              status.error().message);
}

Status put_definitions(Services& services, const ExchangePtr& exchange,
                       const v1::Definitions& request) {
  if (request.queues_size() + request.retry_policies_size() > most_definitions) {
    return invalid("there are over {} definitions; send them in parts, parents first",
                   most_definitions);
  }
  if (!request.retry_policies().empty()) {
    BERTH_TRY(services.gate.allows(exchange->caller(), spec::Permission::create_retry_policy,
                                   std::nullopt));
  }
  store::Catalog edits;
  for (const api::RetryPolicy& policy : request.retry_policies()) {
    BERTH_TRY(naming("retry policy", policy.name(),
                     spec::to_retry_policy(policy).map([](const auto&) {})));
    edits.retry_policies[policy.name()] = std::make_shared<const api::RetryPolicy>(policy);
  }
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) -> Result<Empty> {
    const std::vector<std::string> resources = reported_resources(ledger.engine(), now);
    for (const v1::QueueDefinition& queue : request.queues()) {
      BERTH_TRY(naming("queue", queue.queue().name(),
                       add_edit(edits, ledger, *services.config.get(), resources,
                                as_put_by(exchange->caller(), ledger, queue))));
    }
    return apply_edits(ledger, edits, now);
  });
}

Status delete_queue(Services& services, const ExchangePtr& exchange,
                    const api::QueueDeleteRequest& request) {
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) -> Result<Empty> {
    if (!ledger.queue(request.name())) return Empty();
    if (const auto children = ledger.engine().children_of(request.name(), 5); !children.empty()) {
      return fail(
          ErrorCode::failed_precondition,
          "queue {} has children, such as {}; delete them first, or give them another parent",
          request.name(), fmt::join(children, ", "));
    }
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
  }
  for (const std::string service : {"api.QueueService.", "berth.v1.Queues."}) {
    router.add(service + "CordonQueue", set_queue_cordon<api::QueueCordonRequest, true>);
    router.add(service + "UncordonQueue", set_queue_cordon<api::QueueUncordonRequest, false>);
  }
  router.add("berth.v1.Queues.PutQueue", put_queue);
  router.add("berth.v1.Queues.EditQueue", create_or_edit_queue);
  router.add("berth.v1.Queues.PutDefinitions", put_definitions);
}

}  // namespace berth::server
