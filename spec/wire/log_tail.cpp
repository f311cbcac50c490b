#include "spec/wire/log_tail.h"

#include <algorithm>

#include "spec/wire/compression.h"

namespace berth::spec {
namespace {

// The end of a line, and then `gap_line`.
constexpr std::string_view end_and_gap = "\n\n";

bool has_gap(std::string_view lines) { return lines.find(end_and_gap) != std::string_view::npos; }

// `length` ends a line.
void drop_start(v1::LogText& log, std::size_t length) {
  if (log.lines().compare(length, gap_line.size(), gap_line) == 0) length += gap_line.size();
  const std::string_view dropped(log.lines().data(), length);
  const bool is_count_known = !has_gap(dropped) && (!log.truncated() || log.skipped_lines() > 0);
  log.set_skipped_lines(is_count_known ? log.skipped_lines() + std::ranges::count(dropped, '\n')
                                       : 0);
  log.set_truncated(true);
  log.mutable_lines()->erase(0, length);
}

}  // namespace

std::vector<std::string_view> split_at_gaps(std::string_view lines) {
  std::vector<std::string_view> parts;
  for (std::size_t gap = 0; (gap = lines.find(end_and_gap)) != std::string_view::npos;) {
    parts.push_back(lines.substr(0, gap + 1));
    lines.remove_prefix(gap + end_and_gap.size());
  }
  parts.push_back(lines);
  return parts;
}

void keep_tail(v1::LogText& log, std::size_t max_bytes) {
  std::string& lines = *log.mutable_lines();
  if (lines.size() <= max_bytes) return;

  const std::size_t last_line = lines.rfind('\n', lines.size() - 2) + 1;
  const bool last_line_fits = lines.size() - last_line <= max_bytes;
  const std::size_t start =
      last_line_fits ? lines.find('\n', lines.size() - max_bytes - 1) + 1 : last_line;
  drop_start(log, start);
  if (!last_line_fits) {
    const std::size_t after_time = std::min(lines.find(' ') + 1, max_bytes);
    lines.erase(after_time, lines.size() - max_bytes);
  }
}

void bound_growing_tail(v1::LogText& log) {
  if (log.lines().size() > long_tail_bytes + long_tail_bytes / 4) keep_tail(log, long_tail_bytes);
}

void pack_tail(v1::LogText& log, std::size_t packed_bytes) {
  const auto is_long = [&] { return log.lines().size() > short_tail_bytes; };
  std::string packed;
  for (keep_tail(log, long_tail_bytes); is_long() || has_gap(log.lines());) {
    packed = compress_bytes(log.SerializeAsString());
    if (packed.size() <= packed_bytes) break;
    const std::size_t likely_to_fit = log.lines().size() * packed_bytes / packed.size() * 15 / 16;
    packed.clear();
    if (!is_long()) break;
    keep_tail(log, std::max(likely_to_fit, short_tail_bytes));
  }
  keep_tail(log);
  if (const std::size_t gap = log.lines().rfind(end_and_gap); gap != std::string::npos) {
    drop_start(log, gap + 1);
  }
  log.mutable_lines()->shrink_to_fit();
  log.set_longer(std::move(packed));
}

void unpack_tail(v1::LogText& log) {
  const std::optional<std::string> bytes = decompress_bytes(log.longer(), 2 * long_tail_bytes);
  log.clear_longer();
  v1::LogText longer;
  if (!bytes || !longer.ParseFromString(*bytes)) return;
  log.set_lines(std::move(*longer.mutable_lines()));
  log.set_skipped_lines(longer.skipped_lines());
  log.set_truncated(longer.truncated());
}

}  // namespace berth::spec
