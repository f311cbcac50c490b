// cordon, uncordon and drain.

#include <algorithm>
#include <set>

#include "cli/client/cluster_query.h"
#include "cli/client/format.h"
#include "cli/client/wait.h"
#include "cli/commands/clusters/windows.h"
#include "cli/commands/commands.h"
#include "cli/framework/json_list.h"
#include "model/text.h"

namespace berth::cli {
namespace {

struct PlaceFlags {
  ClientOptions client;
  ScopeFlags scope;
  // Its reason is that of a cordon too.
  WindowFlags window;
  bool now = false;
  std::optional<Duration> timeout;
};

// One place goes by the method that every server has. `verb` is Cordon, Uncordon or Requeue.
Result<v1::ScopeResponse> act_on_scope(const Client& client, const std::string& verb,
                                       const v1::Scope& scope, const std::string& reason) {
  if (scope.places_size() != 1) {
    v1::ScopeRequest request;
    *request.mutable_scope() = scope;
    request.set_reason(reason);
    return client.call<v1::ScopeResponse>("berth.v1.Maintenance/" + verb, request);
  }
  v1::PlaceRequest request;
  request.set_cluster(scope.places(0).cluster());
  request.set_node(scope.places(0).node());
  request.set_reason(reason);
  BERTH_ASSIGN(const auto reply,
               client.call<v1::RequeueResponse>("berth.v1.Clusters/" + verb, request));
  v1::ScopeResponse response;
  *response.mutable_places() = scope.places();
  response.set_requeued_jobs(reply.jobs());
  return response;
}

// Its shape depends on the command line alone, not on how many nodes a selector finds.
Json places_json(const v1::Scope& scope, const PlaceList& places, bool cordoned) {
  Json json = Json::object();
  if (scope.places_size() == 1) {
    json = place_json(scope.places(0));
  } else {
    json["places"] = json_list(places, place_json);
  }
  json["cordoned"] = cordoned;
  return json;
}

// Only the nodes that are named themselves, and not also through their cluster.
Result<std::vector<v1::Node>> nodes_among(const Client& client, const PlaceList& places) {
  std::set<std::pair<std::string, std::string>> named;
  for (const v1::Place& place : places) named.emplace(place.cluster(), place.node());
  if (std::ranges::all_of(named, [](const auto& place) { return place.second.empty(); })) {
    return std::vector<v1::Node>();
  }
  v1::ListNodesRequest request;
  if (named.begin()->first == named.rbegin()->first) request.set_cluster(named.begin()->first);
  if (named.size() == 1) request.set_name(named.begin()->second);
  BERTH_ASSIGN(auto nodes, list_nodes(client, request));
  std::erase_if(nodes, [&](const v1::Node& node) {
    return !named.contains({node.cluster(), node.name()}) || named.contains({node.cluster(), ""});
  });
  return nodes;
}

Status run_cordon(const Client& client, const PlaceFlags& flags) {
  const WindowFlags& window = flags.window;
  if (!window.from.empty() || !window.until.empty()) {
    return plan_window(client, flags.scope, window, flags.client.json);
  }
  if (!window.name.empty()) return invalid("--name is for a window; give --from or --until too");
  BERTH_ASSIGN(const v1::Scope scope, find_scope(client, flags.scope));
  BERTH_ASSIGN(const auto done, act_on_scope(client, "Cordon", scope, window.reason));
  flags.client.json ? print_json(places_json(scope, done.places(), true))
                    : print_line(fmt::format("Cordoned {}.", places_text(done.places())));
  return {};
}

// A selector's places are only those of its nodes that had a cordon.
Result<std::vector<v1::Node>> nodes_meant(const Client& client, const v1::Scope& scope,
                                          const PlaceList& places) {
  if (scope.selector().empty()) return nodes_among(client, places);
  v1::ListNodesRequest request;
  request.set_cluster(scope.cluster());
  request.set_selector(scope.selector());
  return list_nodes(client, request);
}

void warn_of_what_still_holds(const std::vector<v1::Node>& nodes) {
  std::set<std::string> clusters;
  std::set<std::string> windows;
  for (const v1::Node& node : nodes) {
    if (node.cluster_cordoned()) clusters.insert(printable(node.cluster()));
    if (!node.window().empty() && is_in_window(node)) windows.insert(node.window());
  }
  for (const std::string& name : clusters) {
    warn(fmt::format("cluster {0} is still cordoned; `berth uncordon --cluster {0}` lifts that",
                     name));
  }
  for (const std::string& name : windows) {
    warn(fmt::format("window {0} still holds; `berth maintenance withdraw {0}` ends it", name));
  }
}

Status run_uncordon(const Client& client, const PlaceFlags& flags) {
  BERTH_ASSIGN(const v1::Scope scope, find_scope(client, flags.scope));
  BERTH_ASSIGN(const auto done, act_on_scope(client, "Uncordon", scope, ""));
  flags.client.json ? print_json(places_json(scope, done.places(), false))
                    : print_line(fmt::format("Uncordoned {}.", places_text(done.places())));
  if (const auto nodes = nodes_meant(client, scope, done.places()))
    warn_of_what_still_holds(*nodes);
  return {};
}

struct Occupancy {
  std::uint64_t runs = 0;
  // Those of them that are in silent clusters, and one such cluster.
  std::uint64_t silent_runs = 0;
  std::string silent_cluster;

  void add(const std::string& cluster, bool is_silent, std::uint64_t more) {
    runs += more;
    if (!is_silent || more == 0) return;
    silent_runs += more;
    silent_cluster = cluster;
  }
};

Result<Occupancy> occupancy_of(const Client& client, const PlaceList& places) {
  std::set<std::string> whole;
  for (const v1::Place& place : places) {
    if (place.node().empty()) whole.insert(place.cluster());
  }
  Occupancy found;
  BERTH_ASSIGN(const v1::ClusterList clusters, list_clusters(client));
  std::set<std::string> silent;
  for (const v1::Cluster& cluster : clusters.clusters()) {
    if (cluster.silent()) silent.insert(cluster.name());
    if (whole.contains(cluster.name())) found.add(cluster.name(), cluster.silent(), cluster.runs());
  }
  BERTH_ASSIGN(const auto nodes, nodes_among(client, places));
  for (const v1::Node& node : nodes) {
    found.add(node.cluster(), silent.contains(node.cluster()), node.runs());
  }
  return found;
}

// A silent cluster cannot say that its runs have ended, so there is nothing to wait for.
Result<Occupancy> wait_until_empty(const Client& client, const PlaceFlags& flags,
                                   const PlaceList& places) {
  Progress progress("Ended");
  Pacer pacer(flags.timeout);
  std::uint64_t most = 0;
  while (true) {
    BERTH_ASSIGN(Occupancy left, occupancy_of(client, places));
    most = std::max(most, left.runs);
    progress.update(most - left.runs, most);
    if (left.runs == left.silent_runs || !pacer.pause()) return left;
  }
}

Result<int> drain_exit_code(const PlaceFlags& flags, const Occupancy& left) {
  if (left.runs == 0) return 0;
  const std::string runs = count_of(left.runs, "run");
  if (left.runs > left.silent_runs) {
    note(fmt::format("Stopped waiting, with {} left. The cordon stays.", runs));
    return timeout_exit_code;
  }
  if (flags.now) {
    warn(fmt::format("cluster {} is silent; {} there will be stopped when it is back",
                     left.silent_cluster, runs));
    return 0;
  }
  return fail(ErrorCode::unavailable,
              "cluster {} is silent, and still holds {}; --now puts their jobs back in the queue",
              left.silent_cluster, runs);
}

Result<int> run_drain(const Client& client, const PlaceFlags& flags) {
  const std::string& reason = flags.window.reason;
  BERTH_ASSIGN(const v1::Scope scope, find_scope(client, flags.scope));
  BERTH_ASSIGN(const auto cordoned, act_on_scope(client, "Cordon", scope, reason));
  const PlaceList& places = cordoned.places();
  if (!flags.client.json) print_line(fmt::format("Cordoned {}.", places_text(places)));
  v1::ScopeResponse requeued;
  if (flags.now) {
    const auto reply = act_on_scope(client, "Requeue", scope, reason);
    if (!reply) {
      return fail(reply.error().code,
                  "the cordon stays until `berth uncordon`, but requeueing failed: {}",
                  reply.error().message);
    }
    requeued = *reply;
    if (!flags.client.json) {
      print_line("Requeued " + count_of(requeued.requeued_jobs(), "job") + ".");
    }
  }

  BERTH_ASSIGN(const Occupancy left, wait_until_empty(client, flags, places));
  if (flags.client.json) {
    Json outcome = places_json(scope, places, true);
    outcome.update({{"requeued_jobs", requeued.requeued_jobs()}, {"runs", left.runs}});
    print_json(outcome);
  } else if (left.runs == 0) {
    print_line(places.size() == 1 ? "It is empty. `berth uncordon` puts it back in service."
                                  : "They are empty. `berth uncordon` puts them back in service.");
  }
  return drain_exit_code(flags, left);
}

}  // namespace

void add_cordon_command(Command& root) {
  Command& command =
      root.add("cordon", "Start no more jobs on nodes or clusters, now or at a planned time",
               {"berth cordon gpu-1 gpu-2 --reason 'bad fans'", "berth cordon --cluster east",
                "berth cordon --selector rack=7 --from 'tuesday 08:00' --until 18:00"});
  command.details =
      "Running jobs go on. Kubernetes is not told. With --from or --until it plans a maintenance "
      "window: before it, only jobs whose time limits end them in time start there. Times are "
      "local unless they have a zone.";
  PlaceFlags& flags = with_client<PlaceFlags>(command, run_cordon);
  add_scope_options(command, flags.scope);
  command.option("--reason", flags.window.reason, "Why, for those whose jobs wait");
  add_window_times(command, flags.window);
  command
      .custom("--name", "The window's name; one is made otherwise", name_reader(flags.window.name))
      .value("NAME");
}

void add_uncordon_command(Command& root) {
  Command& command = root.add("uncordon", "Put nodes or clusters back in service",
                              {"berth uncordon gpu-1", "berth uncordon --selector rack=7"});
  command.details =
      "A node that is named also returns if it was set aside as sick. --selector, --cluster and "
      "--all only lift cordons. Maintenance windows stay.";
  add_scope_options(command, with_client<PlaceFlags>(command, run_uncordon).scope);
}

void add_drain_command(Command& root) {
  Command& command =
      root.add("drain", "Cordon nodes or clusters, and wait until they are empty",
               {"berth drain gpu-1 gpu-2 --timeout 2h", "berth drain --cluster east --now"});
  PlaceFlags& flags = with_client<PlaceFlags>(command, run_drain);
  add_scope_options(command, flags.scope);
  command.option("--reason", flags.window.reason, "Why, for those whose jobs wait");
  command.flag("--now", flags.now,
               "Stop their jobs and put them back in their queues, at no cost in attempts");
  command.option("--timeout", flags.timeout, "Exit 124 after this long").value("TIME");
}

}  // namespace berth::cli
