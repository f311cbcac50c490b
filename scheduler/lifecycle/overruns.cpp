#include "scheduler/lifecycle/overruns.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

constexpr int most_overruns_per_step = 10'000;

}  // namespace

void Overruns::extend() {
  if (!parts_.history.guides_decisions()) return;
  const Time now = parts_.capacity.now();
  int left = most_overruns_per_step;
  for (const Pool* pool : parts_.capacity.known_pools()) {
    const bool trusts_guesses = parts_.reservations.trust_guesses(*pool, now);
    for (const Ending* next = find_next(*pool); next != nullptr && next->at <= now && left > 0;
         next = find_next(*pool), --left) {
      seen_[pool->id] = *next;
      Allocation& run = parts_.runs[next->allocation];
      if (run.phase == Phase::stopping) continue;
      const std::uint32_t limit = parts_.jobs[run.job].deadline_seconds;
      if (limit != 0 && limit <= run.expected_seconds) continue;
      parts_.runs.edit(run, [&](Allocation& edited) {
        edited.expect(trusts_guesses
                          ? outlasting(run.expected_seconds, now - run.run.leased_at, limit)
                          : limit);
      });
      // Jobs that were too long to pass a reservation may now be short enough.
      parts_.changes.allocation_released(*pool);
      parts_.changes.wake(*pool);
    }
  }
}

std::optional<Time> Overruns::next_wakeup() const {
  std::optional<Time> earliest;
  if (!parts_.history.guides_decisions()) return earliest;
  for (const Pool* pool : parts_.capacity.known_pools()) {
    const Ending* next = find_next(*pool);
    if (next != nullptr && is_known(next->at)) {
      earliest = std::min(earliest.value_or(next->at), next->at);
    }
  }
  return earliest;
}

const Ending* Overruns::find_next(const Pool& pool) const {
  const auto& endings = parts_.runs.on(pool).endings;
  // Stopping runs have the time zero.
  const auto next = endings.upper_bound(std::max(seen_[pool.id], Ending{Time{}, UINT64_MAX}));
  return next == endings.end() ? nullptr : &*next;
}

}  // namespace berth::scheduler
