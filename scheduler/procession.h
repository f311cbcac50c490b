#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/fair_share.h"
#include "scheduler/lines.h"

namespace berth::scheduler {

// The order in which one pool's lanes get their turns: higher classes first, then the queue that
// fair share favours, and within a queue the order of its line.
class Procession {
 public:
  using Filter = std::function<bool(const Account&, const Wants&)>;

  // The lanes that are at home in the pool and pass the filter when their turn comes. It costs the
  // queues, and then the turns taken.
  Procession(Pool& pool, Filter filter);
  // These lanes alone. With `shortest_first`, a queue's jobs of one class go by deadline.
  Procession(Pool& pool, const std::vector<Lane*>& lanes, bool shortest_first);

  // Null at the end.
  [[nodiscard]] Lane* current() const { return turns_.empty() ? nullptr : turns_.front().lane; }
  // A lane whose first job has started gets a turn for its next. Any other is done with.
  void advance(bool started);
  // Is done with all lanes of the current one's queue.
  void skip_queue();

 private:
  struct Pick {
    std::int32_t negated_class_priority = 0;
    std::uint32_t length = 0;
    Place place;
    Lane* lane = nullptr;

    auto operator<=>(const Pick&) const = default;
  };

  // One queue's way through its lanes.
  struct Walker {
    Account* account = nullptr;
    std::optional<Place> after;
    // A heap, least first.
    std::vector<Pick> picks;
  };

  struct Turn {
    std::int32_t negated_class_priority = 0;
    Standing standing = Standing::within;
    // The share that the queue would hold after this job, by weight. Its share now would put a
    // queue at 10% whose job takes 80% of the pool ahead of one at 11% that wants one core.
    double cost = 0;
    JobId job;
    Lane* lane = nullptr;
    std::size_t walker = 0;

    auto operator<=>(const Turn&) const = default;
  };

  void pick(Walker& walker, Lane& lane) const;
  [[nodiscard]] Lane* next_lane(Walker& walker);
  void schedule_turn(std::size_t walker);

  Pool& pool_;
  // Empty if the lanes were given.
  Filter filter_;
  bool shortest_first_ = false;
  std::vector<Walker> walkers_;
  // A heap, least first.
  std::vector<Turn> turns_;
};

}  // namespace berth::scheduler
