#include "server/api/places.h"

#include <algorithm>

#include "model/text.h"
#include "spec/documents/label_selector.h"

namespace berth::server {

Status check_place_exists(const Ledger& ledger, const NodeAddress& place) {
  const ExecutorRecord* record = ledger.executor(place.executor);
  if (record == nullptr) {
    return fail(ErrorCode::not_found, "there is no cluster \"{}\"; berth clusters lists them",
                printable(place.executor));
  }
  if (place.node.empty() ||
      std::ranges::binary_search(record->shape->nodes, place.node, {}, &NodeShape::name)) {
    return {};
  }
  return fail(ErrorCode::not_found, "cluster {} has no node \"{}\"; berth nodes lists them",
              place.executor, printable(place.node));
}

std::shared_ptr<const Cordon> make_cordon(const Ledger& ledger, const NodeAddress& place,
                                          const Request& why) {
  const auto earlier = ledger.catalog().cordons.find(place);
  if (why.reason.empty() && earlier != ledger.catalog().cordons.end()) return earlier->second;
  return std::make_shared<const Cordon>(Cordon{place, why.reason, why.user});
}

Status check_scope_exists(const Ledger& ledger, const v1::Scope& scope) {
  if (!scope.cluster().empty()) BERTH_TRY(check_place_exists(ledger, {scope.cluster(), ""}));
  for (const v1::Place& place : scope.places()) {
    BERTH_TRY(check_place_exists(ledger, {place.cluster(), place.node()}));
  }
  return {};
}

std::vector<NodeAddress> select_nodes(std::span<const ExecutorRecord> executors,
                                      std::string_view cluster,
                                      std::span<const Expression> selector) {
  std::vector<NodeAddress> nodes;
  for (const ExecutorRecord& record : executors) {
    if (!cluster.empty() && record.shape->name != cluster) continue;
    for (const NodeShape& node : record.shape->nodes) {
      if (spec::selects(selector, node.labels)) nodes.push_back({record.shape->name, node.name});
    }
  }
  return nodes;
}

}  // namespace berth::server
