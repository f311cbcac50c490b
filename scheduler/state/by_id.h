#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace berth::scheduler {

// What one part of the scheduler keeps for each pool, or for each queue. Values keep their
// addresses, and one that was never written reads as empty.
template <typename Value>
class ById {
 public:
  [[nodiscard]] Value& operator[](std::uint32_t id) {
    return id < values_.size() && values_[id] ? *values_[id] : make(id);
  }

  [[nodiscard]] const Value& operator[](std::uint32_t id) const {
    return id < values_.size() && values_[id] ? *values_[id] : empty();
  }

  template <typename Visitor>
  void for_each(const Visitor& visit) const {
    for (const std::unique_ptr<Value>& value : values_) {
      if (value) visit(std::as_const(*value));
    }
  }

 private:
  [[gnu::noinline]] Value& make(std::uint32_t id) {
    if (values_.size() <= id) values_.resize(id + 1);
    values_[id] = std::make_unique<Value>();
    return *values_[id];
  }

  [[nodiscard]] static const Value& empty() {
    static const Value value{};
    return value;
  }

  std::vector<std::unique_ptr<Value>> values_;
};

}  // namespace berth::scheduler
