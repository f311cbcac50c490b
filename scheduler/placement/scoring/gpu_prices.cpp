#include "scheduler/placement/scoring/gpu_prices.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace berth::scheduler {
namespace {

// How much each term counts beside the leftover of a GPU.
constexpr double weight_of_pressure = 0.1;
constexpr double weight_of_stranding = 2;
constexpr double weight_of_breaking = 0.2;
// Room for several GPUs is worth a little before any job has wanted it.
constexpr double price_per_whole_gpu = 3;
constexpr std::uint32_t most_whole_gpus_priced = 16;
// Beyond this a few rare jobs would outweigh all the rest.
constexpr double most_scarcity = 10;

constexpr std::size_t most_part_sizes = 32;
constexpr std::size_t most_wide_jobs = 16;

// Some shapes together.
struct Appetite {
  double pods = 0;
  double gpus = 0;
  double cpus = 0;
  double memory = 0;
  Amounts most;
};

// Adds up the shapes that have a key, by key, and gives the sums with the most GPUs.
template <typename KeyOf>
std::vector<Appetite> sum_commonest(const JobMix& mix, std::size_t limit, const KeyOf& key_of) {
  std::map<std::array<Amount, 3>, Appetite> sums;
  for (const auto& [ignored, shape] : mix.shapes()) {
    const std::optional<std::array<Amount, 3>> key = key_of(shape);
    if (!key) continue;
    Appetite& sum = sums[*key];
    sum.pods += shape.pods;
    sum.gpus += shape.demand();
    sum.cpus += shape.cpus;
    sum.memory += shape.memory;
    sum.most.raise_to(shape.most);
  }
  std::vector<Appetite> commonest;
  for (auto& [key, sum] : sums) commonest.push_back(std::move(sum));
  std::ranges::stable_sort(commonest, std::greater<>(), &Appetite::gpus);
  commonest.resize(std::min(commonest.size(), limit));
  return commonest;
}

double sum_of(std::span<const Appetite> appetites, double Appetite::* field) {
  double sum = 0;
  for (const Appetite& appetite : appetites) sum += appetite.*field;
  return sum;
}

double gpus_in(const nodedb::NodeGroup& group) {
  return static_cast<double>(group.capacity[nodedb::gpu_slot]);
}

GpuPrices::Cost to_cost(double thousandths) {
  return static_cast<GpuPrices::Cost>(thousandths + (thousandths < 0 ? -0.5 : 0.5));
}

}  // namespace

void GpuPrices::follow(const JobMix& mix, const nodedb::NodeDb& nodes, WorkMeter& work) {
  work.add(2 * mix.shapes().size());
  follow_parts(mix, work);
  follow_appetites(mix);
  follow_groups(mix, nodes, work);
  follow_wide_jobs(mix, nodes, work);
}

void GpuPrices::follow_parts(const JobMix& mix, WorkMeter& work) {
  const std::vector<Appetite> sizes =
      sum_commonest(mix, most_part_sizes, [](const JobMix::Shape& shape) {
        const std::array<Amount, 3> key{shape.gpus};
        return is_part_of_gpu(shape.gpus) ? std::optional(key) : std::nullopt;
      });
  const double pods = sum_of(sizes, &Appetite::pods);
  std::vector<Leftovers::Part> parts;
  for (const Appetite& size : sizes)
    parts.push_back({size.most[nodedb::gpu_slot], size.pods / pods});
  std::ranges::sort(parts, {}, &Leftovers::Part::size);
  leftovers_.follow(parts, work);
}

void GpuPrices::follow_appetites(const JobMix& mix) {
  const std::vector<Appetite> commonest =
      sum_commonest(mix, most_appetites, [](const JobMix::Shape& shape) {
        return std::array<Amount, 3>{band_of(shape.cpus / shape.demand()),
                                     band_of(shape.memory / shape.demand())};
      });
  const double gpus = sum_of(commonest, &Appetite::gpus);
  // What jobs do not ask for, they cannot lack.
  const auto per = [](double wanted, double amount) { return amount > 0 ? wanted / amount : 1e30; };
  appetites_ = {};
  for (std::size_t index = 0; index < commonest.size(); ++index) {
    const Appetite& appetite = commonest[index];
    appetites_.share[index] = appetite.gpus / gpus;
    appetites_.gpus_per_cpu[index] = per(appetite.gpus, appetite.cpus);
    appetites_.gpus_per_byte[index] = per(appetite.gpus, appetite.memory);
  }
}

// Each shape's demand is spread evenly over the GPUs that suit it.
void GpuPrices::follow_groups(const JobMix& mix, const nodedb::NodeDb& nodes, WorkMeter& work) {
  work.add(nodes.groups().size() * (1 + mix.shapes().size() / 4));
  const double pool_gpus = static_cast<double>(nodes.capacity()[nodedb::gpu_slot]);
  const double demand = mix.demand();
  pressures_.clear();
  std::vector<const nodedb::NodeGroup*> suited;
  for (const auto& [key, shape] : mix.shapes()) {
    suited.clear();
    double gpus = 0;
    for (const auto& [signature, group] : nodes.groups()) {
      if (gpus_in(group) == 0 || !shape.suits(group)) continue;
      suited.push_back(&group);
      gpus += gpus_in(group);
    }
    for (const nodedb::NodeGroup* group : suited) {
      pressures_[group->id] += shape.demand() / demand * pool_gpus / gpus;
    }
  }
  for (const auto& [signature, group] : nodes.groups()) pressures_.try_emplace(group.id, 0);
}

// Room for a wide job is dear if such jobs are common, or few of the free GPUs are in such room.
void GpuPrices::follow_wide_jobs(const JobMix& mix, const nodedb::NodeDb& nodes, WorkMeter& work) {
  const std::vector<Appetite> commonest =
      sum_commonest(mix, most_wide_jobs, [](const JobMix::Shape& shape) {
        const std::array<Amount, 3> key{shape.gpus, band_of(shape.cpus / shape.pods),
                                        band_of(shape.memory / shape.pods)};
        return shape.gpus > one_gpu ? std::optional(key) : std::nullopt;
      });
  wide_jobs_.clear();
  for (const Appetite& wide : commonest) {
    wide_jobs_.push_back({{wide.most[nodedb::gpu_slot], wide.most[nodedb::cpu_slot],
                           wide.most[nodedb::memory_slot]}});
  }
  if (wide_jobs_.empty()) return;

  double free_gpus = 0;
  std::vector<double> gpus_in_room(wide_jobs_.size());
  for (const auto& [signature, group] : nodes.groups()) {
    if (gpus_in(group) == 0) continue;
    for (const auto& [whole_gpus, shelf] : nodedb::RoomIndex::of(group).by_whole_gpus()) {
      free_gpus += static_cast<double>(whole_gpus * shelf.size());
      if (whole_gpus < 2) continue;
      work.add(1 + shelf.size() / 2);
      for (const nodedb::RoomSummary& room : shelf) {
        for (std::size_t index = 0; index < wide_jobs_.size(); ++index) {
          if (wide_jobs_[index].fits(room, {})) gpus_in_room[index] += whole_gpus;
        }
      }
    }
  }
  const double demand = mix.demand();
  for (std::size_t index = 0; index < wide_jobs_.size(); ++index) {
    const double own = static_cast<double>(wide_jobs_[index].size.gpus) / one_gpu;
    const double rarity = (free_gpus + own) / (gpus_in_room[index] + own);
    const double scarcity = commonest[index].gpus / demand * rarity * rarity * rarity;
    wide_jobs_[index].price = weight_of_breaking * one_gpu * std::min(scarcity, most_scarcity);
  }
}

GpuPrices::Cost GpuPrices::of_group(const nodedb::NodeGroup& group, const Bite& bite) const {
  const auto known = pressures_.find(group.id);
  const double pressure = known == pressures_.end() ? 1 : std::min(known->second, most_scarcity);
  return to_cost(weight_of_pressure * pressure * static_cast<double>(bite.gpus));
}

GpuPrices::Cost GpuPrices::of_leftover(const Bite& bite, Amount free) const {
  return is_part_of_gpu(bite.gpus) ? to_cost(leftovers_.cost(bite.gpus, free)) : 0;
}

// A slight lack mends itself, as lighter jobs come. So the change counts by how much of the node is
// stranded.
GpuPrices::Cost GpuPrices::of_stranding(const nodedb::RoomSummary& room, const Bite& bite) const {
  if (room.gpus == 0) return 0;
  const Amount gpus_left = room.gpus - bite.gpus;
  const double before = stranded(room.gpus, room.cpus, room.memory);
  const double after = stranded(gpus_left, room.cpus - bite.cpus, room.memory - bite.memory);
  const double gravity = (before + after) / static_cast<double>(room.gpus + gpus_left);
  return to_cost(weight_of_stranding * gravity * (after - before));
}

double GpuPrices::stranded(Amount gpus, Amount cpus, Amount memory) const {
  const auto free_gpus = static_cast<double>(gpus);
  // Slightly above zero, for the appetites that want none.
  const double free_cpus = static_cast<double>(cpus) + 1e-9;
  const double free_memory = static_cast<double>(memory) + 1e-9;
  double sum = 0;
  for (std::size_t index = 0; index < most_appetites; ++index) {
    const double fed = std::min(free_cpus * appetites_.gpus_per_cpu[index],
                                free_memory * appetites_.gpus_per_byte[index]);
    sum += appetites_.share[index] * (free_gpus - std::min(free_gpus, fed));
  }
  return sum;
}

// A job that takes a whole GPU pays for every wide job that fitted, even if it still does. Were it
// to pay only for those that it shuts out, it would take one of three GPUs before one of two, and
// nodes would not drain.
GpuPrices::Cost GpuPrices::of_breaking(const nodedb::RoomSummary& room, const Bite& bite,
                                       bool takes_whole_gpu) const {
  double price =
      takes_whole_gpu ? price_per_whole_gpu * std::min(room.whole_gpus, most_whole_gpus_priced) : 0;
  if (room.whole_gpus < 2) return to_cost(price);
  for (const WideJob& wide : wide_jobs_) {
    if (wide.fits(room, {}) && (takes_whole_gpu || !wide.fits(room, bite))) price += wide.price;
  }
  return to_cost(price);
}

}  // namespace berth::scheduler
