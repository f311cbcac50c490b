#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/resources.h"

namespace berth::nodedb {

// Which of a node's GPUs runs have. Whether a job fits is decided by amounts.
class Devices {
 public:
  // Takes the lowest indices that are free. `amount` is in thousandths of a device.
  [[nodiscard]] std::vector<std::uint16_t> take(Amount amount) {
    std::vector<std::uint16_t> indices;
    for (std::uint16_t index = 0; amount > 0 && index < most_devices; ++index) {
      if (index == is_taken_.size()) is_taken_.push_back(false);
      if (is_taken_[index]) continue;
      is_taken_[index] = true;
      indices.push_back(index);
      amount -= 1000;
    }
    return indices;
  }

  void mark(std::span<const std::uint16_t> indices, bool is_taken) {
    for (const std::uint16_t index : indices) is_taken_[index] = is_taken;
  }

 private:
  // Far more than any machine has. A node that claims more is still counted right by amounts.
  static constexpr std::uint16_t most_devices = 1024;

  std::vector<bool> is_taken_;
};

}  // namespace berth::nodedb
