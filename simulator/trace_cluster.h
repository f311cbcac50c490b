#pragma once

#include <cstdint>
#include <string_view>

#include "simulator/scenario.h"

// The nodes on which a trace is played.

namespace berth::simulator {

constexpr std::string_view made_up_block_label = "berth/block";

// What each node has if the trace is given none: 1 CPU, 8 GPUs, or enough for any of its pods.
[[nodiscard]] ResourceList made_up_node(const Trace& trace, const SchedulingConfig& config);

// `cluster` may be without a shape, and then gets one with no nodes.
void add_node_templates(ExecutorRecord& cluster, const ScenarioSources& sources,
                        const SchedulingConfig& config);
// Its nodes, and one of each template.
[[nodiscard]] std::vector<const NodeShape*> possible_nodes(const ExecutorShape& cluster);

// Such as "4 CPUs, 8Gi of memory".
[[nodiscard]] std::string describe_amounts(const ResourceList& amounts);

[[nodiscard]] Result<ExecutorRecord> make_up_cluster(const Trace& trace,
                                                     const ScenarioSources& sources,
                                                     const SchedulingConfig& config);

// How many pods of one CPU the node holds.
[[nodiscard]] std::uint32_t processors_of(const NodeShape& node);

[[nodiscard]] bool is_closed(const ExecutorRecord& cluster, const NodeShape& node);

// The cluster with all the processors of each pool on one node. A pod of N CPUs fits there exactly
// when N pods of one would fit on the real nodes, and costs the engine as much as one.
[[nodiscard]] ExecutorRecord merge_processors(const ExecutorRecord& cluster);

}  // namespace berth::simulator
