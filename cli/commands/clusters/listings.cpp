#include "cli/client/cluster_query.h"
#include "cli/client/format.h"
#include "cli/commands/commands.h"
#include "cli/framework/json_list.h"
#include "model/resources.h"

namespace berth::cli {
namespace {

struct ClustersFlags {
  ClientOptions client;
};

struct NodesFlags {
  ClientOptions client;
  v1::ListNodesRequest request;
};

std::string word_cordon(const std::string& reason) {
  return reason.empty() ? "cordoned" : "cordoned: " + reason;
}

std::string cluster_state(const v1::Cluster& cluster) {
  std::vector<std::string> words;
  if (cluster.silent()) words.push_back("silent for " + age(cluster.last_heard()));
  if (cluster.cordoned()) words.push_back(word_cordon(cluster.cordon_reason()));
  return words.empty() ? "ready" : comma_list(words);
}

void print_cluster_table(const v1::ClusterList& list) {
  Table table({"CLUSTER", "POOL", "NODES", "CPU", "MEMORY", "GPU", "HEARD", "STATE"});
  for (const v1::Cluster& cluster : list.clusters()) {
    const auto add_row = [&](const v1::Cluster::Pool& pool) {
      table.add({cluster.name(), pool.name(), with_commas(pool.nodes()),
                 used_of(resource::cpu, pool.allocated(), pool.capacity()),
                 used_of(resource::memory, pool.allocated(), pool.capacity()),
                 used_of(resource::gpu, pool.allocated(), pool.capacity()),
                 age(cluster.last_heard()) + " ago", cluster_state(cluster)});
    };
    for (const v1::Cluster::Pool& pool : cluster.pools()) add_row(pool);
    if (cluster.pools().empty()) add_row({});
  }
  table.print();
}

Json cluster_pool_json(const v1::Cluster::Pool& pool) {
  return {{"name", pool.name()},
          {"nodes", pool.nodes()},
          {"capacity", amounts_json(pool.capacity())},
          {"available", amounts_json(pool.available())},
          {"allocated", amounts_json(pool.allocated())}};
}

Json cluster_json(const v1::Cluster& cluster) {
  return {{"name", cluster.name()},
          {"last_heard", time_json(cluster.last_heard())},
          {"silent", cluster.silent()},
          {"cordoned", cluster.cordoned()},
          {"cordon_reason", text_json(cluster.cordon_reason())},
          {"runs", cluster.runs()},
          {"pools", json_list(cluster.pools(), cluster_pool_json)}};
}

Status show_clusters(const Client& client, const ClustersFlags& flags) {
  BERTH_ASSIGN(const v1::ClusterList list, list_clusters(client));
  if (flags.client.json) {
    print_json_list(list.clusters(), cluster_json);
  } else if (list.clusters().empty()) {
    note("No cluster has reported yet. Start `berth executor` for each.");
  } else {
    print_cluster_table(list);
  }
  return {};
}

std::string node_state(const v1::Node& node) {
  std::vector<std::string> words;
  if (node.cluster_silent()) words.emplace_back("cluster silent");
  if (node.cluster_cordoned())
    words.push_back("cluster " + word_cordon(node.cluster_cordon_reason()));
  if (node.cordoned()) words.push_back(word_cordon(node.cordon_reason()));
  if (node.unschedulable()) words.emplace_back("unschedulable in Kubernetes");
  return words.empty() ? "ready" : comma_list(words);
}

void print_node_table(const std::vector<v1::Node>& nodes) {
  Table table({"CLUSTER", "NODE", "POOL", "RUNS", "CPU", "MEMORY", "GPU", "STATE"});
  for (const v1::Node& node : nodes) {
    table.add({node.cluster(), node.name(), node.pool(), with_commas(node.runs()),
               used_of(resource::cpu, node.allocated(), node.allocatable()),
               used_of(resource::memory, node.allocated(), node.allocatable()),
               used_of(resource::gpu, node.allocated(), node.allocatable()), node_state(node)});
  }
  table.print();
}

Json node_json(const v1::Node& node) {
  return {{"cluster", node.cluster()},
          {"name", node.name()},
          {"pool", node.pool()},
          {"runs", node.runs()},
          {"cordoned", node.cordoned()},
          {"cordon_reason", text_json(node.cordon_reason())},
          {"cluster_silent", node.cluster_silent()},
          {"cluster_cordoned", node.cluster_cordoned()},
          {"cluster_cordon_reason", text_json(node.cluster_cordon_reason())},
          {"unschedulable", node.unschedulable()},
          {"allocatable", amounts_json(node.allocatable())},
          {"allocated", amounts_json(node.allocated())},
          {"foreign", amounts_json(node.foreign())}};
}

Status show_nodes(const Client& client, const NodesFlags& flags) {
  BERTH_ASSIGN(const auto nodes, list_nodes(client, flags.request));
  if (flags.client.json) {
    print_json_list(nodes, node_json);
  } else if (nodes.empty()) {
    note("No nodes. `berth clusters` lists the clusters and their pools.");
  } else {
    print_node_table(nodes);
  }
  return {};
}

}  // namespace

void add_clusters_command(Command& root) {
  Command& command =
      root.add("clusters", "List the clusters, and how full their pools are", {"berth clusters"});
  command.details = "Amounts read as: held by Berth's jobs / capacity.";
  with_client<ClustersFlags>(command, show_clusters);
}

void add_nodes_command(Command& root) {
  Command& command =
      root.add("nodes", "List the nodes, and how full they are", {"berth nodes --pool gpu"});
  command.details = "Amounts read as: held by Berth's jobs / allocatable.";
  v1::ListNodesRequest& request = with_client<NodesFlags>(command, show_nodes).request;
  command.argument("NODE", *request.mutable_name(), "Only nodes of this name");
  command.option("--cluster", *request.mutable_cluster(), "Only this cluster's").value("NAME");
  command.option("--pool", *request.mutable_pool(), "Only this pool's").value("NAME");
}

}  // namespace berth::cli
