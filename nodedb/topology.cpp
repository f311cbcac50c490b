#include "nodedb/topology.h"

#include "nodedb/node.h"

namespace berth::nodedb {

void TopologyDomain::add(Node& node, std::span<const std::string> levels) {
  TopologyDomain* domain = this;
  for (const std::string& level : levels) {
    const std::string_view value = node.value_on(level);
    std::unique_ptr<TopologyDomain>& child = domain->children_[std::string(value)];
    if (child == nullptr) {
      child = std::make_unique<TopologyDomain>();
      child->parent_ = domain;
      child->number_ = domain->children_made_++;
      child->level_ = level;
      child->value_ = value;
    }
    domain = node.domains.emplace_back(child.get());
    domain->count(node.allocatable[gpu_slot], {.nodes = 1});
  }
}

void TopologyDomain::remove(Node& node) {
  for (; !node.domains.empty(); node.domains.pop_back()) {
    TopologyDomain& domain = *node.domains.back();
    domain.count(node.allocatable[gpu_slot], {.nodes = -1});
    auto& siblings = domain.parent_->children_;
    if (domain.counts_.empty()) siblings.erase(siblings.find(domain.value_));
  }
}

void TopologyDomain::count_idle(Node& node, int sign) {
  const Amount gpus = node.allocatable[gpu_slot];
  for (TopologyDomain* domain : node.domains) domain->count(gpus, {.idle = sign});
  auto& idle_nodes = node.domains.back()->idle_nodes_;
  if (sign > 0) {
    idle_nodes.emplace(std::pair(gpus, node.id), &node);
  } else {
    idle_nodes.erase({gpus, node.id});
  }
}

void TopologyDomain::count(Amount gpus, Count change) {
  Count& count = counts_[gpus];
  if (count.idle > 0) parent_->children_with_idle_.erase({gpus, wholeness(gpus), number_});
  count.nodes += change.nodes;
  count.idle += change.idle;
  if (count.idle > 0) parent_->children_with_idle_[{gpus, wholeness(gpus), number_}] = this;
  if (count.nodes == 0) counts_.erase(gpus);
}

TopologyDomain::Wholeness TopologyDomain::wholeness(Amount gpus) const {
  const auto found = counts_.find(gpus);
  if (found == counts_.end() || !is_labelled()) return {};
  return {found->second.idle == found->second.nodes, found->second.idle};
}

bool TopologyDomain::any_idle(Amount gpus, const std::function<bool(Node&)>& stop_at) const {
  for (auto node = idle_nodes_.lower_bound({gpus, 0});
       node != idle_nodes_.end() && node->first.first == gpus; ++node) {
    if (stop_at(*node->second)) return true;
  }
  for (auto child = children_with_idle_.lower_bound({gpus, {}, 0});
       child != children_with_idle_.end() && std::get<0>(child->first) == gpus; ++child) {
    if (child->second->any_idle(gpus, stop_at)) return true;
  }
  return false;
}

}  // namespace berth::nodedb
