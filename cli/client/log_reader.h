#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

#include "berth/v1/jobs.pb.h"
#include "cli/client/client.h"

namespace berth::cli {

// Splits timestamped output into lines. When the output is read again after a lost connection, it
// drops the lines that it has already given, even if the second reading starts later.
class LogLines {
 public:
  // `line` keeps its newline, which the very last may lack, and so do the early parts of a long
  // one.
  using Sink = std::function<void(std::string_view time, std::string_view line)>;

  explicit LogLines(Sink sink) : sink_(std::move(sink)) {}

  void take(std::string_view text);
  // Gives the start of the next line ahead of its end, and without a time. See LogChunk.
  void take_unfinished(std::string_view bytes, std::size_t offset);
  // The output has ended.
  void finish();
  // The output is about to come again.
  void rewind();
  [[nodiscard]] std::uint64_t repeats_dropped() const { return repeats_dropped_; }
  [[nodiscard]] bool any_given() const { return given_at_latest_ > 0; }

 private:
  void take_line(std::string_view line);

  Sink sink_;
  std::string partial_;
  // With its time.
  std::string unfinished_;
  // What the sink has had of the next line.
  std::string given_ahead_;
  Time latest_;
  // Lines given since the first that bore the latest time.
  std::uint64_t given_at_latest_ = 0;
  // After `rewind`: how many of those have yet to come again.
  std::uint64_t to_skip_ = 0;
  std::uint64_t repeats_dropped_ = 0;
};

// Whether the sink also gets what has no newline so far, such as a progress bar.
enum class LogPieces : std::uint8_t { lines, as_printed };
enum class LogReading : std::uint8_t { whole, with_gaps };

// Gives a run's output to `sink`, and rides out a restart of the server. `flush` is called whenever
// all that has arrived has been given. It warns of gaps. A stop is no error.
[[nodiscard]] Result<LogReading> read_log(const Client& client, v1::ReadLogsRequest request,
                                          LogPieces pieces, const LogLines::Sink& sink,
                                          const std::function<void()>& flush,
                                          const std::stop_token& stop = {});

}  // namespace berth::cli
