#pragma once

#include <vector>

#include "berth/v1/executors.pb.h"
#include "model/changes.h"
#include "model/node.h"

// Node templates as an executor gives them, and the demand that it is sent.

namespace berth::server {

[[nodiscard]] Result<std::vector<NodeTemplate>> read_node_templates(const v1::Hello& hello);

[[nodiscard]] v1::NodeDemand to_message(const NodeDemand& demand);

}  // namespace berth::server
