#pragma once

#include <cstdint>

#include "model/time.h"

namespace berth {

// Tells new lines of output from repeated ones, when reading goes on from the latest line's time.
// Many lines can share that time, so they are counted.
class LogOverlap {
 public:
  // Takes each line's time in turn.
  [[nodiscard]] bool is_new(Time time) {
    if (time > latest_) {
      latest_ = time;
      lines_at_latest_ = repeats_due_ = 0;
    } else if (repeats_due_ > 0) {
      if (time == latest_) --repeats_due_;
      return false;
    }
    if (time == latest_) ++lines_at_latest_;
    return true;
  }

  // The lines from `latest` on, and maybe earlier ones, are about to come again.
  void rewind() { repeats_due_ = lines_at_latest_; }

  [[nodiscard]] Time latest() const { return latest_; }
  [[nodiscard]] bool has_seen_any() const { return lines_at_latest_ > 0; }

 private:
  Time latest_;
  std::uint64_t lines_at_latest_ = 0;
  std::uint64_t repeats_due_ = 0;
};

}  // namespace berth
