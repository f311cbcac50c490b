#include "scheduler/placement/patterns.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <ranges>

#include "scheduler/placement/housing.h"

namespace berth::scheduler {

// Branch and bound over the kinds, dearest first.
class PatternSearch::Knapsack {
 public:
  Knapsack(PatternSearch& search, const NodeType& type, const Pattern& most, const Prices& prices)
      : search_(search), type_(type), most_(most), prices_(prices) {
    for (std::size_t kind = 0; kind < search.kinds_.size(); ++kind) {
      if (search.fitting(type, type.room, kind, most[kind]) > 0) order_.push_back(kind);
    }
    std::ranges::sort(order_, {}, [&](std::size_t kind) { return std::pair(-prices[kind], kind); });
  }

  Pattern solve() {
    extend(0, type_.room, 0);
    return best_;
  }

 private:
  // No more than each kind could add alone, nor than any one resource could buy at the best rate.
  [[nodiscard]] double most_to_gain(std::size_t depth, const Amounts& room) const {
    double alone = 0;
    absl::InlinedVector<double, 6> best_rates(room.size(), 0);
    for (const std::size_t kind : std::span(order_).subspan(depth)) {
      const double gain = prices_[kind] * search_.fitting(type_, room, kind, most_[kind]);
      if (gain == 0) continue;
      alone += gain;
      for (Slot slot = 0; slot < room.size(); ++slot) {
        const auto need = static_cast<double>(search_.kinds_[kind].need[slot]);
        best_rates[slot] = need == 0 ? std::numeric_limits<double>::infinity()
                                     : std::max(best_rates[slot], prices_[kind] / need);
      }
    }
    for (Slot slot = 0; slot < room.size(); ++slot) {
      if (room[slot] > 0)
        alone = std::min(alone, best_rates[slot] * static_cast<double>(room[slot]));
    }
    return alone;
  }

  void extend(std::size_t depth, const Amounts& room, double value) {
    search_.work_.add();
    if (depth == order_.size()) {
      if (value <= best_value_) return;
      best_value_ = value;
      best_ = pattern_;
      return;
    }
    const std::size_t kind = order_[depth];
    const bool is_last = depth + 1 == order_.size();
    const double bound = is_last ? 0 : value + most_to_gain(depth, room);
    for (std::uint32_t count = search_.fitting_beside(type_, room, pattern_, kind, most_[kind]);;
         --count) {
      if (search_.is_spent() || (!is_last && bound <= best_value_ * (1 + 1e-12))) break;
      Amounts left = room;
      left.add(search_.kinds_[kind].need, -Amount{count});
      pattern_[kind] = count;
      extend(depth + 1, left, value + count * prices_[kind]);
      if (count == 0 || is_last) break;
    }
    pattern_[kind] = 0;
  }

  PatternSearch& search_;
  const NodeType& type_;
  const Pattern& most_;
  const Prices& prices_;
  absl::InlinedVector<std::size_t, most_families> order_;
  Pattern pattern_{};
  Pattern best_{};
  double best_value_ = -1;
};

Pattern PatternSearch::find_best(const NodeType& type, const Pattern& most, const Prices& prices) {
  return Knapsack(*this, type, most, prices).solve();
}

bool PatternSearch::any_full(const NodeType& type, const Pattern& most,
                             const std::function<bool(const Pattern&)>& stop_at) {
  Pattern pattern{};
  const auto is_full = [&](const Amounts& room) {
    for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
      if (fitting_beside(type, room, pattern, kind, most[kind] - pattern[kind]) > 0) return false;
    }
    return true;
  };
  const auto extend = [&](const auto& again, std::size_t kind, const Amounts& room) -> bool {
    work_.add();
    if (kind == kinds_.size()) return is_full(room) && stop_at(pattern);
    for (std::uint32_t count = fitting_beside(type, room, pattern, kind, most[kind]); !is_spent();
         --count) {
      Amounts left = room;
      left.add(kinds_[kind].need, -Amount{count});
      pattern[kind] = count;
      if (again(again, kind + 1, left)) return true;
      if (count == 0 || kind + 1 == kinds_.size()) break;
    }
    pattern[kind] = 0;
    return false;
  };
  return extend(extend, 0, type.room);
}

std::uint32_t PatternSearch::fitting(const NodeType& type, const Amounts& room, std::size_t kind,
                                     std::uint32_t most) const {
  if ((type.suits >> kind & 1) == 0) return 0;
  return static_cast<std::uint32_t>(room.times_covered(kinds_[kind].need, most));
}

std::uint32_t PatternSearch::fitting_beside(const NodeType& type, const Amounts& room,
                                            const Pattern& placed, std::size_t kind,
                                            std::uint32_t most) const {
  most = fitting(type, room, kind, most);
  if (type.example == nullptr || most == 0) return most;
  most = static_cast<std::uint32_t>(type.example->times_covered(kinds_[kind].need, most));
  std::vector<const Need*> pods;
  for (std::size_t each = 0; each < kinds_.size(); ++each) {
    pods.insert(pods.end(), placed[each], &kinds_[each].need);
  }
  const std::size_t others = pods.size();
  if (others == 0) return most;
  pods.insert(pods.end(), most, &kinds_[kind].need);
  const auto counts = std::views::iota(std::uint32_t{1}, most + 1);
  const auto too_many = std::ranges::partition_point(counts, [&](std::uint32_t count) {
    return house(*type.example, std::span(pods).first(others + count), work_).has_value();
  });
  return static_cast<std::uint32_t>(too_many - counts.begin());
}

}  // namespace berth::scheduler
