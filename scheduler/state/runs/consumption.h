#pragma once

#include <array>
#include <map>
#include <tuple>
#include <vector>

#include "model/period.h"
#include "scheduler/state/capacity/capacity.h"
#include "scheduler/state/runs/allocation.h"

namespace berth::scheduler {

// What runs have held over time, from their starts to their ends: in this day, week and month for
// budgets, and fading with age for fair share. Only real runs count, so no trial touches it.
//
// A run is two steps in a rate, one up and one down. Any sum up to now follows from the steps, so
// nothing needs to happen while runs go on.
class Consumption {
 public:
  explicit Consumption(const Capacity& capacity) : capacity_(capacity) {}

  // Both do nothing for a run that has not started.
  void start(const Allocation& run);
  void end(const Allocation& run);
  // For runs that ended before the engine was made.
  void recall(const Payer& payer, Slot slot, double amount_seconds, Time from, Time until);
  // For a queue that moves: counts all that it has used for the queues above it.
  void count_above(const Queue& queue, int sign);

  // Over all pools, in the smallest unit times seconds, since the period began.
  [[nodiscard]] double spent(const Queue& queue, Slot slot, Period period) const;
  // What it spends in a second.
  [[nodiscard]] double rate(const Queue& queue, Slot slot) const;

  [[nodiscard]] bool remembers() const { return capacity_.config().usage_half_life > Duration(0); }
  // The mean amount that was held up to `time`, in which each half-life counts half as much as the
  // next. Zero unless it `remembers`.
  [[nodiscard]] double past_mean(const Pool& pool, const Queue& queue, Slot slot, Time time) const;
  [[nodiscard]] double past_mean(const Payer& user, Slot slot, Time time) const;
  // Higher for a later end. Known only in queues that share by user, and since the engine was made.
  [[nodiscard]] std::uint64_t last_end(const Queue& queue, UserId user) const;

 private:
  using BySlot = std::vector<double>;

  // In a period that began at `began`, `offset + rate * (time - began)` is spent.
  struct Spending {
    struct InPeriod {
      Time began;
      BySlot offset;
    };
    BySlot rate;
    std::array<InPeriod, all_periods.size()> periods;
  };

  // The mean is `rate - gap` at the time `at`, and the gap fades from then on.
  struct Memory {
    BySlot rate;
    BySlot gap;
    Time at;
  };

  // What is added now: to the rate, to what each period has spent, and to the mean.
  struct Change {
    double rate = 0;
    std::array<double, all_periods.size()> spent{};
    double mean = 0;
  };

  void step(const Allocation& run, Time at, int sign);
  // Adds `weights[slot]` times the change.
  void count(const Payer& payer, const BySlot& weights, const Change& change);
  void count(Spending& spending, Slot slot, const Change& change) const;
  void count(Memory& memory, Slot slot, const Change& change) const;
  [[nodiscard]] double mean_of(const Memory& memory, Slot slot, Time time) const;
  // What is left of a mean after that long.
  [[nodiscard]] double faded(Duration age) const;
  [[nodiscard]] Time began(Period period) const;

  const Capacity& capacity_;
  ById<Spending> spending_;
  // By queue id, and then by pool id.
  ById<std::map<std::uint32_t, Memory>> memories_;
  // By the ids of pool, queue and user.
  absl::flat_hash_map<std::tuple<std::uint32_t, std::uint32_t, UserId>, Memory> users_;
  absl::flat_hash_map<std::pair<std::uint32_t, UserId>, std::uint64_t> last_ends_;
  std::uint64_t ends_ = 0;
  mutable std::array<Time, all_periods.size()> began_{};
};

}  // namespace berth::scheduler
