// Listing clusters, and taking one cluster or node out of service.

#include "armada/binoculars.pb.h"
#include "armada/executor.pb.h"
#include "model/text.h"
#include "server/api/places.h"
#include "server/api/surveys.h"
#include "server/messages/conversions.h"

namespace berth::server {
namespace {

void describe_pool(v1::Cluster::Pool& pool, const ClusterPool& part) {
  pool.set_name(part.pool);
  pool.set_nodes(part.nodes);
  set_amounts(*pool.mutable_capacity(), part.capacity);
  set_amounts(*pool.mutable_available(), part.available);
  set_amounts(*pool.mutable_allocated(), part.allocated);
  set_amounts(*pool.mutable_free(), part.free);
  set_amounts(*pool.mutable_reserved(), part.reserved);
  pool.set_open_nodes(part.open_nodes);
  pool.set_gets_no_work(part.gets_no_work);
  pool.set_free_gpus(to_whole_units(resource::gpu, part.free_gpus));
  pool.set_unusable_gpus(to_whole_units(resource::gpu, part.unusable_gpus));
  pool.set_shared_gpus(part.shared_gpus);
  for (const LevelRoom& room : part.levels) {
    v1::Cluster::Level& level = *pool.add_levels();
    level.set_name(room.level);
    level.set_domains(room.domains);
    level.set_most_idle_nodes(room.most_idle_nodes);
    level.set_most_free_gpus(room.most_free_gpus);
  }
}

v1::ClusterList describe_clusters(std::span<const ClusterStanding> standings) {
  v1::ClusterList list;
  for (const ClusterStanding& standing : standings) {
    v1::Cluster& cluster = *list.add_clusters();
    cluster.set_name(standing.name);
    set_time(cluster, &v1::Cluster::mutable_last_heard, standing.last_heard);
    cluster.set_silent(standing.silent);
    cluster.set_disconnected(standing.disconnected);
    cluster.set_cordoned(standing.cordon.has_value());
    if (standing.cordon) cluster.set_cordon_reason(standing.cordon->reason);
    cluster.set_runs(standing.runs);
    for (const ClusterPool& part : standing.pools) describe_pool(*cluster.add_pools(), part);
  }
  return list;
}

Status list_clusters(Services& services, const ExchangePtr& exchange, const Empty& /*request*/) {
  return take_survey(
      services, exchange, ClusterSurvey(), [&services, exchange](const auto& survey) {
        Result<v1::ClusterList> list = describe_clusters(survey.clusters);
        return reply_after_commit(services, exchange, [&](Ledger&, Time) { return list; });
      });
}

Result<Empty> put_cordon(Ledger& ledger, const NodeAddress& place, const Request& why, Time now) {
  const auto cordon = make_cordon(ledger, place, why);
  BERTH_TRY(ledger.edit_catalog({.cordons = {{place, cordon}}}, now));
  return Empty();
}

Result<Empty> lift_cordon(Ledger& ledger, const NodeAddress& place, Time now) {
  if (ledger.catalog().cordons.contains(place)) {
    BERTH_TRY(ledger.edit_catalog({.cordons = {{place, nullptr}}}, now));
  }
  ledger.engine().forgive(place);
  return Empty();
}

Status cordon_place(Services& services, const ExchangePtr& exchange,
                    const v1::PlaceRequest& request) {
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) -> Result<Empty> {
    const NodeAddress place{request.cluster(), request.node()};
    BERTH_TRY(check_place_exists(ledger, place));
    return put_cordon(ledger, place, to_request(exchange->caller(), request.reason()), now);
  });
}

Status uncordon_place(Services& services, const ExchangePtr& exchange,
                      const v1::PlaceRequest& request) {
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) -> Result<Empty> {
    const NodeAddress place{request.cluster(), request.node()};
    // A cordon outlives its node, so that it still holds when the node comes back from repair.
    if (!ledger.catalog().cordons.contains(place)) {
      BERTH_TRY(check_place_exists(ledger, place));
    }
    return lift_cordon(ledger, place, now);
  });
}

Status requeue_place(Services& services, const ExchangePtr& exchange,
                     const v1::PlaceRequest& request) {
  const auto use = [&](Ledger& ledger, Time now) -> Result<v1::RequeueResponse> {
    const NodeAddress place{request.cluster(), request.node()};
    BERTH_TRY(check_place_exists(ledger, place));
    v1::RequeueResponse response;
    response.set_jobs(
        ledger.engine().requeue(place, to_request(exchange->caller(), request.reason()), now));
    return response;
  };
  return reply_after_commit(services, exchange, use, &Ledger::after_orders);
}

// As in Armada, an executor may be cordoned before it first reports.
Status upsert_executor_settings(Services& services, const ExchangePtr& exchange,
                                const api::ExecutorSettingsUpsertRequest& request) {
  BERTH_TRY(check_name("name", request.name()));
  if (request.cordoned() && request.cordonreason().empty()) {
    return invalid("cordonReason is empty; say why the executor is cordoned");
  }
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) {
    const NodeAddress place{request.name(), ""};
    if (!request.cordoned()) return lift_cordon(ledger, place, now);
    return put_cordon(ledger, place, to_request(exchange->caller(), request.cordonreason()), now);
  });
}

Status delete_executor_settings(Services& services, const ExchangePtr& exchange,
                                const api::ExecutorSettingsDeleteRequest& request) {
  BERTH_TRY(check_name("name", request.name()));
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) {
    return lift_cordon(ledger, {request.name(), ""}, now);
  });
}

// Its runs are lost. An executor that is still alive reports itself again.
Status delete_executor(Services& services, const ExchangePtr& exchange,
                       const api::ExecutorDeleteRequest& request) {
  BERTH_TRY(check_name("name", request.name()));
  const auto use = [&](Ledger& ledger, Time) {
    ledger.next_batch().executor_edits[request.name()] = {.remove = true};
    ledger.after_refresh([&executors = services.executors, name = request.name()](const auto&) {
      if (const auto link = executors.find(name)) {
        link->close({ErrorCode::aborted, "an operator deleted this executor"});
      }
    });
    return Result<Empty>(Empty());
  };
  return reply_after_commit(services, exchange, use, &Ledger::after_refresh);
}

// Armada has one Binoculars per cluster, so the call names no cluster.
Status cordon_in_kubernetes(Services& services, const ExchangePtr& exchange,
                            const binoculars::CordonRequest& request) {
  BERTH_TRY(check_name("node_name", request.node_name()));
  BERTH_ASSIGN(const auto nodes, services.loop.inspect([&](Ledger& ledger, Time) {
    return Result<std::vector<NodeStanding>>(ledger.engine().nodes("", "", request.node_name()));
  }));
  if (nodes.empty()) {
    return fail(ErrorCode::not_found, "no cluster has a node \"{}\"; berth nodes lists them",
                printable(request.node_name()));
  }
  if (nodes.size() > 1) {
    return fail(ErrorCode::failed_precondition,
                "{} clusters have a node {}; cordon it with berth cordon, or with kubectl",
                nodes.size(), request.node_name());
  }
  BERTH_ASSIGN(const auto link, services.executors.require(nodes.front().address.executor));
  v1::ServerMessage message;
  message.mutable_cordon()->set_node(request.node_name());
  link->ask(std::move(message), [exchange](const v1::Reply& reply) {
    if (reply.last()) exchange->reply(outcome_of(reply).map([] { return Empty(); }));
  });
  return {};
}

Result<api::HealthCheckResponse> check_health(Services& services, const Caller& /*caller*/,
                                              const Empty& /*request*/) {
  api::HealthCheckResponse response;
  response.set_status(services.relay.readiness() ? api::HealthCheckResponse::SERVING
                                                 : api::HealthCheckResponse::NOT_SERVING);
  return response;
}

}  // namespace

void add_cluster_methods(Router& router) {
  router.add("berth.v1.Clusters.ListClusters", list_clusters);
  router.add("berth.v1.Clusters.Cordon", cordon_place);
  router.add("berth.v1.Clusters.Uncordon", uncordon_place);
  router.add("berth.v1.Clusters.Requeue", requeue_place);
  router.add("api.Executor.UpsertExecutorSettings", upsert_executor_settings);
  router.add("api.Executor.DeleteExecutorSettings", delete_executor_settings);
  router.add("api.Executor.DeleteExecutor", delete_executor);
  router.add("binoculars.Binoculars.Cordon", cordon_in_kubernetes);
  router.add("api.Submit.Health", check_health);
  router.add("api.Event.Health", check_health);
}

}  // namespace berth::server
