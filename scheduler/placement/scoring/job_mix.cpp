#include "scheduler/placement/scoring/job_mix.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace berth::scheduler {
namespace {

constexpr std::uint32_t most_pods_in_a_row = 32;
constexpr double pods_remembered = 1500;
constexpr double least_pods_remembered = 1.0 / 16;

// The same in every process, which Abseil's hashes are not.
std::uint64_t digest_of_groups(const GroupIds& groups) {
  std::uint64_t digest = 0;
  for (const std::uint32_t id : groups) digest = (digest + id + 1) * 0x9e3779b97f4a7c15U;
  return digest;
}

}  // namespace

int band_of(double amount) { return amount > 0 ? std::ilogb(amount * amount) : INT32_MIN; }

bool JobMix::Shape::suits(const nodedb::NodeGroup& group) const {
  return group.id >= groups_known || std::ranges::binary_search(groups, group.id);
}

bool JobMix::add(const Amounts& need, std::uint32_t pods, const GroupIds& groups,
                 std::uint32_t groups_known) {
  const auto cpus = static_cast<double>(need[nodedb::cpu_slot]);
  const auto memory = static_cast<double>(need[nodedb::memory_slot]);
  const Key key{need[nodedb::gpu_slot], band_of(cpus), band_of(memory), digest_of_groups(groups)};
  if (std::exchange(latest_, key) != key) pods_in_a_row_ = 0;
  pods = std::min(pods, most_pods_in_a_row - pods_in_a_row_);
  if (pods == 0) return false;
  pods_in_a_row_ += pods;

  if (shapes_.size() == most_shapes && !shapes_.contains(key)) forget_rarest();
  const auto [entry, is_new] = shapes_.try_emplace(key);
  Shape& shape = entry->second;
  if (is_new) shape = {.gpus = key.gpus, .least = need, .groups = groups};
  shape.pods += pods;
  shape.cpus += pods * cpus;
  shape.memory += pods * memory;
  shape.least.lower_to(need);
  shape.most.raise_to(need);
  shape.groups_known = groups_known;
  return true;
}

double JobMix::demand() const {
  double demand = 0;
  for (const auto& [key, shape] : shapes_) demand += shape.demand();
  return demand;
}

void JobMix::fade() {
  double pods = 0;
  for (const auto& [key, shape] : shapes_) pods += shape.pods;
  if (pods <= pods_remembered) return;
  const double factor = pods_remembered / pods;
  for (auto& [key, shape] : shapes_) {
    shape.pods *= factor;
    shape.cpus *= factor;
    shape.memory *= factor;
  }
  std::erase_if(shapes_,
                [](const auto& entry) { return entry.second.pods < least_pods_remembered; });
}

void JobMix::forget_rarest() {
  std::vector<std::pair<double, Key>> ranked;
  for (const auto& [key, shape] : shapes_) ranked.emplace_back(shape.pods, key);
  // Among the equally rare, the choice must not favour some sizes.
  const auto rank = [](const std::pair<double, Key>& entry) {
    return std::tuple(entry.first, entry.second.gpus * 389 % 997, entry.second);
  };
  const auto end = ranked.begin() + most_shapes / 4;
  std::ranges::nth_element(ranked, end, {}, rank);
  for (auto rare = ranked.begin(); rare != end; ++rare) shapes_.erase(rare->second);
}

std::optional<Amount> JobMix::least_gpus_in(const Amounts& room,
                                            const nodedb::NodeGroup& group) const {
  for (const auto& [key, shape] : shapes_) {
    if (shape.gpus > room[nodedb::gpu_slot]) break;
    if (room.covers(shape.least) && shape.suits(group)) return shape.gpus;
  }
  return std::nullopt;
}

}  // namespace berth::scheduler
