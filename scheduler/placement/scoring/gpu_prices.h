#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "nodedb/room_index.h"
#include "scheduler/placement/scoring/job_mix.h"
#include "scheduler/placement/scoring/leftovers.h"

namespace berth::scheduler {

// What a placement takes from the jobs that a pool usually sees, in thousandths of a GPU. It is a
// sum of four terms, each rounded, so that choices which differ in none of them tie exactly.
//
// Where jobs want only whole GPUs, with CPUs and memory in proportion or to spare, no term falls as
// a node's free GPUs rise. The cheapest node is then the one that fits best.
class GpuPrices {
 public:
  using Cost = std::int64_t;

  // What one pod takes of a node.
  struct Bite {
    Amount gpus = 0;
    Amount cpus = 0;
    Amount memory = 0;
  };

  void follow(const JobMix& mix, const nodedb::NodeDb& nodes, WorkMeter& work);

  // For GPUs of a group on which more jobs depend than on others.
  [[nodiscard]] Cost of_group(const nodedb::NodeGroup& group, const Bite& bite) const;
  // For what is left of the GPU, of which so much was `free`. Zero unless the bite is a part.
  [[nodiscard]] Cost of_leftover(const Bite& bite, Amount free) const;
  // For the GPUs that a lack of CPUs or memory strands. Below zero if it eases that lack.
  [[nodiscard]] Cost of_stranding(const nodedb::RoomSummary& room, const Bite& bite) const;
  // For room that could have held a job of several GPUs.
  [[nodiscard]] Cost of_breaking(const nodedb::RoomSummary& room, const Bite& bite,
                                 bool takes_whole_gpu) const;

 private:
  static constexpr std::size_t most_appetites = 8;

  // The commonest proportions in which jobs ask, each with its share of their GPUs.
  struct Appetites {
    std::array<double, most_appetites> share{};
    std::array<double, most_appetites> gpus_per_cpu{};
    std::array<double, most_appetites> gpus_per_byte{};
  };

  struct WideJob {
    Bite size;
    double price = 0;

    [[nodiscard]] bool fits(const nodedb::RoomSummary& room, const Bite& taken) const {
      return size.gpus <= room.whole_gpus * one_gpu && size.cpus <= room.cpus - taken.cpus &&
             size.memory <= room.memory - taken.memory;
    }
  };

  void follow_parts(const JobMix& mix, WorkMeter& work);
  void follow_appetites(const JobMix& mix);
  void follow_groups(const JobMix& mix, const nodedb::NodeDb& nodes, WorkMeter& work);
  void follow_wide_jobs(const JobMix& mix, const nodedb::NodeDb& nodes, WorkMeter& work);
  // The mean, over the appetites, of the GPUs that would be left once nothing else was.
  [[nodiscard]] double stranded(Amount gpus, Amount cpus, Amount memory) const;

  Leftovers leftovers_;
  Appetites appetites_;
  // By a group's id, the demand for each of its GPUs. The pool's mean is 1.
  absl::flat_hash_map<std::uint32_t, double> pressures_;
  std::vector<WideJob> wide_jobs_;
};

}  // namespace berth::scheduler
