#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "berth/v1/executors.pb.h"

namespace berth::executor {

using Variables = std::vector<std::pair<std::string, std::string>>;

// What every backend tells a run about itself. A container's own variable of the same name wins.
//
//   always     ARMADA_JOB_ID, ARMADA_QUEUE, ARMADA_JOB_SET_ID, BERTH_RUN_ID
//   in a gang  ARMADA_GANG_ID, ARMADA_GANG_CARDINALITY, BERTH_GANG_RANK, BERTH_GANG_SIZE,
//              BERTH_GANG_LEADER (`leader_address`: the host at which rank 0 is reached) and, with
//              a uniformity label, ARMADA_GANG_NODE_UNIFORMITY_LABEL_NAME and _VALUE
[[nodiscard]] Variables run_variables(const v1::RunLease& lease, std::string_view leader_address);

}  // namespace berth::executor
