#pragma once

#include <cstdint>
#include <string>

#include "berth/v1/executors.pb.h"
#include "spec/wire/pod_variables.h"

namespace berth::executor {

using spec::Variables;

// How the members of a gang reach each other.
struct GangAddress {
  // Of rank 0.
  std::string leader_host;
  // PyTorch's usual one.
  std::uint16_t leader_port = 29'500;
  // If not empty, rank N is at rank-N.DOMAIN.
  std::string domain;
};

// What every backend tells a run about itself, as docs/executors.md lists it. A container's own
// variable of the same name wins.
[[nodiscard]] Variables run_variables(const v1::RunLease& lease, const GangAddress& gang);

}  // namespace berth::executor
