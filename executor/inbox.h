#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <vector>

#include "executor/backend.h"
#include "executor/core.h"

namespace berth::executor {

// Where every thread leaves its inputs for the one that runs the core.
class Inbox final : public BackendEvents {
 public:
  void post(Input input);
  // Waits up to `patience` for inputs or for `wake`.
  [[nodiscard]] std::vector<Input> take(Duration patience);
  void wake();

  // The link says how many bytes of replies it has yet to write.
  void set_unwritten_reply_bytes(std::size_t bytes) { unwritten_reply_bytes_ = bytes; }

  void nodes_changed(v1::NodeChanges changes) override { post(std::move(changes)); }
  void report(v1::RunReport report) override { post(std::move(report)); }
  void found(FoundRun run) override { post(std::move(run)); }
  void sampled(UsageSample sample) override { post(std::move(sample)); }
  void room_changed(std::optional<std::map<std::string, Amount>> room) override {
    post(Room{std::move(room)});
  }
  void growth_failed(v1::GrowthFailure failure) override { post(std::move(failure)); }
  void reply(v1::Reply reply) override { post(std::move(reply)); }
  [[nodiscard]] bool replies_backed_up() const override;

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::vector<Input> inputs_;
  bool woken_ = false;
  std::atomic<std::size_t> untaken_reply_bytes_ = 0;
  std::atomic<std::size_t> unwritten_reply_bytes_ = 0;
};

}  // namespace berth::executor
