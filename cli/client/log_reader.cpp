#include "cli/client/log_reader.h"

#include "cli/framework/output.h"
#include "model/long_lines.h"

namespace berth::cli {

void LogLines::take(std::string_view text) {
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos;) {
    partial_ += text.substr(0, end + 1);
    text.remove_prefix(end + 1);
    finish();
  }
  partial_ += text;
}

void LogLines::take_unfinished(std::string_view bytes, std::size_t offset) {
  if (offset > unfinished_.size()) return;
  unfinished_.resize(offset);
  unfinished_ += bytes;
  const std::size_t space = unfinished_.find(' ');
  if (space == std::string::npos || to_skip_ > 0) return;
  const std::string_view text = std::string_view(unfinished_).substr(space + 1);
  if (text.size() <= given_ahead_.size() || !text.starts_with(given_ahead_)) return;
  const std::string_view added = text.substr(given_ahead_.size());
  sink_({}, added);
  given_ahead_ += added;
}

void LogLines::finish() {
  if (!partial_.empty()) take_line(partial_);
  partial_.clear();
}

void LogLines::rewind() {
  partial_.clear();
  to_skip_ = given_at_latest_;
}

void LogLines::take_line(std::string_view line) {
  const std::size_t space = line.find(' ');
  const std::optional<Time> time =
      space == std::string_view::npos ? std::nullopt : parse_time(line.substr(0, space));

  if (time > latest_) {
    latest_ = *time;
    given_at_latest_ = to_skip_ = 0;
  } else if (to_skip_ > 0) {
    const bool reached_latest = time.value_or(Time()) == latest_ || to_skip_ < given_at_latest_;
    if (reached_latest) --to_skip_;
    ++repeats_dropped_;
    return;
  }
  ++given_at_latest_;
  if (!time) return sink_({}, line);
  std::string_view text = as_printed(line.substr(0, space), line.substr(space + 1));
  if (text.starts_with(given_ahead_)) {
    text.remove_prefix(given_ahead_.size());
  } else {
    // The rest of that line was lost.
    sink_({}, "\n");
  }
  given_ahead_.clear();
  sink_(line.substr(0, space), text);
}

Result<LogReading> read_log(const Client& client, v1::ReadLogsRequest request, LogPieces pieces,
                            const LogLines::Sink& sink, const std::function<void()>& flush,
                            const std::stop_token& stop) {
  request.set_timestamps(true);
  LogLines lines(sink);
  bool lacks_start = false;
  bool has_gap = false;
  bool lacks_end = false;
  v1::LogChunk chunk;
  const auto take_chunk = [&] {
    const bool is_first = !lines.any_given();
    const std::uint64_t repeats = lines.repeats_dropped();
    lines.take(chunk.text());
    // What is missing before a line that has been given already is no loss.
    const bool is_gap = chunk.truncated() && lines.repeats_dropped() == repeats &&
                        (!is_first || request.tail_lines() == 0);
    if (is_gap && !std::exchange(is_first ? lacks_start : has_gap, true)) {
      warn(is_first ? "only the end of this output is still kept"
                    : "part of this output is missing: it was discarded before it could be read");
    }
    if (pieces == LogPieces::as_printed && !chunk.unfinished().empty()) {
      lines.take_unfinished(chunk.unfinished(), chunk.unfinished_offset());
    }
    if (!chunk.why_missing().empty()) {
      has_gap = true;
      warn("no output is stored: " + chunk.why_missing());
    }
    lacks_end = lacks_end || chunk.lacks_end();
    flush();
    return true;
  };
  const auto before_retry = [&] {
    lines.rewind();
    if (lines.any_given()) request.set_tail_lines(0);
  };
  Status outcome = client.read_stream({.method = "berth.v1.Jobs/ReadLogs",
                                       .request = request,
                                       .message = chunk,
                                       .on_message = take_chunk,
                                       .before_retry = before_retry,
                                       .stop = stop});
  lines.finish();
  flush();
  if (lacks_end) warn("the end of this output may be missing: its node no longer had the log");
  const bool is_whole = !lacks_start && !has_gap && !lacks_end;
  return outcome.map([&] { return is_whole ? LogReading::whole : LogReading::with_gaps; });
}

}  // namespace berth::cli
