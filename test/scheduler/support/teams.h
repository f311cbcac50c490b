#pragma once

#include "scheduler/support/rig.h"

// Short ways to write queue trees and their jobs.

namespace berth::rig {

[[nodiscard]] inline std::vector<AmountCap> gpus(int count, std::string pool = "") {
  return {{"nvidia.com/gpu", count * Amount{1000}, std::move(pool)}};
}

[[nodiscard]] inline std::vector<AmountCap> cpus(int count) {
  return {{"cpu", count * Amount{1000}}};
}

// Preemptible, and queued again if it is preempted.
[[nodiscard]] inline Wish on_gpus(std::string queue, int count = 1) {
  Wish wish = evictable(std::move(queue));
  wish.gpus = count;
  return wish;
}

// The running jobs of each list.
[[nodiscard]] inline std::vector<int> counts(const Rig& rig, const std::vector<Jobs>& lists) {
  std::vector<int> running;
  for (const Jobs& jobs : lists) running.push_back(rig.count(jobs));
  return running;
}

}  // namespace berth::rig
