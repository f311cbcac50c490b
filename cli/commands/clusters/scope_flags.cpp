#include "cli/commands/clusters/scope_flags.h"

#include <algorithm>
#include <map>

#include <nlohmann/json.hpp>

#include "cli/client/cluster_query.h"
#include "cli/client/format.h"
#include "model/text.h"
#include "spec/documents/label_selector.h"
#include "spec/documents/scalars.h"

namespace berth::cli {
namespace {

v1::Place place_at(const std::string& cluster, const std::string& node) {
  v1::Place place;
  place.set_cluster(cluster);
  place.set_node(node);
  return place;
}

std::string place_text(const v1::Place& place) {
  return printable(place.node().empty() ? "cluster " + place.cluster()
                                        : fmt::format("node {}/{}", place.cluster(), place.node()));
}

using PlacesByName = std::map<std::string, std::vector<v1::Place>>;

Result<PlacesByName> look_up_places(const Client& client, const std::vector<std::string>& names) {
  PlacesByName places;
  const auto is_bare = [](const std::string& name) { return !split_node_name(name); };
  if (std::ranges::none_of(names, is_bare)) return places;
  BERTH_ASSIGN(const v1::ClusterList clusters, list_clusters(client));
  for (const v1::Cluster& cluster : clusters.clusters()) {
    places[cluster.name()].push_back(place_at(cluster.name(), ""));
  }
  v1::ListNodesRequest request;
  if (names.size() == 1) request.set_name(names.front());
  BERTH_ASSIGN(const auto nodes, list_nodes(client, request));
  for (const v1::Node& node : nodes) {
    places[node.name()].push_back(place_at(node.cluster(), node.name()));
  }
  return places;
}

Result<v1::Place> find_place(const PlacesByName& known, const std::string& name) {
  if (name.ends_with('/')) return invalid("name a node or a cluster");
  const std::optional<NodeInCluster> split = split_node_name(name);
  if (split) return place_at(split->cluster, split->node);
  const auto found = known.find(name);
  if (found == known.end()) {
    return fail(ErrorCode::not_found, "no node or cluster is named {}; `berth nodes` lists them",
                spec::quote(name));
  }
  if (found->second.size() == 1) return found->second.front();
  std::vector<std::string> meanings;
  for (const v1::Place& place : found->second) meanings.push_back(place_text(place));
  return invalid("{} could be {}; give CLUSTER/NODE, or --cluster alone", spec::quote(name),
                 comma_list(meanings));
}

Option::Reader names_reader(std::vector<std::string>& names) {
  return [&names](const std::string& text) { return name_reader(names.emplace_back())(text); };
}

}  // namespace

void add_selector_option(Command& command, std::vector<std::string>& selectors) {
  command
      .custom("-l,--selector", "The nodes with these labels, as kubectl takes them",
              names_reader(selectors))
      .value("K=V")
      .repeats();
}

void add_scope_options(Command& command, ScopeFlags& flags, std::string names) {
  Option& places =
      command
          .custom(std::move(names), "A node, CLUSTER/NODE, or a cluster", names_reader(flags.names))
          .repeats();
  if (!places.is_positional()) places.value("PLACE");
  add_selector_option(command, flags.selectors);
  command
      .custom("--cluster", "The nodes' cluster; alone, the whole cluster",
              name_reader(flags.cluster))
      .value("NAME");
  command.flag("--all", flags.all, "Every cluster");
}

Result<std::string> join_selectors(const std::vector<std::string>& selectors) {
  std::vector<Expression> joined;
  for (const std::string& text : selectors) {
    BERTH_ASSIGN(const auto terms, spec::parse_selector(text));
    const auto earlier = std::ranges::find_if(joined, [&](const Expression& term) {
      return term.key == terms.front().key && term.op == Operator::in;
    });
    if (earlier != joined.end() && terms.size() == 1 && terms.front().op == Operator::in) {
      std::ranges::copy(terms.front().values, std::back_inserter(earlier->values));
    } else {
      joined.insert(joined.end(), terms.begin(), terms.end());
    }
  }
  return spec::format_selector(joined);
}

Result<v1::Scope> find_scope(const Client& client, const ScopeFlags& flags) {
  if (flags.empty()) return invalid("name a node or a cluster, or give --selector");
  if (!flags.names.empty() && !flags.selectors.empty()) {
    return invalid("give either names or --selector, not both");
  }
  v1::Scope scope;
  if (flags.all) {
    if (!flags.names.empty() || !flags.selectors.empty() || !flags.cluster.empty()) {
      return invalid("--all is every cluster; give it alone");
    }
    scope.set_all(true);
  } else if (!flags.selectors.empty()) {
    BERTH_ASSIGN(*scope.mutable_selector(), join_selectors(flags.selectors));
    scope.set_cluster(flags.cluster);
  } else if (!flags.cluster.empty()) {
    for (const std::string& name : flags.names) *scope.add_places() = place_at(flags.cluster, name);
    if (flags.names.empty()) *scope.add_places() = place_at(flags.cluster, "");
  } else {
    BERTH_ASSIGN(const PlacesByName known, look_up_places(client, flags.names));
    for (const std::string& name : flags.names) {
      BERTH_ASSIGN(*scope.add_places(), find_place(known, name));
    }
  }
  return scope;
}

std::string places_text(const PlaceList& places) {
  constexpr int most_shown = 5;
  if (places.empty()) return "nothing";
  if (places.size() == 1) return place_text(places[0]);
  std::vector<std::string> shown;
  for (int i = 0; i < std::min(places.size(), most_shown); ++i) {
    const v1::Place& place = places[i];
    shown.push_back(place.node().empty() ? place_text(place)
                                         : printable(place.cluster() + '/' + place.node()));
  }
  if (places.size() > most_shown) shown.emplace_back("...");
  const auto is_cluster = [](const v1::Place& place) { return place.node().empty(); };
  const char* noun = std::any_of(places.begin(), places.end(), is_cluster) ? "place" : "node";
  return fmt::format("{} ({})", count_of(static_cast<std::uint64_t>(places.size()), noun),
                     comma_list(shown));
}

Json place_json(const v1::Place& place) {
  return {{"cluster", place.cluster()}, {"node", text_json(place.node())}};
}

std::string scope_text(const v1::Scope& scope) {
  if (scope.all()) return "every cluster";
  if (scope.selector().empty()) return places_text(scope.places());
  return printable(scope.selector() +
                   (scope.cluster().empty() ? "" : " in cluster " + scope.cluster()));
}

}  // namespace berth::cli
