#include "spec/job_files/manifests/pod_sets.h"

#include <algorithm>

#include "model/text.h"
#include "spec/documents/names.h"

namespace berth::spec {
namespace {

constexpr const char* pod_set_group = "kueue.x-k8s.io/podset-group-name";

struct PodSetWishes {
  std::string required;
  std::string preferred;
  std::string slice_level;
  std::string slice_size;
  std::string wait;

  bool operator==(const PodSetWishes&) const = default;
};

constexpr auto wish_annotations =
    std::to_array<std::pair<const char*, std::string PodSetWishes::*>>({
        {annotation::required_topology, &PodSetWishes::required},
        {annotation::preferred_topology, &PodSetWishes::preferred},
        {annotation::segment_topology, &PodSetWishes::slice_level},
        {annotation::segment_size, &PodSetWishes::slice_size},
        {annotation::topology_wait, &PodSetWishes::wait},
    });

struct PodSet {
  Value source;
  std::uint32_t pods = 0;
  std::string group;
  PodSetWishes wishes;
};

std::string annotation_of(const api::JobSubmitRequestItem& item, const char* key) {
  const auto found = item.annotations().find(key);
  return found == item.annotations().end() ? "" : found->second;
}

std::vector<PodSet> find_pod_sets(const JobBatch& batch) {
  std::vector<PodSet> sets;
  for (int place = 0; place < batch.items.size(); ++place) {
    const Value source = batch.pods[place];
    if (sets.empty() || sets.back().source.index() != source.index()) {
      PodSet& set =
          sets.emplace_back(PodSet{source, 0, annotation_of(batch.items[place], pod_set_group)});
      for (const auto& [key, wish] : wish_annotations) {
        set.wishes.*wish = annotation_of(batch.items[place], key);
      }
    }
    ++sets.back().pods;
  }
  return sets;
}

// What any of the sets asks for. They must not ask for different things.
Result<PodSetWishes> gather_wishes(std::span<const PodSet> sets) {
  PodSetWishes all;
  for (const PodSet& set : sets) {
    for (const auto& [key, wish] : wish_annotations) {
      const std::string& own = set.wishes.*wish;
      if ((all.*wish).empty()) all.*wish = own;
      if (own.empty() || own == all.*wish) continue;
      return set.source.error(
          "its {} differs from that of an earlier template, and a gang has one; make them agree",
          key);
    }
  }
  return all;
}

// Segments are counted from rank 0, so each set must be made of whole ones.
Status check_slices(std::span<const PodSet> sets, const PodSetWishes& all) {
  const std::uint32_t size = to_number<std::uint32_t>(trimmed(all.slice_size)).value_or(0);
  if (all.slice_level.empty() || size <= 1) return {};
  for (const PodSet& set : sets) {
    if (!set.wishes.slice_level.empty() && set.pods % size == 0) continue;
    return set.source.error(
        "is not in whole slices of {}, but {} cuts the whole gang; give every template the same "
        "slices, or use {}",
        size, annotation::segment_topology, annotation::required_topology);
  }
  return {};
}

// Whether the sets belong in one domain: they say so, or there is one with a few single pods.
bool belong_together(std::span<const PodSet> sets) {
  const auto is_in_group = [&](const PodSet& set) {
    return !set.group.empty() && set.group == sets.front().group;
  };
  const auto is_many = [](const PodSet& set) { return set.pods > 1; };
  const auto many = std::ranges::find_if(sets, is_many);
  return std::ranges::all_of(sets, is_in_group) ||
         (std::ranges::count_if(sets, is_many) <= 1 &&
          (many == sets.end() || !many->wishes.required.empty()));
}

}  // namespace

bool is_pod_set_annotation(std::string_view key) {
  return key == pod_set_group || key == "kueue.x-k8s.io/podset-unconstrained-topology" ||
         std::ranges::any_of(wish_annotations, [&](const auto& each) { return key == each.first; });
}

bool asks_for_topology(const api::JobSubmitRequestItem& item) {
  return std::ranges::any_of(
      wish_annotations, [&](const auto& each) { return !annotation_of(item, each.first).empty(); });
}

Status unite_pod_sets(JobBatch& batch, JobAdviser& adviser) {
  const std::vector<PodSet> sets = find_pod_sets(batch);
  if (sets.size() < 2) return {};
  BERTH_ASSIGN(PodSetWishes all, gather_wishes(sets));
  if (all == PodSetWishes()) return {};
  BERTH_TRY(check_slices(sets, all));
  const PodSet& first = sets.front();
  const auto is_like_first = [&](const PodSet& set) {
    return set.pods == first.pods && set.wishes == first.wishes && set.group.empty();
  };
  if (all == PodSetWishes{.required = all.required} && std::ranges::all_of(sets, is_like_first)) {
    all = {.slice_level = all.required, .slice_size = std::to_string(first.pods)};
  } else if (!all.required.empty() && !belong_together(sets)) {
    return first.source.error(
        "{} holds for a whole gang, not for each template; to keep all in one domain, give every "
        "template the same {}",
        annotation::required_topology, pod_set_group);
  } else if (!(all.required + all.preferred).empty() &&
             std::ranges::any_of(sets, [](const PodSet& set) { return set.group.empty(); })) {
    adviser.notes.remark(first.source,
                         fmt::format("{} holds for the pods of all templates together",
                                     all.required.empty() ? annotation::preferred_topology
                                                          : annotation::required_topology));
  }
  for (api::JobSubmitRequestItem& item : batch.items) {
    for (const auto& [key, wish] : wish_annotations) {
      item.mutable_annotations()->erase(key);
      if (!(all.*wish).empty()) (*item.mutable_annotations())[key] = all.*wish;
    }
  }
  return {};
}

}  // namespace berth::spec
