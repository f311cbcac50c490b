// Listing clusters and nodes, and taking them out of service.

#include "armada/binoculars.pb.h"
#include "armada/executor.pb.h"
#include "model/text.h"
#include "server/api/places.h"
#include "server/api/services.h"
#include "server/messages/conversions.h"
#include "server/messages/sickness.h"
#include "spec/documents/label_selector.h"

namespace berth::server {
namespace {

constexpr std::size_t most_nodes_per_page = 5000;

void describe_pool(v1::Cluster::Pool& pool, const ClusterPool& part) {
  pool.set_name(part.pool);
  pool.set_nodes(part.nodes);
  set_amounts(*pool.mutable_capacity(), part.capacity);
  set_amounts(*pool.mutable_available(), part.available);
  set_amounts(*pool.mutable_allocated(), part.allocated);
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

Status list_clusters(Services& services, const ExchangePtr& exchange, const Empty& /*request*/) {
  return reply_after_commit(services, exchange, [](Ledger& ledger, Time now) {
    v1::ClusterList list;
    for (const ClusterStanding& standing : ledger.engine().clusters(now)) {
      v1::Cluster& cluster = *list.add_clusters();
      cluster.set_name(standing.name);
      set_time(cluster, &v1::Cluster::mutable_last_heard, standing.last_heard);
      cluster.set_silent(standing.silent);
      cluster.set_cordoned(standing.cordon.has_value());
      if (standing.cordon) cluster.set_cordon_reason(standing.cordon->reason);
      cluster.set_runs(standing.runs);
      for (const ClusterPool& part : standing.pools) describe_pool(*cluster.add_pools(), part);
    }
    return Result<v1::ClusterList>(std::move(list));
  });
}

using Cordons = decltype(store::Catalog::cordons);

void describe_gpus(v1::Node& node, const NodeStanding& standing) {
  // In the order of GpuSharing.
  constexpr std::array sharing_names{"none", "within_namespace", "any"};
  node.set_gpu_sharing(sharing_names.at(static_cast<std::size_t>(standing.gpu_sharing)));
  node.set_unusable_gpus(to_whole_units(resource::gpu, standing.unusable_gpus));
  for (const GpuStanding& used : standing.gpus) {
    v1::Node::Gpu& gpu = *node.add_gpus();
    gpu.set_index(used.index);
    gpu.set_allocated(to_whole_units(resource::gpu, used.allocated));
    for (const JobId job : used.jobs) gpu.add_job_ids(to_text(job));
  }
}

void describe_sickness(v1::Sickness& described, const Sickness& sickness) {
  described.set_treatment(treatment_name(sickness.treatment));
  described.set_condition(sickness.condition);
  described.set_reason(sickness.reason);
  set_time(described, &v1::Sickness::mutable_trial_at, sickness.trial_at.value_or(Time{}));
}

void describe_node(v1::Node& node, const NodeStanding& standing, const Cordons& cordons) {
  node.set_cluster(standing.address.executor);
  node.set_name(standing.address.node);
  node.set_pool(standing.pool);
  set_amounts(*node.mutable_allocatable(), standing.allocatable);
  set_amounts(*node.mutable_allocated(), standing.allocated);
  set_amounts(*node.mutable_foreign(), standing.condition.foreign_use);
  node.set_unschedulable(standing.condition.unschedulable);
  node.set_cordoned(standing.cordoned);
  node.set_runs(standing.runs);
  node.set_cluster_silent(standing.is_in_silent_cluster);
  node.mutable_topology()->Add(standing.topology.begin(), standing.topology.end());
  describe_gpus(node, standing);
  if (!standing.window.empty()) {
    node.set_window(standing.window);
    set_time(node, &v1::Node::mutable_window_starts, standing.window_from);
    if (standing.window_until != Time::max()) {
      set_time(node, &v1::Node::mutable_window_ends, standing.window_until);
    }
  }
  if (standing.sickness) describe_sickness(*node.mutable_sickness(), *standing.sickness);
  if (const auto own = cordons.find(standing.address); own != cordons.end()) {
    node.set_cordon_reason(own->second->reason);
  }
  if (const auto clusters = cordons.find({standing.address.executor}); clusters != cordons.end()) {
    node.set_cluster_cordoned(true);
    node.set_cluster_cordon_reason(clusters->second->reason);
  }
}

// A page token is the address of the page's first node, as "node/cluster". Kubernetes allows no
// slash in a node's name.
Result<v1::NodeList> list_nodes(Services& services, const Caller& /*caller*/,
                                const v1::ListNodesRequest& request) {
  Cordons cordons;
  std::vector<ExecutorRecord> executors;
  BERTH_ASSIGN(auto nodes, services.loop.inspect([&](Ledger& ledger, Time) {
    executors = ledger.executors();
    cordons = ledger.catalog().cordons;
    return Result<std::vector<NodeStanding>>(
        ledger.engine().nodes(request.cluster(), request.pool(), request.name()));
  }));
  if (!request.selector().empty()) {
    BERTH_ASSIGN(const auto selector, spec::parse_selector(request.selector()));
    const auto selected = select_nodes(executors, request.cluster(), selector);
    std::erase_if(nodes, [&](const NodeStanding& node) {
      return !std::ranges::binary_search(selected, node.address);
    });
  }
  const std::string& token = request.page_token();
  const std::size_t slash = token.find('/');
  const NodeAddress first{token.substr(slash + 1), token.substr(0, slash)};
  const int size = static_cast<int>(
      request.page_size() == 0 ? most_nodes_per_page
                               : std::min<std::size_t>(request.page_size(), most_nodes_per_page));

  v1::NodeList list;
  auto node = std::ranges::lower_bound(nodes, first, {}, &NodeStanding::address);
  for (; node != nodes.end() && list.nodes_size() < size; ++node) {
    describe_node(*list.add_nodes(), *node, cordons);
  }
  if (node != nodes.end()) {
    list.set_next_page_token(node->address.node + '/' + node->address.executor);
  }
  return list;
}

Result<Empty> put_cordon(Ledger& ledger, const NodeAddress& place, const Request& why, Time now) {
  const auto cordon = std::make_shared<const Cordon>(Cordon{place, why.reason, why.user});
  BERTH_TRY(ledger.edit_catalog({.cordons = {{place, cordon}}}, now));
  return Empty();
}

Result<Empty> lift_cordon(Ledger& ledger, const NodeAddress& place, Time now) {
  if (ledger.catalog().cordons.contains(place)) {
    BERTH_TRY(ledger.edit_catalog({.cordons = {{place, nullptr}}}, now));
  } else if (!place.node.empty()) {
    // It may be set aside as sick, which only the engine knows.
    ledger.engine().uncordon(place);
  }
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
  router.add("berth.v1.Clusters.ListNodes", list_nodes);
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
