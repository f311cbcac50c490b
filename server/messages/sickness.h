#pragma once

#include <array>

#include "model/node_health.h"

namespace berth::server {

// As the API and the metrics spell it.
[[nodiscard]] inline const char* treatment_name(Sickness::Treatment treatment) {
  constexpr std::array names{"set_aside", "on_trial", "left_in_use"};
  return names.at(static_cast<std::size_t>(treatment));
}

}  // namespace berth::server
