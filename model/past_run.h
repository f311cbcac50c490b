#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/resources.h"
#include "model/time.h"

namespace berth {

// A hash of a job's name without its digits, so that train-17 and train-18 have the same. It is
// zero only for no name.
[[nodiscard]] std::uint32_t name_stem(std::string_view name);

// A run that ended by itself, from which the length of others can be guessed.
struct PastRun {
  std::string owner;
  std::uint32_t name_stem = 0;
  std::uint32_t limit_seconds = 0;
  ResourceList request;
  // Of its gang, or 1.
  std::uint32_t members = 1;
  Duration length{0};
};

}  // namespace berth
