#pragma once

#include <optional>
#include <string>
#include <vector>

#include "berth/v1/pools.pb.h"
#include "cli/client/client.h"

// Finding clusters and nodes on the server.

namespace berth::cli {

struct NodeInCluster {
  std::string cluster;
  std::string node;
};

// Reads CLUSTER/NODE, as lists print it, or gives nothing for a bare name. A cluster's name may
// have slashes; Kubernetes allows a node's none.
[[nodiscard]] std::optional<NodeInCluster> split_node_name(const std::string& text);

[[nodiscard]] Result<v1::ClusterList> list_clusters(const Client& client);
// Every page.
[[nodiscard]] Result<std::vector<v1::Node>> list_nodes(const Client& client,
                                                       v1::ListNodesRequest request);

}  // namespace berth::cli
