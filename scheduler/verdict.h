#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "nodedb/feasibility.h"
#include "nodedb/room_tally.h"
#include "scheduler/ask.h"
#include "scheduler/pool.h"

namespace berth::scheduler {

// One way for a job to run in a pool: at home, or as a guest.
struct Option {
  // The pool that is charged, and the pool of the nodes.
  Pool* pool = nullptr;
  Pool* host = nullptr;
  bool is_guest = false;
  std::int32_t priority = 0;
  std::vector<Toleration> tolerations;
  // In the order of the ask's parts.
  std::vector<nodedb::GangPart> parts;

  // The host's `room_version` when the job last found no room at all, and none that is open.
  mutable std::uint64_t no_room_at = 0;
  mutable std::uint64_t no_open_room_at = 0;
  // The host's `condition_version` when `fits_if_drained` was worked out.
  mutable std::uint64_t drained_at = 0;
  mutable bool fits_if_drained = false;

  [[nodiscard]] Rank rank() const { return rank_of(priority, pool != host); }
};

enum class Fit : std::uint8_t { never, later, fits };

struct PoolVerdict {
  Pool* pool = nullptr;
  Fit fit = Fit::never;
  // Home first. Empty if the job has the pool only through its submission group.
  std::vector<Option> options;
  // Worded when somebody first asks.
  mutable std::string refusal;

  [[nodiscard]] const Option* home() const {
    return options.empty() || options.front().is_guest ? nullptr : &options.front();
  }
};

// Where an ask could run on empty nodes, whatever its queue. Its node sets last only until the
// fleet's layout changes.
struct Verdict {
  Ask ask;
  const JobClass* job_class = nullptr;
  std::uint32_t members = 1;
  // What each part's members count for, and all members together.
  std::vector<Amounts> charges;
  Totals total;
  // A requested resource that no node and no setting names.
  std::string unknown_resource;
  // One for each known pool, in their order.
  std::vector<PoolVerdict> pools;

  [[nodiscard]] const PoolVerdict* in(const Pool& pool) const {
    for (const PoolVerdict& each : pools) {
      if (each.pool == &pool) return each.fit == Fit::fits ? &each : nullptr;
    }
    return nullptr;
  }

  // Null unless the ask can run there at home.
  [[nodiscard]] const Option* home_in(const Pool& pool) const {
    const PoolVerdict* here = in(pool);
    return here == nullptr ? nullptr : here->home();
  }
};

using VerdictPtr = std::shared_ptr<const Verdict>;

// Adds so many jobs or gangs to what a queue wants of a pool.
inline void count_queued(Account& account, const Verdict& verdict, std::int64_t units) {
  account.usage.queued.add(verdict.total, units);
  usage_of(account, *verdict.job_class).queued.add(verdict.total, units);
  account.queued_jobs += units * verdict.members;
}

}  // namespace berth::scheduler
