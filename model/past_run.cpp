#include "model/past_run.h"

#include <functional>

namespace berth {

std::uint32_t name_stem(std::string_view name) {
  if (name.empty()) return 0;
  std::string stem(name);
  std::erase_if(stem, [](char letter) { return letter >= '0' && letter <= '9'; });
  return static_cast<std::uint32_t>(std::hash<std::string>()(stem)) | 1U;
}

}  // namespace berth
