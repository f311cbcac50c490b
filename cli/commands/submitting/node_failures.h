#pragma once

#include <string>
#include <vector>

#include "berth/v1/jobs.pb.h"
#include "cli/client/client.h"

namespace berth::cli {

// The ids of the jobs and tasks that match the filter, failed on the node that it names, and have
// not been rerun. Without a time, it looks back one day. Finding none is an error.
[[nodiscard]] Result<std::vector<std::string>> find_node_failures(const Client& client,
                                                                  v1::JobFilter filter);

}  // namespace berth::cli
