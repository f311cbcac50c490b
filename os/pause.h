#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "model/time.h"

namespace berth::os {

// Waits, and returns false if a stop cut that short.
inline bool pause(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace berth::os
