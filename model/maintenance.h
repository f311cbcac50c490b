#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/constraints.h"
#include "model/ids.h"
#include "model/node.h"
#include "model/time.h"

namespace berth {

constexpr std::size_t most_maintenance_windows = 256;

// A time in which some nodes start nothing. Before it, they start only jobs that must end in time.
// It ends no run.
struct MaintenanceWindow {
  std::string name;
  // It covers the nodes that all of these allow, those that join later too. Empty allows all.
  std::string cluster;
  std::vector<NodeAddress> nodes;
  std::vector<Expression> selector;
  Time from;
  // Time::max() if it lasts until it is withdrawn.
  Time until;
  std::string reason;
  std::string user;
};

struct WindowStanding {
  MaintenanceWindow window;
  std::uint64_t nodes = 0;
  // The runs on those nodes whose time limits do not end them before it, and the first few jobs.
  std::uint64_t runs_in_the_way = 0;
  std::vector<JobId> jobs_in_the_way;
};

}  // namespace berth
