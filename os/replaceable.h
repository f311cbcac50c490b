#pragma once

#include <memory>
#include <mutex>
#include <utility>

namespace berth::os {

// A value that one thread may replace while others use it. What `get` gave stays whole.
template <typename Value>
class Replaceable {
 public:
  explicit Replaceable(std::shared_ptr<Value> value) : value_(std::move(value)) {}

  [[nodiscard]] std::shared_ptr<Value> get() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }
  std::shared_ptr<Value> operator->() const { return get(); }

  void replace(std::shared_ptr<Value> value) {
    const std::lock_guard lock(mutex_);
    value_.swap(value);
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<Value> value_;
};

}  // namespace berth::os
