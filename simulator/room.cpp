#include "simulator/room.h"

#include <algorithm>

namespace berth::simulator {

RoomSample room_of(std::span<const ClusterStanding> clusters, std::span<const std::string> levels) {
  RoomSample room;
  for (const std::string& level : levels) room.levels.push_back({.level = level});
  for (const ClusterStanding& cluster : clusters) {
    for (const ClusterPool& pool : cluster.pools) {
      room.free_gpus += pool.free_gpus;
      room.unusable_gpus += pool.unusable_gpus;
      room.shared_gpus += pool.shared_gpus;
      for (const LevelRoom& own : pool.levels) {
        LevelRoom& all = *std::ranges::find(room.levels, own.level, &LevelRoom::level);
        all.domains += own.domains;
        all.most_idle_nodes = std::max(all.most_idle_nodes, own.most_idle_nodes);
        all.most_free_gpus = std::max(all.most_free_gpus, own.most_free_gpus);
      }
    }
  }
  return room;
}

RoomSampler::RoomSampler(Duration expected_length)
    : step_(std::chrono::ceil<std::chrono::seconds>(expected_length / std::int64_t{most_samples} +
                                                    Duration(1))) {}

void RoomSampler::record(RoomSample room, Duration time) {
  while (is_due_before(time)) {
    if (samples_.size() == most_samples) {
      step_ *= 2;
      std::erase_if(samples_,
                    [&](const RoomSample& each) { return each.at % step_ != Duration(0); });
    }
    room.at = next();
    samples_.push_back(room);
  }
}

std::vector<RoomSample> RoomSampler::finish(Duration length) && {
  std::erase_if(samples_, [&](const RoomSample& each) { return each.at > length; });
  return std::move(samples_);
}

MeanRoom mean_room(std::span<const RoomSample> samples, std::size_t levels) {
  MeanRoom mean{.levels = std::vector<MeanRoom::Level>(levels)};
  const auto count = static_cast<double>(samples.size());
  for (const RoomSample& room : samples) {
    mean.free_gpus += to_whole_units(resource::gpu, room.free_gpus) / count;
    mean.unusable_gpus += to_whole_units(resource::gpu, room.unusable_gpus) / count;
    mean.shared_gpus += static_cast<double>(room.shared_gpus) / count;
    for (std::size_t depth = 0; depth < levels; ++depth) {
      const LevelRoom& level = room.levels[depth];
      mean.levels[depth].most_idle_nodes += level.most_idle_nodes / count;
      mean.levels[depth].most_free_gpus += static_cast<double>(level.most_free_gpus) / count;
    }
  }
  return mean;
}

std::string room_csv(std::span<const RoomSample> samples, std::span<const std::string> levels) {
  std::string text = "time,free_gpus,unusable_gpus,shared_gpus";
  const auto out = std::back_inserter(text);
  for (const std::string& level : levels) {
    fmt::format_to(out, ",most_idle_nodes:{0},most_free_gpus:{0}", level);
  }
  for (const RoomSample& room : samples) {
    fmt::format_to(out, "\n{},{},{},{}", room.at / std::chrono::seconds(1),
                   to_whole_units(resource::gpu, room.free_gpus),
                   to_whole_units(resource::gpu, room.unusable_gpus), room.shared_gpus);
    for (const LevelRoom& level : room.levels) {
      fmt::format_to(out, ",{},{}", level.most_idle_nodes, level.most_free_gpus);
    }
  }
  return text + '\n';
}

}  // namespace berth::simulator
