#include "scheduler/growth/requests.h"

#include <algorithm>

#include "model/node_template.h"

namespace berth::scheduler {

std::uint32_t NodeRequests::room_to_grow(const Template& source) const {
  const auto settled = static_cast<std::uint32_t>(of(source).up.size()) + of(source).down;
  return source.spec.max_nodes - std::min(source.spec.max_nodes, settled);
}

void NodeRequests::review() {
  for (const Template* source : capacity_.templates()) {
    count_nodes(*source);
    NodeRequest& request = requests_[source->id];
    const MaintenanceWindow* window = capacity_.maintenance().window_of(source->sample);
    request.closes_at = window == nullptr ? Time::max() : window->from;
    if (request.awaited == 0 || capacity_.now() < request.waiting_since + source->spec.timeout) {
      continue;
    }
    // Those that are still not up never will be, and count towards the most.
    for (const Node* node : source->nodes) request.settled.insert(node->id);
    count_nodes(*source);
    fail(*source, "no node came within " + format_duration(source->spec.timeout));
  }
}

void NodeRequests::count_nodes(const Template& source) {
  static const NodeCondition healthy;
  NodeRequest& request = requests_[source.id];
  const absl::flat_hash_set<std::uint32_t> earlier = std::exchange(request.settled, {});
  const NodeConditions& conditions = *source.cluster().conditions;
  request.up.clear();
  request.down = 0;
  work_.add(1 + 3 * source.nodes.size());
  for (const Node* node : source.nodes) {
    const auto condition = conditions.find(node->name);
    const bool is_new = !earlier.contains(node->id);
    if (is_up(*node->shape, condition == conditions.end() ? healthy : condition->second,
              source.spec)) {
      request.up.push_back(node);
      if (is_new) request.waiting_since = capacity_.now();
    } else if (is_new) {
      continue;
    } else {
      ++request.down;
    }
    request.settled.insert(node->id);
  }
}

void NodeRequests::ask(const Template& source, std::uint32_t nodes, std::vector<GangDemand> gangs) {
  NodeRequest& request = requests_[source.id];
  if (std::exchange(request.awaited, nodes) == 0) request.waiting_since = capacity_.now();
  request.gangs = std::move(gangs);
}

void NodeRequests::fail(std::string_view cluster, std::string_view name, std::string reason) {
  const auto& all = capacity_.templates();
  const auto found = std::ranges::find_if(all, [&](const Template* source) {
    return source->cluster().name == cluster && source->name() == name;
  });
  if (found != all.end() && of(**found).awaited > 0) fail(**found, std::move(reason));
}

void NodeRequests::fail(const Template& source, std::string reason) {
  ask(source, 0, {});
  NodeRequest& request = requests_[source.id];
  request.paused_until = capacity_.now() + source.spec.pause;
  request.failure = std::move(reason);
  ++request.failures;
}

void NodeRequests::take_over_from(const NodeRequests& earlier, const Counterparts& same) {
  std::map<std::pair<std::string, std::string>, const NodeRequest*> by_name;
  for (const Template* source : earlier.capacity_.templates()) {
    by_name[{source->cluster().name, source->name()}] = &earlier.of(*source);
  }
  for (const Template* source : capacity_.templates()) {
    const auto before = by_name.find({source->cluster().name, source->name()});
    if (before == by_name.end()) continue;
    NodeRequest& request = requests_[source->id];
    request = *before->second;
    request.settled.clear();
    for (const std::uint32_t id : before->second->settled) {
      if (const Node* node = same.node(id)) request.settled.insert(node->id);
    }
    count_nodes(*source);
  }
}

std::optional<Time> NodeRequests::next_change() const {
  Time next = Time::max();
  for (const Template* source : capacity_.templates()) {
    const NodeRequest& request = of(*source);
    if (is_paused(*source)) next = std::min(next, request.paused_until);
    if (request.awaited > 0) next = std::min(next, request.waiting_since + source->spec.timeout);
  }
  return next == Time::max() ? std::nullopt : std::optional(next);
}

std::vector<NodeDemand> NodeRequests::take_news() {
  std::map<std::string, std::vector<TemplateDemand>> wanted;
  for (const Template* source : capacity_.templates()) {
    std::vector<TemplateDemand>& of_cluster = wanted[source->cluster().name];
    const NodeRequest& request = of(*source);
    if (request.awaited == 0) continue;
    const auto target = static_cast<std::uint32_t>(request.up.size()) + request.awaited;
    of_cluster.push_back({source->name(), target, request.gangs});
  }
  std::vector<NodeDemand> news;
  for (const auto& [cluster, demands] : wanted) {
    const auto told = told_.find(cluster);
    if (told == told_.end() || told->second != demands) news.push_back({cluster, demands});
  }
  told_ = std::move(wanted);
  return news;
}

std::vector<TemplateStanding> NodeRequests::standings() const {
  std::vector<TemplateStanding> standings;
  for (const Template* source : capacity_.templates()) {
    standings.push_back({.cluster = source->cluster().name,
                         .name = source->name(),
                         .pool = source->spec.node.pool,
                         .nodes = static_cast<std::uint32_t>(source->nodes.size()),
                         .max_nodes = source->spec.max_nodes,
                         .awaited_nodes = of(*source).awaited,
                         .is_paused = is_paused(*source),
                         .failures = of(*source).failures});
  }
  return standings;
}

}  // namespace berth::scheduler
