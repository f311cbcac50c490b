#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "armada/executor_api.pb.h"
#include "model/node.h"
#include "spec/documents/document.h"

// Nodes as `kubectl get nodes -o json` or `-o yaml` prints them.

namespace berth::spec {

// One Node object. `total_resources` and `allocatable_resources` both get status.allocatable, or
// status.capacity if that is missing. `pool` is the pool label's value, and empty without one. A
// node that is cordoned or not ready is unschedulable.
[[nodiscard]] Result<executorapi::NodeInfo> read_node(Value node);

// Takes Lists and single Nodes, in any number of documents. There is at least one node, names are
// unique, and `to_node` accepts each. The path "-" is standard input.
[[nodiscard]] Result<std::vector<executorapi::NodeInfo>> read_node_file(
    const std::filesystem::path& path);
[[nodiscard]] Result<std::vector<executorapi::NodeInfo>> parse_node_file(std::string text,
                                                                         std::string source);

// The nodes as the executor repository would hold them, for use without a server. Their GPUs can be
// shared.
[[nodiscard]] Result<ExecutorRecord> to_executor_record(
    std::string executor, std::span<const executorapi::NodeInfo> nodes, Time last_heard);

// Raises the node's total of a device. What is not allocatable of it counts as taken, so that jobs
// wait for the devices to come back instead of being rejected.
void count_as_installed(executorapi::NodeInfo& node, const std::string& device, Amount installed);

}  // namespace berth::spec
