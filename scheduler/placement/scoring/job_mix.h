#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>

#include "scheduler/state/pool.h"

namespace berth::scheduler {

// Numbers within about 40% of each other share a band.
[[nodiscard]] int band_of(double amount);

// What a pool's recent jobs with GPUs have asked for. Its size is bounded, whatever they ask.
class JobMix {
 public:
  // Pods that want the same GPUs on the same groups, with CPUs and memory in the same bands.
  struct Shape {
    Amount gpus = 0;
    // How many there were and what they asked for in all. The older count for less.
    double pods = 0;
    double cpus = 0;
    double memory = 0;
    // The bounds of their requests.
    Amounts least;
    Amounts most;
    // Of the groups with ids below `groups_known`, those that suit them.
    GroupIds groups;
    std::uint32_t groups_known = 0;

    [[nodiscard]] double demand() const { return pods * static_cast<double>(gpus); }
    [[nodiscard]] bool suits(const nodedb::NodeGroup& group) const;
  };

  // False if it is passed over, as the later jobs of a sweep are: they would drown out all others.
  bool add(const Amounts& need, std::uint32_t pods, const GroupIds& groups,
           std::uint32_t groups_known);
  // Scales all down to a fixed number of pods, so the older count for ever less. It forgets shapes
  // of which next to nothing is left.
  void fade();

  [[nodiscard]] const auto& shapes() const { return shapes_; }
  [[nodiscard]] double demand() const;
  // The least of GPUs that a recent job wanted, among those that fit the room and the group.
  [[nodiscard]] std::optional<Amount> least_gpus_in(const Amounts& room,
                                                    const nodedb::NodeGroup& group) const;

  static constexpr std::size_t most_shapes = 512;

 private:
  struct Key {
    Amount gpus = 0;
    int cpu_band = 0;
    int memory_band = 0;
    std::uint64_t groups_digest = 0;

    auto operator<=>(const Key&) const = default;
  };

  void forget_rarest();

  std::map<Key, Shape> shapes_;
  Key latest_;
  std::uint32_t pods_in_a_row_ = 0;
};

}  // namespace berth::scheduler
