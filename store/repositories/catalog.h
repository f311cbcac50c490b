#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "berth/v1/queues.pb.h"
#include "model/node.h"
#include "store/postgres/connection.h"

namespace berth::store {

using QueuePtr = std::shared_ptr<const v1::QueueDefinition>;
using RetryPolicyPtr = std::shared_ptr<const api::RetryPolicy>;

// What operators define: queues, retry policies and cordons. As a set of edits, a null deletes.
struct Catalog {
  std::map<std::string, QueuePtr, std::less<>> queues;
  std::map<std::string, RetryPolicyPtr, std::less<>> retry_policies;
  std::map<NodeAddress, std::shared_ptr<const Cordon>> cordons;

  [[nodiscard]] bool empty() const {
    return queues.empty() && retry_policies.empty() && cordons.empty();
  }
};

[[nodiscard]] Result<Catalog> read_catalog(Connection& connection);
// Null if there is no such queue.
[[nodiscard]] Result<QueuePtr> read_queue(Connection& connection, std::string_view name);
[[nodiscard]] Status write_catalog_edits(Connection& connection, const Catalog& edits);

}  // namespace berth::store
