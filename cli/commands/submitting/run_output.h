#pragma once

#include <atomic>
#include <map>
#include <span>
#include <thread>

#include "berth/v1/jobs.pb.h"
#include "cli/client/client.h"

namespace berth::cli {

// Prints the output of each attempt of some jobs as it comes, a thread for each.
class OutputFollower {
 public:
  static constexpr std::size_t most_ranks = 64;

  // With `json`, the output goes to standard error.
  OutputFollower(Client client, bool json) : client_(std::move(client)), json_(json) {}

  void follow(std::span<const v1::JobSummary> jobs);

  [[nodiscard]] std::size_t finished() const { return finished_; }
  [[nodiscard]] bool idle() const { return finished_ == threads_.size(); }
  [[nodiscard]] Time last_output() const { return last_output_; }
  // Of the attempts that these jobs ended with.
  [[nodiscard]] bool has_shown_all(std::span<const v1::JobSummary> jobs) const;

 private:
  // Returns whether all that could be expected was shown.
  bool copy_output(const v1::ReadLogsRequest& request, const std::string& prefix,
                   const std::stop_token& stop);

  Client client_;
  bool json_;
  // By run: whether its output has come to its end without a gap.
  std::map<std::string, std::atomic<bool>> followed_;
  std::atomic<std::size_t> finished_ = 0;
  std::atomic<Time> last_output_;
  std::vector<std::jthread> threads_;
};

}  // namespace berth::cli
