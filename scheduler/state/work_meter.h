#pragma once

#include <cstdint>

namespace berth::scheduler {

// A look at one node, run, lane or step of a search: about a tenth of a microsecond. Budgets count
// these and not time, so a replay makes the same decisions.
using Work = std::uint64_t;

class WorkMeter {
 public:
  void add(Work work = 1) { total_ += work; }
  [[nodiscard]] Work total() const { return total_; }
  [[nodiscard]] Work since(Work earlier_total) const { return total_ - earlier_total; }

 private:
  Work total_ = 0;
};

}  // namespace berth::scheduler
