#include "scheduler/placement/members.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include <absl/container/flat_hash_set.h>

namespace berth::scheduler {
namespace {

// Indices of kinds.
using Family = std::vector<std::size_t>;

// Families of kinds that differ only in ways that no node sees. Nothing if they are too many.
std::optional<std::vector<Family>> group_equal(std::span<const Kind> kinds) {
  std::vector<Family> families;
  for (std::size_t index = 0; index < kinds.size(); ++index) {
    const auto same = std::ranges::find_if(families, [&](const Family& family) {
      const Kind& first = kinds[family.front()];
      return first.need == kinds[index].need && *first.nodes == *kinds[index].nodes;
    });
    if (same != families.end()) {
      same->push_back(index);
    } else if (families.size() == most_families) {
      return std::nullopt;
    } else {
      families.push_back({index});
    }
  }
  return families;
}

nodedb::NodeGroup::SizeBounds bounds_of(std::span<const Kind> kinds, const Family& family) {
  nodedb::NodeGroup::SizeBounds bounds{.least = kinds[family.front()].need};
  for (const std::size_t index : family) {
    bounds.least.lower_to(kinds[index].need);
    bounds.most.raise_to(kinds[index].need);
  }
  return bounds;
}

// The way in which a family's kinds differ most: in their groups, or else in one resource.
struct Difference {
  double size = 0;
  std::optional<Slot> slot;
  Amount middle = 0;
};

Difference find_difference(std::span<const Kind> kinds, const Family& family) {
  const auto has_other_groups = [&](std::size_t index) {
    return kinds[index].nodes->groups != kinds[family.front()].nodes->groups;
  };
  if (std::ranges::any_of(family, has_other_groups)) return {.size = 0.5};
  const auto [least, most] = bounds_of(kinds, family);
  Difference widest;
  for (Slot slot = 0; slot < most.size(); ++slot) {
    if (most[slot] == 0) continue;
    const double size = 1 - static_cast<double>(least[slot]) / static_cast<double>(most[slot]);
    if (size > widest.size) widest = {size, slot, std::midpoint(least[slot], most[slot])};
  }
  return widest;
}

std::vector<Family> group_similar(std::span<const Kind> kinds) {
  constexpr std::size_t most_splits = 5;
  constexpr double least_difference = 0.01;
  std::vector<Family> families{Family(kinds.size())};
  std::iota(families.front().begin(), families.front().end(), 0);
  std::vector<Difference> differences{find_difference(kinds, families.front())};
  while (families.size() <= most_splits) {
    const auto widest = std::ranges::max_element(differences, {}, &Difference::size);
    if (widest->size < least_difference) break;
    Family& family = families[widest - differences.begin()];
    const Kind& first = kinds[family.front()];
    const auto rest = std::ranges::stable_partition(family, [&](std::size_t index) {
      return widest->slot ? kinds[index].need[*widest->slot] <= widest->middle
                          : kinds[index].nodes->groups == first.nodes->groups;
    });
    Family others(rest.begin(), rest.end());
    family.erase(rest.begin(), rest.end());
    *widest = find_difference(kinds, family);
    differences.push_back(find_difference(kinds, others));
    families.push_back(std::move(others));
  }
  return families;
}

template <typename Item>
void sort_by_id(std::vector<Item*>& items) {
  std::ranges::sort(items, {}, &Item::id);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

template <typename Item>
void append(std::vector<Item>& to, const std::vector<Item>& items) {
  to.insert(to.end(), items.begin(), items.end());
}

// The family's least member and its greatest.
std::pair<Kind, Kind> enclose(std::span<const Kind> kinds, const Family& family) {
  const auto bounds = bounds_of(kinds, family);
  Need least = kinds[family.front()].need;
  Need most = least;
  static_cast<Amounts&>(least) = bounds.least;
  static_cast<Amounts&>(most) = bounds.most;
  for (const std::size_t index : family) {
    const Need& need = kinds[index].need;
    if (need.tenant != least.tenant) least.tenant = 0;
    least.gpu_memory = std::min(least.gpu_memory, need.gpu_memory);
    least.avoids &= need.avoids;
    least.matches &= need.matches;
    most.avoids |= need.avoids;
    most.matches |= need.matches;
  }
  const auto* groups = &kinds[family.front()].nodes->groups;
  nodedb::NodeSet any{*groups};
  nodedb::NodeSet all{*groups};
  std::uint32_t members = 0;
  absl::flat_hash_set<const nodedb::NodeSet*> seen;
  for (const std::size_t index : family) {
    members += kinds[index].members;
    const nodedb::NodeSet& nodes = *kinds[index].nodes;
    if (!seen.insert(&nodes).second) continue;
    append(any.included, nodes.included);
    append(all.excluded, nodes.excluded);
    if (*std::exchange(groups, &nodes.groups) == nodes.groups) continue;
    append(any.groups, nodes.groups);
    sort_by_id(any.groups);
    std::erase_if(all.groups, [&](const nodedb::NodeGroup* group) {
      return !std::ranges::binary_search(nodes.groups, group->id, {}, &nodedb::NodeGroup::id);
    });
  }
  sort_by_id(any.included);
  sort_by_id(all.excluded);
  const nodedb::NodeSet whole_groups{any.groups};
  std::erase_if(any.included, [&](const Node* node) { return whole_groups.contains(*node); });
  if (seen.size() == 1) any = all = **seen.begin();
  return {{std::make_shared<const nodedb::NodeSet>(std::move(any)), least, members},
          {std::make_shared<const nodedb::NodeSet>(std::move(all)), most, members}};
}

Members::Pinning find_pinned(std::span<const Kind> kinds, const std::string& uniformity_label,
                             nodedb::Tracking tracking) {
  Members::Pinning pinning;
  std::vector<Kind> others;
  for (std::uint32_t index = 0; index < kinds.size(); ++index) {
    if (kinds[index].nodes->size() != 1) {
      others.push_back(kinds[index]);
      pinning.other_kinds.push_back(index);
      continue;
    }
    kinds[index].nodes->any_of([&](Node& only) {
      pinning.nodes_by_kind.emplace_back(index, &only);
      return true;
    });
  }
  if (!others.empty() && others.size() < kinds.size()) {
    pinning.others = std::make_shared<const Members>(std::move(others), uniformity_label, tracking);
  }
  return pinning;
}

}  // namespace

Members::Members(std::vector<Kind> kinds, std::string uniformity_label, nodedb::Tracking tracking,
                 Layout layout)
    : kinds_(std::move(kinds)),
      uniformity_label_(std::move(uniformity_label)),
      layout_(std::move(layout)) {
  for (const Kind& kind : kinds_) {
    count_ += kind.members;
    are_plain_ &= kind.need.is_plain();
  }
  if (kinds_.size() > 1) {
    Families made{.of_kind = std::vector<std::uint8_t>(kinds_.size())};
    const std::optional<std::vector<Family>> equal = group_equal(kinds_);
    for (const Family& family : equal ? *equal : group_similar(kinds_)) {
      for (const std::size_t index : family) {
        made.of_kind[index] = static_cast<std::uint8_t>(made.at_least.size());
        made.total_need.add(kinds_[index].need, kinds_[index].members);
      }
      auto [lower, upper] = enclose(kinds_, family);
      if (equal) lower.nodes = kinds_[family.front()].nodes;
      made.at_least.push_back(std::move(lower));
      if (!equal) made.at_most.push_back(std::move(upper));
    }
    if (!equal) made.pinning = find_pinned(kinds_, uniformity_label_, tracking);
    families_ = std::make_shared<const Families>(std::move(made));
  }
  // Where a group spans values of the label, the first value with enough places will do only if
  // places are all that counts.
  needs_only_tightest_ = is_exact() && !layout_.is_asked &&
                         (uniformity_label_.empty() || tracking == nodedb::Tracking::coarse ||
                          (tracking == nodedb::Tracking::fine && are_alike()));
  for (const Kind& kind : kinds_) {
    if (kind.tiers && kind.tiers->splits_groups()) needs_only_tightest_ = false;
  }
}

Members Members::within(std::size_t level) const {
  Members narrowed = *this;
  narrowed.layout_.required_level = level;
  return narrowed;
}

bool Members::may_use(const Node& node) const {
  const auto suits = [&](const Kind& family) {
    return family.nodes->contains(node) && node.allocatable.covers(family.need);
  };
  return std::ranges::any_of(at_least(), suits) &&
         (uniformity_label_.empty() || node.label(uniformity_label_) != nullptr) &&
         (!layout_.required_level || node.domains[*layout_.required_level]->is_labelled());
}

}  // namespace berth::scheduler
