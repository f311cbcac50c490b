#include "scheduler/decision/search_budget.h"

namespace berth::scheduler {
namespace {

constexpr Work work_per_round = 300'000;
constexpr Work work_per_queue = 100'000;

}  // namespace

void SearchBudget::begin_round() {
  if (std::exchange(in_round_, 0) < work_per_round) return spending_.clear();
  for (auto& [queue, spending] : spending_) {
    spending = {.in_lap = spending.in_lap > 0 ? work_per_queue : 0};
  }
}

void SearchBudget::begin_pass(const Pool& pool, Version version) {
  OfPool& of_pool = pools_[pool.id];
  of_pool.pass_began_at = version;
  absl::erase_if(of_pool.queues, [&](const auto& entry) {
    return !entry.second.was_cut_short && entry.second.began_at != version;
  });
  for (auto& [queue, progress] : of_pool.queues) {
    progress.is_resumed = std::exchange(progress.was_cut_short, false);
  }
}

bool SearchBudget::allows(const Queue& queue) const {
  const auto found = spending_.find(&queue);
  return in_round_ < work_per_round &&
         (found == spending_.end() || found->second.in_lap < work_per_queue);
}

bool SearchBudget::is_overdrawn(const Queue& queue) const {
  if (in_round_ < work_per_queue) return false;
  const auto found = spending_.find(&queue);
  return found != spending_.end() && found->second.in_round >= work_per_queue;
}

void SearchBudget::charge(const Queue& queue, Work work) {
  in_round_ += work;
  Spending& spending = spending_[&queue];
  spending.in_lap += work;
  spending.in_round += work;
}

void SearchBudget::cut_short(const Pool& pool, const Queue& queue) {
  spending_[&queue].was_cut_short = true;
  progress_of(pool, queue).was_cut_short = true;
}

bool SearchBudget::was_cut_short(const Queue& queue) const {
  const auto found = spending_.find(&queue);
  return found != spending_.end() && found->second.was_cut_short;
}

void SearchBudget::remember_failure(const Lane& lane, const PoolOption& option, WaitReason reason) {
  progress_of(*option.pool, *lane.queue).failures[{lane.serial, option.index}] = reason;
}

std::optional<SearchBudget::Failure> SearchBudget::find_failure(
    const Lane& lane, const PoolOption& option, const ChangeTracker& changes) const {
  const auto& queues = pools_[option.pool->id].queues;
  const auto found = queues.find(lane.queue);
  if (found == queues.end()) return std::nullopt;
  const Progress& progress = found->second;
  // A lender's nodes change without moving the version of the pool that borrows them.
  const bool is_outdated =
      progress.began_at != changes.of(*option.pool).anything || option.host != option.pool;
  const auto failure = progress.failures.find({lane.serial, option.index});
  if (failure == progress.failures.end() || (is_outdated && !progress.is_resumed)) {
    return std::nullopt;
  }
  return Failure{failure->second, is_outdated};
}

void SearchBudget::pause_if_costly(const Reservation& reservation, Pause pause, Work cost) {
  constexpr Work work_per_millisecond_of_pause = 2000;
  if (cost < work_per_queue) return;
  pause.until += Duration(cost / work_per_millisecond_of_pause);
  pools_[reservation.pool->id].pauses.at(reservation.place) = pause;
}

SearchBudget::Progress& SearchBudget::progress_of(const Pool& pool, const Queue& queue) {
  OfPool& of_pool = pools_[pool.id];
  return of_pool.queues.try_emplace(&queue, Progress{of_pool.pass_began_at}).first->second;
}

}  // namespace berth::scheduler
