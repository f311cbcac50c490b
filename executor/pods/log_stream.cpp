#include "executor/pods/log_stream.h"

#include <utility>

#include "executor/log_lines.h"
#include "model/long_lines.h"

namespace berth::executor {

kube::Request log_request(const PodState& pod, const std::string& container,
                          std::uint64_t tail_lines, const std::stop_token& stop) {
  return {.path = kube::pods.path(pod.name_space, pod.name) + "/log",
          .query = {{"container", container},
                    {"timestamps", "true"},
                    {"tailLines", tail_lines == 0 ? "" : std::to_string(tail_lines)}},
          .timeout = Duration(0),
          .stop = stop};
}

std::optional<Time> time_of_first_line(std::string_view lines) {
  return parse_time(lines.substr(0, lines.find(' ')));
}

void LogCursor::begin_stream() {
  unfinished_.clear();
  overlap_.rewind();
  first_time_.reset();
  has_complaint_ = false;
}

// A long line is cut at the same places in every stream, or its parts could not be counted.
std::string LogCursor::add(std::string_view piece) {
  std::string lines;
  while (!piece.empty()) {
    const std::size_t room = max_log_line_bytes - unfinished_.size();
    const std::size_t newline = piece.substr(0, room + 1).find('\n');
    if (newline == std::string_view::npos && piece.size() <= room) break;
    const std::size_t length = newline == std::string_view::npos ? room : newline + 1;
    std::string line = std::exchange(unfinished_, {}).append(piece.substr(0, length));
    piece.remove_prefix(length);
    if (const std::optional<Time> time = time_of_first_line(line); time && !line.ends_with('\n')) {
      unfinished_ = format_time(*time) + ' ';
      line.replace(0, line.find(' '), as_continued(format_time(*time))).push_back('\n');
    }
    keep_if_new(line, lines);
  }
  unfinished_.append(piece);
  return lines;
}

std::string LogCursor::finish() {
  std::string lines;
  if (!unfinished_.empty()) keep_if_new(std::exchange(unfinished_, {}), lines);
  return lines;
}

std::string_view LogCursor::unfinished() const {
  const std::optional<Time> time = time_of_first_line(unfinished_);
  const bool has_text = unfinished_.find(' ') < unfinished_.size() - 1;
  return time && has_text && LogOverlap(overlap_).is_new(*time) ? std::string_view(unfinished_)
                                                                : "";
}

void LogCursor::keep_if_new(std::string_view line, std::string& lines) {
  const std::optional<Time> time = time_of_first_line(line);
  if (!time) {
    has_complaint_ = true;
    return;
  }
  if (!first_time_) first_time_ = time;
  if (overlap_.is_new(*time)) lines.append(line);
}

}  // namespace berth::executor
