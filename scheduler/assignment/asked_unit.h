#pragma once

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "scheduler/assignment/pod_group.h"

namespace berth::scheduler {

// A job, or the members of a gang, among those that a question gives.
struct AskedUnit {
  // Their places in the question.
  absl::InlinedVector<std::size_t, 1> members;
  PodGroup group;
};

// `queue_of` has a number for each job's queue, unless they all have the same.
[[nodiscard]] inline std::vector<AskedUnit> to_units(std::span<const JobTraits> jobs,
                                                     std::span<const std::size_t> queue_of = {}) {
  std::vector<AskedUnit> units;
  std::map<std::pair<std::size_t, std::string_view>, std::size_t> gangs;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const auto& gang = jobs[index].gang;
    const std::size_t queue = queue_of.empty() ? 0 : queue_of[index];
    const std::size_t unit =
        gang ? gangs.try_emplace({queue, gang->id}, units.size()).first->second : units.size();
    if (unit == units.size()) units.emplace_back();
    units[unit].members.push_back(index);
  }
  for (AskedUnit& unit : units) {
    absl::InlinedVector<KeyPtr, 1> keys;
    for (const std::size_t index : unit.members) keys.push_back(jobs[index].key);
    const auto& gang = jobs[unit.members.front()].gang;
    unit.group = PodGroup::of(keys, gang ? gang->uniformity_label : "");
  }
  return units;
}

}  // namespace berth::scheduler
