#include "cli/client/cluster_query.h"

#include <google/protobuf/empty.pb.h>

namespace berth::cli {

std::optional<NodeInCluster> split_node_name(const std::string& text) {
  const std::size_t slash = text.rfind('/');
  if (slash == std::string::npos) return std::nullopt;
  return NodeInCluster{.cluster = text.substr(0, slash), .node = text.substr(slash + 1)};
}

Result<v1::ClusterList> list_clusters(const Client& client) {
  return client.call<v1::ClusterList>("berth.v1.Clusters/ListClusters", google::protobuf::Empty());
}

Result<std::vector<v1::Node>> list_nodes(const Client& client, v1::ListNodesRequest request) {
  std::vector<v1::Node> nodes;
  do {
    BERTH_ASSIGN(auto page, client.call<v1::NodeList>("berth.v1.Clusters/ListNodes", request));
    for (v1::Node& node : *page.mutable_nodes()) nodes.push_back(std::move(node));
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return nodes;
}

}  // namespace berth::cli
