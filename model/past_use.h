#pragma once

#include <string>

#include "model/time.h"

namespace berth {

// What one user's runs held of one resource, taken as spread evenly over a span of time.
struct PastUse {
  std::string queue;
  std::string user;
  std::string pool;
  std::string resource;
  Time from;
  Time until;
  // In the resource's smallest unit.
  double amount_seconds = 0;
};

}  // namespace berth
