#pragma once

#include <atomic>
#include <cstddef>
#include <string_view>

#include "model/error.h"
#include "spec/configuration/server_config.h"

namespace berth::server {

// Bounds the calls of one kind that the server holds at once. Thread-safe.
class Allowance {
 public:
  // One call's share, given back when it is destroyed.
  class Share {
   public:
    explicit Share(Allowance& allowance) : allowance_(allowance) {}
    ~Share() {
      allowance_.calls_ -= calls_;
      allowance_.bytes_ -= bytes_;
    }
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;

    // Counts the call, and its request as `bytes` long. Fails if either is past the limit.
    [[nodiscard]] Status claim(std::size_t bytes);

   private:
    Allowance& allowance_;
    std::size_t calls_ = 0;
    std::size_t bytes_ = 0;
  };

  // `setting` names `max_calls` in refusals.
  Allowance(std::string_view setting, std::size_t max_calls, std::size_t max_bytes)
      : setting_(setting), max_calls_(max_calls), max_bytes_(max_bytes) {}

 private:
  const std::string_view setting_;
  const std::size_t max_calls_;
  const std::size_t max_bytes_;
  std::atomic<std::size_t> calls_ = 0;
  std::atomic<std::size_t> bytes_ = 0;
};

// Apart, so that no flood of users' calls can refuse an executor, nor a crowd of watchers a
// submission.
struct Allowances {
  explicit Allowances(const spec::Limits& limits)
      : calls("limits.maxPendingCalls", limits.max_pending_calls, limits.max_pending_bytes),
        streams("limits.maxStreams", limits.max_streams, limits.max_pending_bytes),
        executors("limits.maxExecutorCalls", limits.max_executor_calls, limits.max_pending_bytes) {}

  Allowance calls;
  Allowance streams;
  Allowance executors;
};

}  // namespace berth::server
