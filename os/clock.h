#pragma once

#include <chrono>
#include <cstdint>
#include <random>

#include "model/time.h"

// The two things that a pure state machine must be given: the time and a seed.

namespace berth::os {

inline Time now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

inline std::uint64_t random_seed() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>(1)(device);
}

}  // namespace berth::os
