#pragma once

#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include <absl/container/flat_hash_map.h>

#include "executor/pods/pod_state.h"
#include "kube/client.h"

namespace berth::executor {

// The end of each pod's output. A kubelet throws a log away when it evicts or deletes the pod, and
// serves only the newest file of one that it has rotated, so a copy is kept while the pod runs.
// Thread-safe and blocking.
class LogTails {
 public:
  struct Copy {
    std::string container;
    v1::LogText text;
    // The time of the oldest line that was ever seen. A log that starts later has been rotated.
    std::optional<Time> oldest_line;

    // What it has of the files before the one whose first line is of that time.
    [[nodiscard]] v1::LogText before(Time first_line) const;
  };

  explicit LogTails(const kube::Client& client) : client_(client) {}

  // Returns whether the log could be read.
  bool refresh(const PodState& pod, const std::stop_token& stop);
  // For a pod that is about to be deleted: opens a stream that will catch its last words.
  void follow_to_end(const PodState& pod, const std::stop_token& stop);
  // What is to be stored with the run. It says which parts of the output it lacks.
  [[nodiscard]] v1::LogText final_tail(const PodState& pod, const std::stop_token& stop);
  // Empty if there is none.
  [[nodiscard]] Copy copy_of(const std::string& run_id, const std::string& container) const;
  void drop(const std::string& run_id);

 private:
  struct Follower {
    std::shared_future<std::optional<v1::LogText>> text;
    std::jthread thread;
  };

  [[nodiscard]] std::uint64_t lines_for_final_tail();
  [[nodiscard]] Result<v1::LogText> read(const kube::Request& request, std::uint64_t lines_asked);
  [[nodiscard]] std::optional<v1::LogText> read_now(const PodState& pod, std::uint64_t lines,
                                                    const std::stop_token& stop);
  [[nodiscard]] std::optional<v1::LogText> read_to_end(const PodState& pod,
                                                       const std::stop_token& stop,
                                                       std::function<void()> on_opened);
  [[nodiscard]] std::optional<v1::LogText> take_followed(const std::string& run_id);
  [[nodiscard]] bool compare_with_copy(const PodState& pod, v1::LogText& text);

  const kube::Client& client_;
  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, Copy> copies_;
  // Nodes that have not answered, and until when they are not asked. Waiting for each of a dead
  // node's pods in turn would hold up every other report.
  absl::flat_hash_map<std::string, Time> deaf_nodes_;
  // What long tails have cost the API server since the present period began.
  std::size_t bytes_in_period_ = 0;
  Time period_end_;
  std::map<std::string, Follower> followers_;
};

}  // namespace berth::executor
