#pragma once

#include "berth/v1/executors.pb.h"
#include "kube/object.h"

namespace berth::executor {

// The Node's conditions that are not as on a sound node, apart from Ready itself. The server's
// configuration says which of them matter.
[[nodiscard]] v1::NodeProblems read_node_problems(kube::Value node);

}  // namespace berth::executor
