#include "scheduler/placement/housing.h"

#include <algorithm>
#include <numeric>

namespace berth::scheduler {
namespace {

constexpr Work most_retreats = 2000;

// The shared GPUs that the part fits, tightest first and one of each fill, and then a new one.
std::vector<SharedGpu> list_gpu_choices(const Room& room, const Need& need) {
  if (!room.covers(need)) return {};
  const Amount part = need.gpus_with(room.gpu_memory);
  if (!is_part_of_gpu(part)) return {SharedGpu()};
  std::vector<nodedb::GpuPart> fitting;
  std::ranges::copy_if(room.shared, std::back_inserter(fitting),
                       [&](const auto& taken) { return room.left_for(need, taken) >= part; });
  std::ranges::stable_sort(fitting, std::greater<>(), &nodedb::GpuPart::amount);
  const auto repeats = std::ranges::unique(fitting, {}, &nodedb::GpuPart::amount);
  fitting.erase(repeats.begin(), repeats.end());
  std::vector<SharedGpu> choices;
  for (const nodedb::GpuPart& taken : fitting) choices.push_back(taken.gpu);
  if (room.whole_gpus() > 0) choices.push_back(room.name_new_gpu(need));
  return choices;
}

}  // namespace

std::optional<std::vector<SharedGpu>> house(const Room& room, std::span<const Need* const> pods,
                                            WorkMeter& work) {
  std::vector<std::size_t> largest_first(pods.size());
  std::iota(largest_first.begin(), largest_first.end(), 0);
  std::ranges::stable_sort(largest_first, std::greater<>(),
                           [&](std::size_t pod) { return pods[pod]->gpus_with(room.gpu_memory); });
  struct Step {
    Room before;
    std::vector<SharedGpu> choices;
    std::size_t tried = 0;
  };
  std::vector<Step> steps;
  std::vector<SharedGpu> gpus(pods.size());
  Room left = room;
  for (Work retreats = 0; steps.size() < pods.size();) {
    work.add(3);
    steps.push_back({left, list_gpu_choices(left, *pods[largest_first[steps.size()]])});
    while (steps.back().tried == steps.back().choices.size()) {
      steps.pop_back();
      if (steps.empty() || ++retreats > most_retreats) return std::nullopt;
    }
    Step& step = steps.back();
    const std::size_t pod = largest_first[steps.size() - 1];
    left = step.before;
    left.take(*pods[pod], gpus[pod] = step.choices[step.tried++]);
  }
  return gpus;
}

}  // namespace berth::scheduler
