#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "scheduler/state/accounts/usage.h"

namespace berth::scheduler {

// Names what jobs compete for, apart from room: a cap, a floating resource, or what guarantees
// leave to jobs that cannot be evicted. A part that does not matter is zero, and so ids count from
// one.
struct LimitName {
  enum class Kind : std::uint8_t { cap, floating, unguaranteed_room };

  Kind kind = Kind::cap;
  Slot slot = 0;
  std::uint32_t pool = 0;
  std::uint32_t queue = 0;
  std::uint32_t user = 0;
  std::size_t job_class = 0;

  [[nodiscard]] static LimitName unguaranteed_room_of(const Pool& pool) {
    return {.kind = Kind::unguaranteed_room, .pool = pool.id + 1};
  }
  auto operator<=>(const LimitName&) const = default;
};

// A part of a limit that is being gathered for one job or gang, so that smaller ones do not keep
// taking it.
struct LimitReservation {
  struct Outlook {
    // When enough is expected to have come free.
    Time horizon;
    // The allocations that free it, each with its serial.
    std::vector<std::pair<Ref, std::uint64_t>> leaving;
  };

  JobId job;
  Payer payer;
  Charge charge;
  // It holds against jobs of any size, and against fair share.
  bool is_overdue = false;
  // Worked out when it first holds a job up.
  std::optional<Outlook> outlook;
  // No node could take the job yet, so the survey of demand keeps this up, and not the pool's pass.
  bool is_for_growth = false;

  [[nodiscard]] const PriorityClass& rules() const { return charge.job_class->rules; }
};

// One for each limit at most. Of jobs that have some, only the earlier hold up the later, so no two
// wait for each other.
class LimitReservations {
 public:
  [[nodiscard]] const std::map<LimitName, LimitReservation>& all() const { return by_name_; }
  [[nodiscard]] const LimitReservation* find(const LimitName& name) const {
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? nullptr : &found->second;
  }
  [[nodiscard]] bool goes_before(JobId holder, JobId job) const {
    const auto own = holders_.find(job);
    return own == holders_.end() || holders_.at(holder).serial < own->second.serial;
  }

  // Replaces any other.
  void open(const LimitName& name, LimitReservation reservation) {
    close(name);
    ++holders_.try_emplace(reservation.job, Holder{++serials_}).first->second.reservations;
    by_name_.emplace(name, std::move(reservation));
  }
  void close(const LimitName& name) {
    const auto closed = by_name_.extract(name);
    if (closed && --holders_.at(closed.mapped().job).reservations == 0)
      holders_.erase(closed.mapped().job);
  }
  // Returns whether it had any.
  bool close_all_of(JobId job) {
    if (holders_.empty() || holders_.erase(job) == 0) return false;
    std::erase_if(by_name_, [&](const auto& entry) { return entry.second.job == job; });
    return true;
  }
  void set_outlook(const LimitName& name, LimitReservation::Outlook outlook) {
    by_name_.at(name).outlook = std::move(outlook);
  }

 private:
  struct Holder {
    std::uint64_t serial = 0;
    std::uint32_t reservations = 0;
  };

  std::map<LimitName, LimitReservation> by_name_;
  std::map<JobId, Holder> holders_;
  std::uint64_t serials_ = 0;
};

}  // namespace berth::scheduler
