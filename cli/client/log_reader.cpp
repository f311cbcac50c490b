#include "cli/client/log_reader.h"

#include "cli/framework/output.h"

namespace berth::cli {

void LogLines::take(std::string_view text) {
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos;) {
    partial_ += text.substr(0, end + 1);
    text.remove_prefix(end + 1);
    finish();
  }
  partial_ += text;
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
    return;
  }
  ++given_at_latest_;
  time ? sink_(line.substr(0, space), line.substr(space + 1)) : sink_({}, line);
}

Status read_log(const Client& client, v1::ReadLogsRequest request, const LogLines::Sink& sink,
                const std::function<void()>& flush, const std::stop_token& stop) {
  request.set_timestamps(true);
  LogLines lines(sink);
  bool warned = false;
  v1::LogChunk chunk;
  const auto take_chunk = [&] {
    if (chunk.truncated() && request.tail_lines() == 0 && !std::exchange(warned, true)) {
      warn("only the end of this output is still kept");
    }
    lines.take(chunk.text());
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
  return outcome;
}

}  // namespace berth::cli
