#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "executor/pods/pod_state.h"
#include "kube/client.h"
#include "model/log_overlap.h"

// A container's output, as the API server streams it.

namespace berth::executor {

// Zero lines asks for all. The request has no timeout.
[[nodiscard]] kube::Request log_request(const PodState& pod, const std::string& container,
                                        std::uint64_t tail_lines, const std::stop_token& stop);

// The pod or the container no longer exists, as opposed to being out of reach.
[[nodiscard]] inline bool is_log_gone(const Error& error) {
  return error.code == ErrorCode::not_found || error.code == ErrorCode::invalid_argument;
}

[[nodiscard]] std::optional<Time> time_of_first_line(std::string_view lines);

// Cuts a stream into whole lines, and drops those that an earlier stream has given.
class LogCursor {
 public:
  void begin_stream();
  [[nodiscard]] std::string add(std::string_view piece);
  [[nodiscard]] std::string finish();
  // What has come of the next line. Empty until its time has come, and if it is a repeat.
  [[nodiscard]] std::string_view unfinished() const;

  [[nodiscard]] Time latest() const { return overlap_.latest(); }
  // Of this stream's first line, new or not.
  [[nodiscard]] std::optional<Time> first_time() const { return first_time_; }
  // A kubelet that has lost a log still answers 200, and says so in a line without a time.
  [[nodiscard]] bool has_complaint() const {
    return has_complaint_ || !(unfinished_.empty() || time_of_first_line(unfinished_));
  }

 private:
  void keep_if_new(std::string_view line, std::string& lines);

  std::string unfinished_;
  LogOverlap overlap_;
  std::optional<Time> first_time_;
  bool has_complaint_ = false;
};

}  // namespace berth::executor
