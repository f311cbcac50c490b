#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "model/time.h"
#include "scheduler/answers.h"

// How much of the cluster is free over time, and how much of that jobs could use.

namespace berth::simulator {

// Over all pools. GPUs are in thousandths, but for the shared ones.
struct RoomSample {
  Duration at{0};
  Wide free_gpus = 0;
  Wide unusable_gpus = 0;
  std::uint64_t shared_gpus = 0;
  // One for each of the site's levels.
  std::vector<LevelRoom> levels;
};

[[nodiscard]] RoomSample room_of(std::span<const ClusterStanding> clusters,
                                 std::span<const std::string> levels);

// Keeps samples at even steps from the start. Nobody knows how long a simulation will last, so
// when there are too many it drops every other one and doubles the step.
class RoomSampler {
 public:
  static constexpr std::size_t most_samples = 256;

  explicit RoomSampler(Duration expected_length);

  [[nodiscard]] bool is_due_before(Duration time) const { return next() < time; }
  // The room stays as it is until just before `time`.
  void record(RoomSample room, Duration time);
  // Those up to `length`.
  [[nodiscard]] std::vector<RoomSample> finish(Duration length) &&;

 private:
  [[nodiscard]] Duration next() const { return step_ * std::ssize(samples_); }

  Duration step_;
  std::vector<RoomSample> samples_;
};

// Means over the samples, in whole GPUs.
struct MeanRoom {
  struct Level {
    double most_idle_nodes = 0;
    double most_free_gpus = 0;
  };
  double free_gpus = 0;
  double unusable_gpus = 0;
  double shared_gpus = 0;
  std::vector<Level> levels;
};

[[nodiscard]] MeanRoom mean_room(std::span<const RoomSample> samples, std::size_t levels);

// A row for each sample.
[[nodiscard]] std::string room_csv(std::span<const RoomSample> samples,
                                   std::span<const std::string> levels);

}  // namespace berth::simulator
