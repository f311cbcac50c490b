#include <ranges>

#include <nlohmann/json.hpp>

#include "cli/client/cluster_query.h"
#include "cli/client/format.h"
#include "cli/client/wait.h"
#include "cli/commands/commands.h"
#include "model/text.h"
#include "spec/documents/scalars.h"

// cordon, uncordon and drain.

namespace berth::cli {
namespace {

struct PlaceFlags {
  ClientOptions client;
  std::string target;
  std::string cluster;
  std::string reason;
  bool now = false;
  std::optional<Duration> timeout;
};

v1::PlaceRequest place_at(const std::string& cluster, const std::string& node) {
  v1::PlaceRequest place;
  place.set_cluster(cluster);
  place.set_node(node);
  return place;
}

std::string place_text(const v1::PlaceRequest& place) {
  return printable(place.node().empty() ? "cluster " + place.cluster()
                                        : fmt::format("node {}/{}", place.cluster(), place.node()));
}

Json place_json(const v1::PlaceRequest& place, bool cordoned) {
  return {{"cluster", place.cluster()}, {"node", text_json(place.node())}, {"cordoned", cordoned}};
}

Result<v1::PlaceRequest> find_place_named(const Client& client, const std::string& name) {
  std::vector<v1::PlaceRequest> places;
  BERTH_ASSIGN(const v1::ClusterList clusters, list_clusters(client));
  for (const v1::Cluster& cluster : clusters.clusters()) {
    if (cluster.name() == name) places.push_back(place_at(name, ""));
  }
  v1::ListNodesRequest request;
  request.set_name(name);
  BERTH_ASSIGN(const auto nodes, list_nodes(client, request));
  for (const v1::Node& node : nodes) places.push_back(place_at(node.cluster(), name));

  if (places.size() == 1) return places.front();
  if (places.empty()) {
    return fail(ErrorCode::not_found, "no node or cluster is named {}; `berth nodes` lists them",
                spec::quote(name));
  }
  return invalid("{} could be {}; give CLUSTER/NODE, or --cluster alone", spec::quote(name),
                 comma_list(places | std::views::transform(place_text)));
}

Result<v1::PlaceRequest> find_place(const Client& client, const PlaceFlags& flags) {
  if (!flags.cluster.empty()) return place_at(flags.cluster, flags.target);
  const std::string& target = flags.target;
  if (target.empty() || target.ends_with('/')) return invalid("name a node or a cluster");
  const std::size_t slash = target.rfind('/');
  if (slash == std::string::npos) return find_place_named(client, target);
  return place_at(target.substr(0, slash), target.substr(slash + 1));
}

Result<v1::PlaceRequest> cordon_place(const Client& client, const PlaceFlags& flags) {
  BERTH_ASSIGN(v1::PlaceRequest place, find_place(client, flags));
  place.set_reason(flags.reason);
  BERTH_TRY(client.order("berth.v1.Clusters/Cordon", place));
  return place;
}

Status run_cordon(const Client& client, const PlaceFlags& flags) {
  BERTH_ASSIGN(const v1::PlaceRequest place, cordon_place(client, flags));
  flags.client.json ? print_json(place_json(place, true))
                    : print_line(fmt::format("Cordoned {}.", place_text(place)));
  return {};
}

Status run_uncordon(const Client& client, const PlaceFlags& flags) {
  BERTH_ASSIGN(const v1::PlaceRequest place, find_place(client, flags));
  BERTH_TRY(client.order("berth.v1.Clusters/Uncordon", place));
  flags.client.json ? print_json(place_json(place, false))
                    : print_line(fmt::format("Uncordoned {}.", place_text(place)));
  return {};
}

struct Occupancy {
  std::uint64_t runs = 0;
  bool silent = false;
};

Result<Occupancy> occupancy_of(const Client& client, const v1::PlaceRequest& place) {
  Occupancy found;
  BERTH_ASSIGN(const v1::ClusterList clusters, list_clusters(client));
  for (const v1::Cluster& cluster : clusters.clusters()) {
    if (cluster.name() == place.cluster()) found = {cluster.runs(), cluster.silent()};
  }
  if (place.node().empty()) return found;

  v1::ListNodesRequest request;
  request.set_cluster(place.cluster());
  request.set_name(place.node());
  BERTH_ASSIGN(const auto nodes, list_nodes(client, request));
  found.runs = nodes.empty() ? 0 : nodes.front().runs();
  return found;
}

// A silent cluster cannot say that its runs have ended, so there is nothing to wait for.
Result<Occupancy> wait_until_empty(const Client& client, const PlaceFlags& flags,
                                   const v1::PlaceRequest& place) {
  Progress progress("Ended");
  Pacer pacer(flags.timeout);
  std::uint64_t most = 0;
  while (true) {
    BERTH_ASSIGN(const Occupancy left, occupancy_of(client, place));
    most = std::max(most, left.runs);
    progress.update(most - left.runs, most);
    if (left.runs == 0 || left.silent || !pacer.pause()) return left;
  }
}

Result<int> drain_exit_code(const PlaceFlags& flags, const v1::PlaceRequest& place,
                            Occupancy left) {
  if (left.runs == 0) return 0;
  const std::string runs = count_of(left.runs, "run");
  if (!left.silent) {
    note(fmt::format("Stopped waiting, with {} left. The cordon stays.", runs));
    return timeout_exit_code;
  }
  if (flags.now) {
    warn(fmt::format("cluster {} is silent; {} there will be stopped when it is back",
                     place.cluster(), runs));
    return 0;
  }
  return fail(ErrorCode::unavailable,
              "cluster {} is silent, and still holds {}; --now puts their jobs back in the queue",
              place.cluster(), runs);
}

Result<int> run_drain(const Client& client, const PlaceFlags& flags) {
  BERTH_ASSIGN(const v1::PlaceRequest place, cordon_place(client, flags));
  if (!flags.client.json) print_line(fmt::format("Cordoned {}.", place_text(place)));
  v1::RequeueResponse requeued;
  if (flags.now) {
    BERTH_TRY(client.call("berth.v1.Clusters/Requeue", place, requeued));
    if (!flags.client.json) print_line("Requeued " + count_of(requeued.jobs(), "job") + ".");
  }

  BERTH_ASSIGN(const Occupancy left, wait_until_empty(client, flags, place));
  if (flags.client.json) {
    Json outcome = place_json(place, true);
    outcome.update({{"requeued_jobs", requeued.jobs()}, {"runs", left.runs}});
    print_json(outcome);
  } else if (left.runs == 0) {
    print_line("It is empty. `berth uncordon` puts it back in service.");
  }
  return drain_exit_code(flags, place, left);
}

void add_place_options(Command& command, PlaceFlags& flags) {
  command.custom("PLACE", "A node, CLUSTER/NODE, or a cluster", name_reader(flags.target));
  command
      .custom("--cluster", "The node's cluster; alone, the whole cluster",
              name_reader(flags.cluster))
      .value("NAME");
}

}  // namespace

void add_cordon_command(Command& root) {
  Command& command =
      root.add("cordon", "Start no more jobs on a node or a cluster",
               {"berth cordon gpu-1 --reason 'bad fan'", "berth cordon --cluster east"});
  command.details = "Running jobs go on. Kubernetes is not told.";
  PlaceFlags& flags = with_client<PlaceFlags>(command, run_cordon);
  add_place_options(command, flags);
  command.option("--reason", flags.reason, "Why, for those whose jobs wait");
}

void add_uncordon_command(Command& root) {
  Command& command =
      root.add("uncordon", "Put a node or a cluster back in service", {"berth uncordon gpu-1"});
  add_place_options(command, with_client<PlaceFlags>(command, run_uncordon));
}

void add_drain_command(Command& root) {
  Command& command =
      root.add("drain", "Cordon a node or a cluster, and wait until it is empty",
               {"berth drain gpu-1 --timeout 2h", "berth drain --cluster east --now"});
  PlaceFlags& flags = with_client<PlaceFlags>(command, run_drain);
  add_place_options(command, flags);
  command.option("--reason", flags.reason, "Why, for those whose jobs wait");
  command.flag("--now", flags.now,
               "Stop its jobs and put them back in their queues, at no cost in attempts");
  command.option("--timeout", flags.timeout, "Exit 124 after this long").value("TIME");
}

}  // namespace berth::cli
