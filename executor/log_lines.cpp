#include "executor/log_lines.h"

#include <algorithm>
#include <limits>

#include "model/long_lines.h"

namespace berth::executor {

std::string LineStamper::add(std::string_view piece, Time now) {
  const std::string stamp = format_time(now);
  std::string lines;
  while (!piece.empty()) {
    const std::size_t room = max_log_line_bytes - unfinished_.size();
    const std::size_t newline = piece.substr(0, room + 1).find('\n');
    if (newline == std::string_view::npos && piece.size() <= room) break;
    const std::size_t length = std::min(newline, room);
    lines.append(newline == length ? stamp : as_continued(stamp)).push_back(' ');
    lines.append(unfinished_).append(piece.substr(0, length)).push_back('\n');
    unfinished_.clear();
    piece.remove_prefix(length + (newline == length ? 1 : 0));
  }
  unfinished_.append(piece);
  return lines;
}

std::string LineStamper::finish(Time now) {
  if (unfinished_.empty()) return {};
  return format_time(now) + ' ' + std::exchange(unfinished_, {});
}

LineFilter::LineFilter(const v1::LogOrder& order, std::uint64_t total_lines)
    : since_(Duration(order.since_unix_millis())),
      bytes_left_(order.limit_bytes() > 0 ? order.limit_bytes()
                                          : std::numeric_limits<std::uint64_t>::max()) {
  if (order.tail_lines() > 0 && total_lines > order.tail_lines()) {
    first_wanted_ = total_lines - order.tail_lines();
  }
}

v1::LogText LineFilter::pass(std::string_view lines) {
  while (!has_begun_ && !lines.empty()) {
    const std::string_view line = lines.substr(0, std::min(lines.find('\n'), lines.size() - 1) + 1);
    has_begun_ = next_line_ >= first_wanted_ && !is_too_early(line);
    if (has_begun_) break;
    lines.remove_prefix(line.size());
    ++next_line_;
    // What is missing comes before this line, so it was not asked for either.
    gap_untold_ = false;
  }
  if (lines.size() > bytes_left_) {
    lines = lines.substr(0, lines.substr(0, bytes_left_).rfind('\n') + 1);
    bytes_left_ = 0;
  } else {
    bytes_left_ -= lines.size();
  }

  v1::LogText text;
  if (lines.empty()) return text;
  text.set_lines(std::string(lines));
  text.set_skipped_lines(next_line_);
  text.set_truncated(std::exchange(gap_untold_, false));
  next_line_ += count_lines(lines);
  return text;
}

void LineFilter::skip_to(std::uint64_t line) {
  if (line > std::max(next_line_, first_wanted_)) gap_untold_ = true;
  next_line_ = line;
}

bool LineFilter::is_too_early(std::string_view line) const {
  if (since_ == Time{}) return false;
  return parse_time(line.substr(0, line.find(' '))).value_or(since_) < since_;
}

std::uint64_t count_lines(std::string_view lines) {
  return std::ranges::count(lines, '\n') + (lines.empty() || lines.ends_with('\n') ? 0 : 1);
}

Status no_log(const v1::LogOrder& order) {
  return fail(ErrorCode::not_found, "the executor has no output of run {}", order.run_id());
}

Status check_container(const executorapi::JobRunLease& lease, const v1::LogOrder& order) {
  const auto& containers = lease.job().mainobject().pod_spec().pod_spec().containers();
  if (containers.empty() || order.container() == containers[0].name()) return {};
  return invalid("this executor runs only the first container, {}, so {} has no output",
                 containers[0].name(), order.container());
}

}  // namespace berth::executor
