#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "scheduler/assignment/pod_group.h"

namespace berth::server {

// Answers to pool queries, ready to send, so that a repeated question needs neither the engine nor
// its lock. All hold for one `CommitLoop::pools_version`, and a later one drops them. Thread-safe.
class PoolAnswers {
 public:
  // An AssignPoolsResponse with one assignment.
  using Answer = std::shared_ptr<const std::string>;

  // One version's answers for one queue.
  class OfQueue {
   public:
    explicit OfQueue(std::string default_namespace)
        : default_namespace_(std::move(default_namespace)) {}

    [[nodiscard]] const std::string& default_namespace() const { return default_namespace_; }

   private:
    friend PoolAnswers;

    const std::string default_namespace_;
    absl::flat_hash_map<scheduler::PodGroup, Answer, scheduler::PodGroupHash> answers_;
  };
  using QueuePtr = std::shared_ptr<OfQueue>;

  // Null if nothing is kept for it.
  [[nodiscard]] QueuePtr find(std::uint64_t version, const std::string& queue);
  // For a namespace that was read at that version or since. `most` bounds all that is kept.
  [[nodiscard]] QueuePtr add(std::uint64_t version, const std::string& queue,
                             std::string default_namespace, std::size_t most);

  [[nodiscard]] Answer find(const OfQueue& queue, const scheduler::PodGroup& group);
  // For an answer that was given after `queue` was found or added.
  void add(OfQueue& queue, const scheduler::PodGroup& group, Answer answer, std::size_t most);

  void count_hits(std::size_t hits) { hits_ += hits; }
  // Since the last call.
  [[nodiscard]] std::uint64_t take_hits() { return hits_.exchange(0); }

 private:
  using Queues = absl::flat_hash_map<std::string, QueuePtr>;

  // Gives them to be freed after the lock, for which a transport's thread may be waiting.
  [[nodiscard]] Queues forget_all();

  std::mutex mutex_;
  std::uint64_t version_ = 0;
  Queues queues_;
  // One for each queue and each key, and more for long texts.
  std::size_t weight_ = 0;
  std::atomic<std::uint64_t> hits_ = 0;
};

}  // namespace berth::server
