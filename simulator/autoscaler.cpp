#include "simulator/autoscaler.h"

#include <algorithm>

#include "model/node_template.h"
#include "spec/documents/names.h"

namespace berth::simulator {

Autoscaler::Autoscaler(const Scenario& scenario, std::string measured_resource)
    : scenario_(scenario), resource_(std::move(measured_resource)) {
  const ExecutorShape& cluster = *scenario.cluster.shape;
  for (const NodeTemplate& kind : cluster.node_templates) {
    Group& group = groups_.emplace_back(Group{.kind = &kind});
    for (const NodeShape& node : cluster.nodes) {
      if (!belongs_to(node, kind)) continue;
      const auto found = scenario.cluster.conditions->find(node.name);
      const bool is_plain = found == scenario.cluster.conditions->end();
      ++group.nodes;
      if (!is_up(node, is_plain ? NodeCondition() : found->second, kind)) ++group.closed;
    }
  }
}

void Autoscaler::hear(const NodeDemand& demand, Duration now) {
  for (Group& group : groups_) {
    const auto asked =
        std::ranges::find(demand.templates, group.kind->node.name, &TemplateDemand::name);
    if (std::exchange(group.is_wanted, asked != demand.templates.end())) group.wanted_until = now;
    if (!group.is_wanted) continue;
    const std::uint32_t target =
        std::min(asked->target_nodes + group.closed, group.kind->max_nodes);
    while (group.nodes + group.coming.size() < target) {
      group.coming.push_back(now + scenario_.node_delay);
    }
  }
}

void Autoscaler::count_run(const std::string& node, int change, Duration now) {
  const auto found = added_.find(node);
  if (found == added_.end()) return;
  AddedNode& added = found->second;
  if (added.runs == 0) added.group->idle.erase({added.idle_since, node});
  added.runs += change;
  if (added.runs > 0) return;
  added.idle_since = now;
  added.group->idle.emplace(now, node);
}

std::optional<Duration> Autoscaler::next_removal(const Group& group) const {
  if (group.is_wanted || group.idle.empty()) return std::nullopt;
  return std::max(group.idle.begin()->first, group.wanted_until) + scenario_.node_idle_time;
}

std::optional<Duration> Autoscaler::next_change() const {
  Duration next = Duration::max();
  for (const Group& group : groups_) {
    if (!group.coming.empty()) next = std::min(next, group.coming.front());
    next = std::min(next, next_removal(group).value_or(next));
  }
  return next == Duration::max() ? std::nullopt : std::optional(next);
}

std::string Autoscaler::next_name(Group& group) const {
  while (true) {
    std::string name = fmt::format("{}-{:07}", group.kind->node.name, group.serials++);
    if (!std::ranges::binary_search(scenario_.cluster.shape->nodes, name, {}, &NodeShape::name)) {
      return name;
    }
  }
}

std::vector<NodeShape> Autoscaler::add_due_nodes(Duration now) {
  std::vector<NodeShape> come;
  for (Group& group : groups_) {
    for (; !group.coming.empty() && group.coming.front() <= now; group.coming.pop_front()) {
      NodeShape& node = come.emplace_back(group.kind->node);
      node.name = next_name(group);
      node.labels[std::string(spec::label::hostname)] = node.name;
      added_[node.name] = {.shape = node, .group = &group, .idle_since = now};
      group.idle.emplace(now, node.name);
      ++group.nodes;
      record(group, 1, now);
    }
  }
  return come;
}

bool Autoscaler::remove_idle_nodes(Duration now) {
  const std::size_t before = added_.size();
  for (Group& group : groups_) {
    while (next_removal(group).value_or(Duration::max()) <= now) {
      added_.erase(group.idle.extract(group.idle.begin()).value().second);
      --group.nodes;
      record(group, -1, now);
    }
  }
  return added_.size() < before;
}

void Autoscaler::record(const Group& group, int change, Duration now) {
  const Wide capacity = Wide{group.kind->node.allocatable.get(resource_)} * change;
  steps_.push_back({now, added_.size(), steps_.back().capacity + capacity, change > 0});
}

ExecutorRecord Autoscaler::cluster() const {
  ExecutorShape shape = *scenario_.cluster.shape;
  const auto own = std::ssize(shape.nodes);
  for (const auto& [name, node] : added_) shape.nodes.push_back(node.shape);
  std::ranges::inplace_merge(shape.nodes, shape.nodes.begin() + own, {}, &NodeShape::name);
  return {std::make_shared<const ExecutorShape>(std::move(shape)), scenario_.cluster.conditions};
}

GrowthHistory Autoscaler::history(Duration length) const {
  using Hours = std::chrono::duration<double, std::ratio<3600>>;
  GrowthHistory growth;
  for (std::size_t i = 0; i < steps_.size() && steps_[i].at <= length; ++i) {
    const Step& step = steps_[i];
    const Hours lasted =
        std::min(i + 1 < steps_.size() ? steps_[i + 1].at : length, length) - step.at;
    growth.nodes_added += step.is_addition ? 1 : 0;
    growth.most_nodes = std::max(growth.most_nodes, step.nodes);
    growth.most_capacity = std::max(growth.most_capacity, step.capacity);
    growth.node_hours += static_cast<double>(step.nodes) * lasted.count();
    if (length > Duration(0)) {
      growth.mean_capacity += static_cast<double>(step.capacity) * (lasted / Hours(length));
    }
  }
  return growth;
}

}  // namespace berth::simulator
