#include "scheduler/state/counterparts.h"

namespace berth::scheduler {

void Counterparts::match_nodes(const nodedb::Fleet& earlier, const nodedb::Fleet& own) {
  for (const auto& [cluster_name, cluster] : earlier.clusters()) {
    const auto same_cluster = own.clusters().find(cluster_name);
    if (same_cluster == own.clusters().end()) continue;
    auto& nodes = same_cluster->second->nodes;
    for (const auto& [name, node] : cluster->nodes) {
      const auto same = nodes.find(name);
      if (same != nodes.end() && same->second.shape != nullptr) nodes_[node.id] = &same->second;
    }
  }
}

void Counterparts::match_queues(const Queues& earlier, const Queues& own) {
  for (const Queue& queue : earlier.all()) queues_.push_back(own.find(queue.spec.name));
}

void Counterparts::match_users(const jobdb::JobDb& earlier, jobdb::JobDb& own) {
  for (const std::string_view name : earlier.user_names()) {
    users_.push_back(own.user(std::string(name)));
  }
}

Node* Counterparts::node(std::uint32_t id) const {
  const auto found = nodes_.find(id);
  return found == nodes_.end() ? nullptr : found->second;
}

Ref Counterparts::array(Ref ref) const {
  const auto found = arrays_.find(ref);
  return found == arrays_.end() ? no_ref : found->second;
}

}  // namespace berth::scheduler
