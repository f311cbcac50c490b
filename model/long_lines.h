#pragma once

#include <string>
#include <string_view>

// Output travels in whole lines, each after its time and a space, so a very long line is cut into
// parts. The time of every part but the last is spelt another way, which any reader of RFC 3339
// takes, and which tells ours that the newline is not the program's.

namespace berth {

constexpr std::string_view continued_time_zone = "+00:00";

[[nodiscard]] inline bool is_continued(std::string_view time) {
  return time.ends_with(continued_time_zone);
}

[[nodiscard]] inline std::string as_continued(std::string_view time) {
  if (!time.ends_with('Z')) return std::string(time);
  return std::string(time.substr(0, time.size() - 1)).append(continued_time_zone);
}

// The text after the time, as the program printed it.
[[nodiscard]] inline std::string_view as_printed(std::string_view time, std::string_view text) {
  return is_continued(time) && text.ends_with('\n') ? text.substr(0, text.size() - 1) : text;
}

}  // namespace berth
