#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "scheduler/state/pool.h"
#include "scheduler/state/work_meter.h"

namespace berth::scheduler {

// Works out how many like nodes some pods need, by first fit. A node is added only when none has
// room.
class Sketch {
 public:
  Sketch(Room empty, std::uint32_t most_added, WorkMeter& work)
      : empty_(std::move(empty)), most_added_(most_added), work_(work) {}

  // Room that exists already. All of it comes before the first `place`.
  void offer(Room room, bool is_only_for_gangs);

  // Returns how many found room.
  [[nodiscard]] std::uint64_t place(const Need& need, std::uint64_t count, bool is_of_gang);
  // Each settles what was placed since the last of either.
  void keep();
  void undo();

  [[nodiscard]] std::uint32_t added() const {
    return static_cast<std::uint32_t>(bins_.size() - offered_);
  }
  [[nodiscard]] std::uint32_t added_unsettled() const { return added() - kept_; }

 private:
  struct Bin {
    Room room;
    bool is_only_for_gangs = false;
  };

  const Room empty_;
  const std::uint32_t most_added_;
  WorkMeter& work_;
  std::vector<Bin> bins_;
  std::size_t offered_ = 0;
  std::uint32_t kept_ = 0;
  // Bins by index, as they were before each change.
  std::vector<std::pair<std::size_t, Room>> earlier_;
  Work unsettled_looks_ = 0;
};

}  // namespace berth::scheduler
