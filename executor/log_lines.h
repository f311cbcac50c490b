#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "berth/v1/executors.pb.h"
#include "model/error.h"
#include "model/time.h"

// Output in the form of `LogText`: lines that each start with a time and a space.

namespace berth::executor {

// Longer lines are broken, because a message holds only whole lines.
constexpr std::size_t max_log_line_bytes = 512 << 10;

// Turns a program's output, in pieces of any size, into lines.
class LineStamper {
 public:
  // Returns the lines that this piece completes.
  [[nodiscard]] std::string add(std::string_view piece, Time now);
  // Returns the last line if it lacks its newline.
  [[nodiscard]] std::string finish(Time now);
  // What has come of the next line.
  [[nodiscard]] std::string_view unfinished() const { return unfinished_; }

 private:
  std::string unfinished_;
};

// Picks the lines that an order asks for, from output that is passed in order from its start.
class LineFilter {
 public:
  // `total_lines` is how many there are now. It matters only to an order with `tail_lines`.
  LineFilter(const v1::LogOrder& order, std::uint64_t total_lines);

  // Takes whole lines.
  [[nodiscard]] v1::LogText pass(std::string_view lines);
  // The next line to be passed has this many before it. Any in between are lost.
  void skip_to(std::uint64_t line);
  // How many lines have been passed or skipped.
  [[nodiscard]] std::uint64_t next_line() const { return next_line_; }
  // The order's byte limit is reached.
  [[nodiscard]] bool is_full() const { return bytes_left_ == 0; }
  [[nodiscard]] bool is_too_early(std::string_view line) const;

 private:
  Time since_;
  std::uint64_t first_wanted_ = 0;
  std::uint64_t bytes_left_ = 0;
  std::uint64_t next_line_ = 0;
  bool has_begun_ = false;
  bool gap_untold_ = false;
};

// A last line counts even without its newline.
[[nodiscard]] std::uint64_t count_lines(std::string_view lines);

// The answer to an order for a run that the backend does not have.
[[nodiscard]] Status no_log(const v1::LogOrder& order);
// For a backend that runs only a pod's first container: refuses an order for any other.
[[nodiscard]] Status check_container(const executorapi::JobRunLease& lease,
                                     const v1::LogOrder& order);

}  // namespace berth::executor
