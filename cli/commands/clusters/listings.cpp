#include <algorithm>

#include <fmt/ranges.h>

#include "cli/client/cluster_query.h"
#include "cli/client/format.h"
#include "cli/commands/clusters/windows.h"
#include "cli/commands/commands.h"
#include "cli/framework/json_list.h"
#include "model/resources.h"
#include "spec/wire/wire_values.h"

namespace berth::cli {
namespace {

struct ClustersFlags {
  ClientOptions client;
};

struct NodesFlags {
  ClientOptions client;
  v1::ListNodesRequest request;
  std::vector<std::string> selectors;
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

// Each table is left out if it would say nothing.
void print_room_tables(const v1::ClusterList& list) {
  Table gpus({"CLUSTER", "POOL", "FREE GPUS", "UNUSABLE", "SHARED"});
  Table levels({"CLUSTER", "POOL", "LEVEL", "DOMAINS", "MOST IDLE NODES", "MOST FREE GPUS"});
  bool has_parts = false;
  bool has_levels = false;
  for (const v1::Cluster& cluster : list.clusters()) {
    for (const v1::Cluster::Pool& pool : cluster.pools()) {
      has_parts |= pool.unusable_gpus() > 0 || pool.shared_gpus() > 0;
      if (pool.capacity().contains(std::string(resource::gpu))) {
        gpus.add({cluster.name(), pool.name(), fmt::format("{}", pool.free_gpus()),
                  fmt::format("{}", pool.unusable_gpus()), with_commas(pool.shared_gpus())});
      }
      for (const v1::Cluster::Level& level : pool.levels()) {
        if (level.domains() == 0) continue;
        has_levels = true;
        levels.add({cluster.name(), pool.name(), level.name(), with_commas(level.domains()),
                    with_commas(level.most_idle_nodes()), with_commas(level.most_free_gpus())});
      }
    }
  }
  if (has_parts) print_raw("\n" + gpus.text());
  if (has_levels) print_raw("\n" + levels.text());
}

Json level_json(const v1::Cluster::Level& level) {
  return {{"name", level.name()},
          {"domains", level.domains()},
          {"most_idle_nodes", level.most_idle_nodes()},
          {"most_free_gpus", level.most_free_gpus()}};
}

Json cluster_pool_json(const v1::Cluster::Pool& pool) {
  return {{"name", pool.name()},
          {"nodes", pool.nodes()},
          {"capacity", amounts_json(pool.capacity())},
          {"available", amounts_json(pool.available())},
          {"allocated", amounts_json(pool.allocated())},
          {"free", amounts_json(pool.free())},
          {"free_gpus", pool.free_gpus()},
          {"unusable_gpus", pool.unusable_gpus()},
          {"shared_gpus", pool.shared_gpus()},
          {"levels", json_list(pool.levels(), level_json)}};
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
    print_room_tables(list);
  }
  return {};
}

std::string word_sickness(const v1::Sickness& sickness) {
  const std::string& reason = sickness.reason();
  if (sickness.treatment() == "on_trial") return "on trial: " + reason;
  if (sickness.treatment() == "left_in_use") {
    return "sick, but its pool can spare no more: " + reason;
  }
  if (!sickness.has_trial_at()) return "set aside: " + reason;
  const Time until = std::chrono::ceil<std::chrono::seconds>(spec::to_time(sickness.trial_at()));
  return fmt::format("set aside until {}: {}", format_time(until), reason);
}

std::string node_state(const v1::Node& node) {
  std::vector<std::string> words;
  if (node.cluster_silent()) words.emplace_back("cluster silent");
  if (node.cluster_cordoned())
    words.push_back("cluster " + word_cordon(node.cluster_cordon_reason()));
  if (std::ranges::count(node.closed_by(), "pool_unused") > 0) {
    words.emplace_back("its pool gets no work");
  }
  if (node.cordoned()) words.push_back(word_cordon(node.cordon_reason()));
  if (node.has_sickness()) words.push_back(word_sickness(node.sickness()));
  if (!node.window().empty()) words.push_back(word_window(node));
  if (node.unschedulable()) words.emplace_back("unschedulable in Kubernetes");
  return words.empty() ? "ready" : comma_list(words);
}

std::string unusable_cell(const v1::Node& node) {
  return node.unusable_gpus() > 0 ? fmt::format("{}", node.unusable_gpus()) : "";
}

// As in 0=0.75(2): the index, how much is held, and by how many jobs.
std::string shared_cell(const v1::Node& node) {
  std::vector<std::string> parts;
  for (const v1::Node::Gpu& gpu : node.gpus()) {
    if (gpu.allocated() >= 1 && gpu.job_ids_size() <= 1) continue;
    parts.push_back(fmt::format("{}={}({})", gpu.index(), gpu.allocated(), gpu.job_ids_size()));
  }
  return fmt::format("{}", fmt::join(parts, ","));
}

std::string topology_cell(const v1::Node& node) {
  std::vector<std::string> path(node.topology().begin(), node.topology().end());
  while (!path.empty() && (path.back().empty() || path.back() == node.name())) path.pop_back();
  std::ranges::replace(path, std::string(), std::string("-"));
  return fmt::format("{}", fmt::join(path, "/"));
}

void print_node_table(const std::vector<v1::Node>& nodes) {
  using Column = std::pair<const char*, std::string (*)(const v1::Node&)>;
  // Each is left out if it would be empty.
  std::vector<Column> columns{{"UNUSABLE", unusable_cell},
                              {"SHARED", shared_cell},
                              {"TOPOLOGY", topology_cell},
                              {"STATE", node_state}};
  std::erase_if(columns, [&](const Column& column) {
    return std::ranges::all_of(nodes, &std::string::empty, column.second);
  });
  std::vector<std::string> titles{"CLUSTER", "NODE", "POOL", "RUNS", "CPU", "MEMORY", "GPU"};
  for (const auto& [title, cell] : columns) titles.emplace_back(title);
  Table table(std::move(titles));
  for (const v1::Node& node : nodes) {
    std::vector<std::string> cells{node.cluster(), node.name(), node.pool(),
                                   with_commas(node.runs())};
    for (const std::string_view name : {resource::cpu, resource::memory, resource::gpu}) {
      cells.push_back(used_of(name, node.allocated(), node.allocatable()));
    }
    for (const auto& [title, cell] : columns) cells.push_back(cell(node));
    table.add(std::move(cells));
  }
  table.print();
}

void print_device_table(const std::vector<v1::Node>& nodes) {
  if (std::ranges::all_of(nodes, [](const v1::Node& node) { return node.gpus().empty(); })) return;
  Table table({"CLUSTER", "GPU", "HELD", "JOBS"});
  for (const v1::Node& node : nodes) {
    for (const v1::Node::Gpu& gpu : node.gpus()) {
      table.add({node.cluster(), std::to_string(gpu.index()), fmt::format("{}", gpu.allocated()),
                 fmt::format("{}", fmt::join(gpu.job_ids(), ", "))});
    }
  }
  print_raw("\n" + table.text());
}

Json device_json(const v1::Node::Gpu& gpu) {
  return {
      {"index", gpu.index()}, {"allocated", gpu.allocated()}, {"jobs", json_list(gpu.job_ids())}};
}

Json sickness_json(const v1::Sickness& sickness) {
  return {{"treatment", sickness.treatment()},
          {"condition", text_json(sickness.condition())},
          {"reason", sickness.reason()},
          {"trial_at", time_json(sickness.trial_at())}};
}

Json node_window_json(const v1::Node& node) {
  if (node.window().empty()) return {};
  return {{"name", node.window()},
          {"from", time_json(node.window_starts())},
          {"until", time_json(node.window_ends())}};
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
          {"window", node_window_json(node)},
          {"unschedulable", node.unschedulable()},
          {"sickness", node.has_sickness() ? sickness_json(node.sickness()) : Json()},
          {"allocatable", amounts_json(node.allocatable())},
          {"allocated", amounts_json(node.allocated())},
          {"foreign", amounts_json(node.foreign())},
          {"free", amounts_json(node.free())},
          {"closed_by", json_list(node.closed_by())},
          {"gpu_sharing", text_json(node.gpu_sharing())},
          {"gpus", json_list(node.gpus(), device_json)},
          {"unusable_gpus", node.unusable_gpus()},
          {"topology", json_list(node.topology(), text_json)}};
}

Status show_nodes(const Client& client, const NodesFlags& flags) {
  v1::ListNodesRequest request = flags.request;
  const std::optional<NodeInCluster> place = split_node_name(request.name());
  if (place && request.cluster().empty()) {
    request.set_cluster(place->cluster);
    request.set_name(place->node);
  }
  BERTH_ASSIGN(*request.mutable_selector(), join_selectors(flags.selectors));
  BERTH_ASSIGN(const auto nodes, list_nodes(client, request));
  if (flags.client.json) {
    print_json_list(nodes, node_json);
  } else if (nodes.empty()) {
    note("No nodes. `berth clusters` lists the clusters and their pools.");
  } else {
    print_node_table(nodes);
    if (!flags.request.name().empty()) print_device_table(nodes);
  }
  return {};
}

}  // namespace

void add_clusters_command(Command& root) {
  Command& command =
      root.add("clusters", "List the clusters, and how full their pools are", {"berth clusters"});
  command.details =
      "Amounts read as: held by Berth's jobs / capacity. Unusable GPUs are free, but fit none of "
      "the pool's recent jobs. For each topology level, the most idle nodes and free GPUs in one "
      "domain are the largest gang that would fit there now.";
  with_client<ClustersFlags>(command, show_clusters);
}

void add_nodes_command(Command& root) {
  Command& command =
      root.add("nodes", "List the nodes, and how full they are", {"berth nodes --pool gpu"});
  command.details =
      "Amounts read as: held by Berth's jobs / allocatable. Under SHARED, 0=0.75(2) means that two "
      "jobs hold 0.75 of GPU 0.";
  auto& flags = with_client<NodesFlags>(command, show_nodes);
  v1::ListNodesRequest& request = flags.request;
  command.argument("NODE", *request.mutable_name(),
                   "Only nodes of this name, or CLUSTER/NODE, with the jobs on each GPU");
  command.option("--cluster", *request.mutable_cluster(), "Only this cluster's").value("NAME");
  command.option("--pool", *request.mutable_pool(), "Only this pool's").value("NAME");
  add_selector_option(command, flags.selectors);
}

}  // namespace berth::cli
