#include "executor/inbox.h"

#include "executor/reports.h"

namespace berth::executor {

void Inbox::post(Input input) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto* reply = std::get_if<v1::Reply>(&input)) {
      untaken_reply_bytes_ += bytes_in(*reply);
    }
    inputs_.push_back(std::move(input));
  }
  arrived_.notify_one();
}

std::vector<Input> Inbox::take(Duration patience) {
  std::unique_lock lock(mutex_);
  arrived_.wait_for(lock, patience, [this] { return woken_ || !inputs_.empty(); });
  woken_ = false;
  untaken_reply_bytes_ = 0;
  return std::exchange(inputs_, {});
}

void Inbox::wake() {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  arrived_.notify_one();
}

// Reports share the stream with replies, so this bounds how long logs can delay them.
bool Inbox::replies_backed_up() const {
  return untaken_reply_bytes_ + unwritten_reply_bytes_ > 2 * max_batch_bytes;
}

}  // namespace berth::executor
