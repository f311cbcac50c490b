#include "scheduler/reports/node_survey.h"

#include <algorithm>
#include <bitset>
#include <map>

#include "model/text.h"

namespace berth::scheduler {

using NodeStates = std::bitset<node_state_names.size()>;

// A `NodeSums` whose amounts have yet to be named.
struct NodeTally {
  NodeSums sums;
  Totals capacity;
  Totals allocated;
  Totals free;
  Totals reserved;

  void count(const Node& node, const NodeFigures& figures, NodeStates states, Shade shade) {
    const auto is = [&](NodeState state) {
      return states[static_cast<std::size_t>(state)] ? 1 : 0;
    };
    ++sums.nodes;
    sums.open_nodes += is(NodeState::open);
    sums.idle_nodes += is(NodeState::idle);
    sums.sick_nodes += is(NodeState::sick);
    sums.runs += figures.runs;
    ++sums.by_shade.at(static_cast<std::size_t>(shade));
    capacity.add(node.allocatable);
    allocated.add(figures.held);
    free.add(figures.free);
    reserved.add(figures.reserved);
  }

  [[nodiscard]] NodeSums take(const Capacity& site) {
    sums.capacity = named(site, capacity, false);
    sums.allocated = named(site, allocated, false);
    sums.free = named(site, free, false);
    sums.reserved = named(site, reserved, false);
    return std::move(sums);
  }
};

struct NodeProgress : SurveyProgress {
  std::vector<NodeStanding> nodes;
  std::size_t matches = 0;
  NodeTally total;
  decltype(NodeSurvey::by_state) by_state{};
  // By the parts of their paths, each ended by a NUL.
  std::map<std::string, NodeTally> groups;
};

namespace {

constexpr Work work_per_standing = 30;

bool is_sought(const NodeFilters& filters, const Node& node) {
  if (node.shape == nullptr || (!filters.pool.empty() && filters.pool != node.shape->pool) ||
      filters.domain.size() > node.domains.size()) {
    return false;
  }
  for (std::size_t level = 0; level < filters.domain.size(); ++level) {
    if (filters.domain[level] != node.domains[level]->value()) return false;
  }
  return (filters.cluster_sought.empty() ||
          lower_case(node.cluster->name) == filters.cluster_sought) &&
         (filters.name_sought.empty() ||
          lower_case(node.name).find(filters.name_sought) != std::string::npos) &&
         is_selected(filters.selector, node);
}

NodeStates states_of(const SurveyParts& parts, const Node& node, const NodeFigures& figures) {
  const Cluster& cluster = *node.cluster;
  NodeStates states;
  const auto set = [&](NodeState state, bool holds) {
    states[static_cast<std::size_t>(state)] = holds;
  };
  set(NodeState::all, true);
  set(NodeState::open, figures.is_open);
  set(NodeState::idle, figures.is_open && node.runs.empty() && node.foreign[nodedb::gpu_slot] == 0);
  set(NodeState::closed, !figures.is_open);
  set(NodeState::cordoned, node.cordoned || parts.capacity.executor(cluster).cordon);
  set(NodeState::sick, sickness_of(parts, node).has_value());
  set(NodeState::maintenance, node.in_maintenance || node.closes_at != Time::max());
  set(NodeState::unschedulable, node.unschedulable);
  set(NodeState::silent, cluster.silent || is_disconnected(parts.capacity, cluster));
  return states;
}

double scarcest_fill(const Node& node, const NodeFigures& figures) {
  // On trial, most of a node's pod slots only count as taken.
  const bool counts_pods = limits_pods(node) && node.restraint.most_runs == 0;
  double fill = 0;
  for (Slot slot = 0; slot < node.allocatable.size(); ++slot) {
    if (node.allocatable[slot] <= 0 || (slot == nodedb::pods_slot && !counts_pods)) continue;
    fill = std::max(fill, static_cast<double>(figures.held[slot] + node.foreign[slot]) /
                              static_cast<double>(node.allocatable[slot]));
  }
  return fill;
}

Shade shade_of(const NodeFigures& figures, double fill) {
  if (!figures.is_open) return Shade::closed;
  if (fill == 0) return Shade::empty;
  if (fill < 0.5) return Shade::low;
  return fill < 0.95 ? Shade::high : Shade::full;
}

NodeTally& tally_for(const NodeSurvey& survey, const Node& node) {
  absl::InlinedVector<std::string_view, 4> path;
  if (survey.kind == NodeSurvey::Kind::by_pool) {
    path.emplace_back(node.shape->pool);
  } else {
    path.emplace_back(node.cluster->name);
    for (std::size_t level = 0; level < std::min(survey.depth, node.domains.size()); ++level) {
      path.emplace_back(node.domains[level]->value());
    }
  }
  std::string key;
  for (const std::string_view part : path) key.append(part).push_back('\0');
  const auto [entry, is_new] = survey.progress->groups.try_emplace(std::move(key));
  if (is_new) entry->second.sums.path.assign(path.begin(), path.end());
  return entry->second;
}

void survey_node(const SurveyParts& parts, const NodeSurvey& survey, const Node& node) {
  if (!is_sought(survey.filters, node)) return;
  NodeProgress& progress = *survey.progress;
  const NodeFigures figures = figures_of(parts, node);
  const NodeStates states = states_of(parts, node, figures);
  for (std::size_t state = 0; state < states.size(); ++state) {
    progress.by_state.at(state) += states[state] ? 1 : 0;
  }
  if (!states[static_cast<std::size_t>(survey.filters.state)]) return;

  const bool is_on_page =
      progress.matches++ >= survey.skip && progress.nodes.size() < survey.page_size;
  if (is_on_page && survey.kind != NodeSurvey::Kind::by_domain) {
    progress.nodes.push_back(node_standing(parts, node));
    progress.walk.charge(work_per_standing + parts.capacity.maintenance().windows().size());
  }
  if (survey.kind == NodeSurvey::Kind::page) {
    if (progress.nodes.size() == survey.page_size) progress.walk.end();
    return;
  }
  const double fill = scarcest_fill(node, figures);
  const Shade shade = shade_of(figures, fill);
  progress.total.count(node, figures, states, shade);
  NodeTally& group = tally_for(survey, node);
  group.count(node, figures, states, shade);
  if (group.sums.nodes > NodeSurvey::most_squares) return;
  group.sums.squares.push_back(
      {{node.cluster->name, node.name}, shade, static_cast<float>(fill), figures.runs});
}

std::vector<NodeSums> take_page_of_groups(const SurveyParts& parts, const NodeSurvey& survey) {
  std::vector<NodeTally*> order;
  for (auto& [key, tally] : survey.progress->groups) order.push_back(&tally);
  if (survey.most_free_first) {
    std::ranges::stable_sort(order, std::greater(), [](const NodeTally* tally) {
      return std::pair(tally->free[nodedb::gpu_slot], tally->free[nodedb::cpu_slot]);
    });
  }
  std::span<NodeTally*> page(order);
  if (survey.kind == NodeSurvey::Kind::by_domain) {
    page = page.subspan(std::min(survey.skip, page.size()));
    page = page.first(std::min(survey.page_size, page.size()));
  }
  std::vector<NodeSums> groups;
  std::size_t squares_left = NodeSurvey::most_squares;
  for (NodeTally* tally : page) {
    NodeSums& group = groups.emplace_back(tally->take(parts.capacity));
    if (group.nodes > squares_left) group.squares = {};
    squares_left -= group.squares.size();
  }
  return groups;
}

}  // namespace

bool advance_survey(const SurveyParts& parts, NodeSurvey& survey) {
  if (begin_if_new(survey.progress, parts)) {
    survey.progress->walk.keep_to(survey.filters.cluster, survey.filters.name);
    survey.progress->walk.start_at(survey.first);
  }
  NodeProgress& progress = *survey.progress;
  const auto visit = [&](const Node& node) { survey_node(parts, survey, node); };
  if (!progress.walk.step(parts.capacity.fleet(), visit)) return false;
  survey.nodes = std::move(progress.nodes);
  survey.total = progress.total.take(parts.capacity);
  survey.by_state = progress.by_state;
  survey.total_groups = progress.groups.size();
  survey.groups = take_page_of_groups(parts, survey);
  return true;
}

}  // namespace berth::scheduler
