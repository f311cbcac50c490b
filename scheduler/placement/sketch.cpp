#include "scheduler/placement/sketch.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

// A gang of very many kinds then looks only at the latest nodes.
constexpr Work most_thorough_looks = 200'000;
constexpr std::size_t latest_bins = 8;

}  // namespace

void Sketch::offer(Room room, bool is_only_for_gangs) {
  work_.add();
  bins_.push_back({std::move(room), is_only_for_gangs});
  ++offered_;
}

std::uint64_t Sketch::place(const Need& need, std::uint64_t count, bool is_of_gang) {
  auto left = static_cast<Amount>(count);
  const bool is_hasty = unsettled_looks_ > most_thorough_looks;
  for (std::size_t index = is_hasty ? bins_.size() - std::min(bins_.size(), latest_bins) : 0;
       left > 0; ++index) {
    work_.add();
    ++unsettled_looks_;
    if (index == bins_.size()) {
      if (added() == most_added_ || !empty_.covers(need)) break;
      bins_.push_back({empty_});
    }
    Bin& bin = bins_[index];
    if (bin.is_only_for_gangs && !is_of_gang) continue;
    const Amount fitting = bin.room.times_covered(need, left);
    if (fitting == 0) continue;
    work_.add(need.is_plain() ? 3 : 3 + fitting);
    earlier_.emplace_back(index, bin.room);
    bin.room.take_many(need, fitting);
    left -= fitting;
  }
  return count - left;
}

void Sketch::keep() {
  // Anti-affinity holds only among the members of one gang.
  for (const auto& [index, room] : earlier_) {
    bins_[index].room.avoided = bins_[index].room.matched = 0;
  }
  earlier_.clear();
  kept_ = added();
  unsettled_looks_ = 0;
}

void Sketch::undo() {
  for (; !earlier_.empty(); earlier_.pop_back()) {
    bins_[earlier_.back().first].room = std::move(earlier_.back().second);
  }
  bins_.resize(offered_ + kept_);
  unsettled_looks_ = 0;
}

}  // namespace berth::scheduler
