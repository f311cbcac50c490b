#include "scheduler/preemption/cap_search.h"

#include <algorithm>
#include <ranges>

namespace berth::scheduler {
namespace {

// Once some victims would do, this many more are looked at for a way with fewer runs.
constexpr int most_second_looks = 512;

// Takes victims as they are offered, until no cap is exceeded.
class CapSearch {
 public:
  CapSearch(const Victims& victims, std::span<const Cap> caps, const Totals& job,
            const VictimList& for_room)
      : victims_(victims), caps_(caps) {
    for (const Cap& cap : caps) excess_.push_back(cap.excess_with(job));
    for (const Victim* victim : for_room) {
      std::ignore = victims.take({victim}, toll_);
      count(*victim, 1);
    }
  }

  [[nodiscard]] bool has_enough() const {
    return std::ranges::all_of(excess_, [](Wide excess) { return excess <= 0; });
  }

  // The part of what is lacking that the victim frees, up to one for each cap.
  [[nodiscard]] double use_of(const Victim& victim) const {
    double use = 0;
    for (std::size_t index = 0; index < caps_.size(); ++index) {
      if (excess_[index] <= 0) continue;
      use += std::min(1.0, static_cast<double>(relief_of(victim, caps_[index])) /
                               static_cast<double>(excess_[index]));
    }
    return use;
  }

  // Returns whether there are enough.
  bool offer(const Victim& victim) {
    if (use_of(victim) > 0 && victims_.take({&victim}, toll_))
      count(*taken_.emplace_back(&victim), 1);
    return has_enough();
  }

  // Spares every victim, dearest first, without whom there are still enough.
  VictimList finish() {
    VictimList kept;
    for (const Victim* victim : taken_ | std::views::reverse) {
      count(*victim, -1);
      if (!has_enough()) count(*kept.emplace_back(victim), 1);
    }
    std::ranges::reverse(kept);
    return kept;
  }

 private:
  void count(const Victim& victim, int sign) {
    for (std::size_t index = 0; index < caps_.size(); ++index) {
      excess_[index] -= sign * relief_of(victim, caps_[index]);
    }
  }

  const Victims& victims_;
  const std::span<const Cap> caps_;
  std::vector<Wide> excess_;
  Toll toll_;
  VictimList taken_;
};

}  // namespace

Wide relief_of(const Victim& victim, const Cap& cap) {
  const Allocation& run = *victim.allocations.front();
  return cap.counts(run.payer(), run.job_class) ? victim.charge.total[cap.slot] : 0;
}

std::optional<VictimList> choose_for_caps(Victims& victims, std::span<const Cap> caps,
                                          const Totals& job, const VictimList& for_room) {
  CapSearch youngest_first(victims, caps, job, for_room);
  if (youngest_first.has_enough()) return VictimList();
  CapSearch cheapest_first = youngest_first;
  std::optional<VictimList> choice;
  VictimList seen;
  int second_looks = 0;
  victims.any_of([&](const Victim& victim) {
    if (choice && (victim.is_dearer_than(*seen.back()) || ++second_looks > most_second_looks)) {
      return true;
    }
    seen.push_back(&victim);
    if (!choice && youngest_first.offer(victim)) choice = youngest_first.finish();
    return choice && runs_killed(*choice) <= 1;
  });
  if (!choice || runs_killed(*choice) <= 1) return choice;

  std::ranges::stable_sort(seen, {}, [&](const Victim* victim) {
    const double use = std::max(cheapest_first.use_of(*victim), 1e-18);
    return std::tuple(victim->grounds, victim->rank,
                      static_cast<double>(victim->runs_killed()) / use);
  });
  if (std::ranges::none_of(seen, [&](const Victim* each) { return cheapest_first.offer(*each); })) {
    return choice;
  }
  VictimList cheaper = cheapest_first.finish();
  return runs_killed(cheaper) < runs_killed(*choice) ? cheaper : choice;
}

}  // namespace berth::scheduler
