#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>

namespace berth::server {

// A thread that unlocks a std::mutex and locks it again at once mostly beats those that were
// waiting, and can do so for ever. Strict turns would slow every short holder down, so here only
// the long holders give way.
class YieldingMutex {
 public:
  explicit YieldingMutex(std::function<void()> before_unlock)
      : before_unlock_(std::move(before_unlock)) {}

  void lock() {
    if (mutex_.try_lock()) return;
    ++arrived_;
    mutex_.lock();
    ++served_;
    served_.notify_all();
  }

  void unlock() {
    before_unlock_();
    mutex_.unlock();
  }

  // Returns once as many threads have had the lock as wait for it now. The caller must not hold it.
  void let_waiters_pass() const {
    const std::uint32_t arrived = arrived_;
    // The counts wrap around.
    for (std::uint32_t served = served_; static_cast<std::int32_t>(arrived - served) > 0;
         served = served_) {
      served_.wait(served);
    }
  }

 private:
  const std::function<void()> before_unlock_;
  std::mutex mutex_;
  std::atomic<std::uint32_t> arrived_ = 0;
  std::atomic<std::uint32_t> served_ = 0;
};

}  // namespace berth::server
