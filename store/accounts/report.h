#pragma once

#include <vector>

#include "store/accounts/use_sums.h"

namespace berth::store {

struct ReportRange {
  // The range begins at the first, and has a part from each to the next. The others are midnights.
  std::vector<Time> starts;
  Time until;
  // Live runs count up to then.
  Time now;
  // Sums are kept apart by all their labels, or by those with these keys. Some may have more.
  bool has_all_labels = false;
  std::vector<std::string> label_keys;
  // If it is set, others' sums may be left out.
  std::string user;

  [[nodiscard]] bool has_labels() const { return has_all_labels || !label_keys.empty(); }
};

// What all runs held in each part of the range, as of one moment. A key's `start` is its part's,
// and its carried runs are those that ran at that time.
//
// Sums are kept by the hour. Where an edge of the range cuts one, the runs themselves say what lies
// inside; those that retention has deleted count in proportion.
[[nodiscard]] Result<UseSums> read_report(Connection& connection, const ReportRange& range);

}  // namespace berth::store
