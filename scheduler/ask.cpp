#include "scheduler/ask.h"

#include <algorithm>
#include <tuple>

#include <absl/container/flat_hash_map.h>

namespace berth::scheduler {

Ask Ask::of(std::span<const KeyPtr> members, std::string uniformity_label) {
  Ask ask{.parts = {{members.front()}}, .uniformity_label = std::move(uniformity_label)};
  absl::flat_hash_map<KeyPtr, std::size_t, KeyHash, KeyEqual> later_parts;
  for (const KeyPtr& key : members.subspan(1)) {
    if (KeyEqual()(key, members.front())) {
      ++ask.parts.front().members;
      continue;
    }
    const auto [entry, is_new] = later_parts.try_emplace(key, ask.parts.size());
    if (is_new) ask.parts.push_back({key, 0});
    ++ask.parts[entry->second].members;
  }
  if (ask.parts.size() == 1) return ask;
  const auto size_of = [](const Part& part) {
    const ResourceList& request = part.key->request;
    return std::tuple(request.get(resource::gpu), request.get(resource::cpu),
                      request.get(resource::memory));
  };
  std::ranges::stable_sort(ask.parts, std::greater<>(), size_of);
  return ask;
}

std::uint32_t Ask::members() const {
  std::uint32_t count = 0;
  for (const Part& part : parts) count += part.members;
  return count;
}

std::uint32_t Ask::part_of(const KeyPtr& key) const {
  std::uint32_t index = 0;
  while (index + 1 < parts.size() && !KeyEqual()(parts[index].key, key)) ++index;
  return index;
}

bool Ask::operator==(const Ask& other) const {
  return uniformity_label == other.uniformity_label &&
         std::ranges::equal(parts, other.parts, [](const Part& a, const Part& b) {
           return a.members == b.members && KeyEqual()(a.key, b.key);
         });
}

std::size_t AskHash::operator()(const Ask& ask) const {
  std::size_t hash = absl::HashOf(ask.uniformity_label);
  for (const Ask::Part& part : ask.parts) {
    hash = absl::HashOf(hash, KeyHash()(part.key), part.members);
  }
  return hash;
}

}  // namespace berth::scheduler
