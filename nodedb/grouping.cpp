// The part of Fleet that decides which nodes share a group.

#include "nodedb/fleet.h"

namespace berth::nodedb {
namespace {

// Every verdict and every placement looks at each group that it could use.
constexpr std::size_t most_groups = 512;
constexpr std::size_t most_groups_per_cluster = 16;
constexpr std::size_t most_tracked_labels = 64;

// Counts the groups that further labels would make, without making them.
class Partition {
 public:
  explicit Partition(std::span<Node* const> nodes) : nodes_(nodes) {
    absl::flat_hash_map<const NodeGroup*, std::size_t> ids;
    for (const Node* node : nodes) {
      parts_.push_back(ids.try_emplace(node->group, ids.size()).first->second);
    }
    size_ = ids.size();
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  void split_by(const std::string& label, Tracking tracking) {
    absl::flat_hash_map<std::tuple<std::size_t, bool, std::string_view>, std::size_t> ids;
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      const std::string* value = nodes_[index]->label(label);
      const bool counts = value != nullptr && tracking == Tracking::coarse;
      const std::tuple key(parts_[index], value != nullptr,
                           counts ? std::string_view(*value) : std::string_view());
      parts_[index] = ids.try_emplace(key, ids.size()).first->second;
    }
    size_ = ids.size();
  }

 private:
  std::span<Node* const> nodes_;
  std::vector<std::size_t> parts_;
  std::size_t size_ = 0;
};

}  // namespace

void Fleet::watch(std::span<const std::string> labels, int sign) {
  for (const std::string& label : labels) {
    watched_[label] += sign;
    if (watched_[label] == 0) watched_.erase(label);
  }
}

std::uint64_t Fleet::distinguish(std::span<const std::string> labels) {
  std::vector<std::string> fresh;
  std::ranges::copy_if(labels, std::back_inserter(fresh), [&](const std::string& label) {
    return labels_.tracking(label) == Tracking::none;
  });
  if (fresh.empty() || fresh.size() > most_tracked_labels) return 0;
  const std::vector<Node*> nodes = attached_nodes();
  if (!try_to_track(fresh, nodes) && untrack_unwatched()) try_to_track(fresh, nodes);
  return nodes.size() * (fresh.size() + 4);
}

bool Fleet::try_to_track(std::span<const std::string> labels, std::span<Node* const> nodes) {
  if (labels_.tracked().size() + labels.size() > most_tracked_labels) return false;
  Partition partition(nodes);
  const std::size_t before = partition.size();
  const std::size_t limit =
      std::max(before, most_groups + most_groups_per_cluster * clusters_.size());
  for (const std::string& label : labels) {
    labels_.track(label, nodes);
    partition.split_by(label, labels_.tracking(label));
    if (partition.size() <= limit) continue;
    for (const std::string& each : labels) labels_.untrack(each);
    return false;
  }
  if (partition.size() > before) {
    regroup();
  } else {
    for (NodeDb& pool : pools_) pool.rename_groups(std::bind_front(&Fleet::signature, this));
  }
  return true;
}

bool Fleet::untrack_unwatched() {
  std::vector<std::string> unwatched = labels_.tracked();
  std::erase_if(unwatched, [&](const std::string& label) { return watched_.contains(label); });
  for (const std::string& label : unwatched) labels_.untrack(label);
  if (!unwatched.empty()) regroup();
  return !unwatched.empty();
}

bool Fleet::differs_in_watched_label(const Labels& before, const Labels& after) const {
  std::vector<std::pair<std::string_view, std::string_view>> differences;
  std::ranges::set_symmetric_difference(before, after, std::back_inserter(differences));
  return std::ranges::any_of(
      differences, [&](const auto& label) { return watched_.contains(lookup_key(label.first)); });
}

std::vector<Node*> Fleet::attached_nodes() {
  std::vector<Node*> nodes;
  for (Cluster& cluster : clusters_) {
    for (auto& [name, node] : cluster.nodes) {
      if (node.shape != nullptr) nodes.push_back(&node);
    }
  }
  return nodes;
}

void Fleet::regroup() {
  for (Node* node : attached_nodes()) {
    NodeDb& pool = *node->group->pool;
    pool.remove(*node);
    pool.add(*node, signature(*node));
  }
  changed_.clear();
  watched_revision_ = ++revision_;
}

std::string Fleet::signature(const Node& node) const {
  std::string signature;
  append_field(signature, node.cluster->name);
  for (Slot slot = 0; slot < node.allocatable.size(); ++slot) {
    signature += node.allocatable[slot] > 0 ? 'r' : '_';
  }
  if (node.allocatable[gpu_slot] > 0 && node.shape->gpu_sharing != GpuSharing::none) {
    signature += node.separates_tenants() ? 'n' : 'a';
    append_field(signature, std::to_string(node.gpu_memory));
  }
  if (node.closures.id() != 0) {
    signature += node.closes_at == Time::max() ? 'M' : 'm';
    append_field(signature, std::to_string(node.closures.id()));
  }
  for (const std::string& level : levels_) signature += node.value_on(level).empty() ? '.' : 'l';
  for (const Taint& taint : node.shape->taints) {
    signature += static_cast<char>('s' + static_cast<int>(taint.effect));
    append_field(signature, taint.key);
    append_field(signature, taint.value);
  }
  labels_.append_signature(node, signature);
  return signature;
}

}  // namespace berth::nodedb
