#include "scheduler/assignment/pod_group.h"

#include <algorithm>
#include <tuple>

#include <absl/container/flat_hash_map.h>

#include "nodedb/selection.h"

namespace berth::scheduler {

PodGroup PodGroup::of(std::span<const KeyPtr> members, std::string uniformity_label) {
  PodGroup group{.kinds = {{members.front()}}, .uniformity_label = std::move(uniformity_label)};
  absl::flat_hash_map<KeyPtr, std::size_t, KeyHash, KeyEqual> later_kinds;
  for (const KeyPtr& key : members.subspan(1)) {
    if (KeyEqual()(key, members.front())) {
      ++group.kinds.front().members;
      continue;
    }
    const auto [entry, is_new] = later_kinds.try_emplace(key, group.kinds.size());
    if (is_new) group.kinds.push_back({key, 0});
    ++group.kinds[entry->second].members;
  }
  if (group.kinds.size() == 1) return group;
  const auto size_of = [](const Kind& kind) {
    const ResourceList& request = kind.key->request;
    return std::tuple(request.get(resource::gpu), request.get(resource::cpu),
                      request.get(resource::memory));
  };
  std::ranges::stable_sort(group.kinds, std::greater<>(), size_of);
  if (group.topology().empty()) return group;
  for (std::size_t index = 0; index < group.kinds.size(); ++index) {
    later_kinds[group.kinds[index].key] = index;
  }
  for (const KeyPtr& key : members) group.kinds_by_rank.push_back(later_kinds.at(key));
  return group;
}

PodGroup PodGroup::of(const jobdb::JobDb& jobs, const jobdb::Job& member) {
  const jobdb::Gang* gang = jobs.gang(member);
  if (gang == nullptr) return {.kinds = {{jobs.key(member)}}};
  std::vector<KeyPtr> keys;
  keys.reserve(gang->members.size());
  for (const jobdb::Ref ref : gang->members) keys.push_back(jobs.key(jobs[ref]));
  PodGroup group = of(keys, gang->spec->uniformity_label);
  group.insists = gang->wait.is_on;
  return group;
}

std::vector<std::string> PodGroup::labels() const {
  std::vector<std::string> labels;
  if (!uniformity_label.empty()) labels.push_back(uniformity_label);
  for (const Kind& kind : kinds) nodedb::append_labels(*kind.key, labels);
  std::ranges::sort(labels);
  labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
  return labels;
}

bool PodGroup::may_preempt() const {
  return std::ranges::none_of(kinds, [](const Kind& kind) { return kind.key->never_preempts; });
}

bool PodGroup::operator==(const PodGroup& other) const {
  return uniformity_label == other.uniformity_label && insists == other.insists &&
         kinds_by_rank == other.kinds_by_rank &&
         std::ranges::equal(kinds, other.kinds, [](const Kind& a, const Kind& b) {
           return a.members == b.members && KeyEqual()(a.key, b.key);
         });
}

std::size_t PodGroupHash::operator()(const PodGroup& group) const {
  std::size_t hash = absl::HashOf(group.uniformity_label, group.kinds_by_rank);
  for (const PodGroup::Kind& kind : group.kinds) {
    hash = absl::HashOf(hash, KeyHash()(kind.key), kind.members);
  }
  return hash;
}

}  // namespace berth::scheduler
