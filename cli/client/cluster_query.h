#pragma once

#include <vector>

#include "berth/v1/pools.pb.h"
#include "cli/client/client.h"

// Finding clusters and nodes on the server.

namespace berth::cli {

[[nodiscard]] Result<v1::ClusterList> list_clusters(const Client& client);
// Every page.
[[nodiscard]] Result<std::vector<v1::Node>> list_nodes(const Client& client,
                                                       v1::ListNodesRequest request);

}  // namespace berth::cli
