#pragma once

#include <span>
#include <string>
#include <string_view>

#include "spec/configuration/config.h"
#include "spec/jobs/lease_additions.h"

// The annotations that say how close together a gang's members are to be.

namespace berth::spec {

// The label that `name` stands for: itself, or its end, as block for example.org/block. The error
// gives the cause alone.
[[nodiscard]] Result<std::string> find_level(std::string_view name,
                                             std::span<const std::string> levels);

// An error names the annotation. Far from a site, the levels stay as they were written.
[[nodiscard]] Result<TopologyRequest> read_topology(const StringMap& annotations,
                                                    std::uint32_t members, const Config& config);

// Refuses a member that asks for something else than the earlier ones of its gang.
[[nodiscard]] Status check_same_topology(const TopologyRequest& own, const TopologyRequest& earlier,
                                         std::string_view gang_id);

// Berth has picked the node, and a Kueue in the cluster must not pick another.
void remove_topology_annotations(StringMap& annotations);

}  // namespace berth::spec
