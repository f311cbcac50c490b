#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "berth/v1/maintenance.pb.h"
#include "berth/v1/queues.pb.h"
#include "model/health_record.h"
#include "model/node.h"
#include "spec/wire/queue_tree.h"
#include "store/postgres/connection.h"

namespace berth::store {

using spec::QueuePtr;
using RetryPolicyPtr = std::shared_ptr<const api::RetryPolicy>;
using WindowPtr = std::shared_ptr<const v1::Window>;

// By the name of a queue, also of a deleted one.
using QueueParents = std::map<std::string, std::string, std::less<>>;

// What operators define: queues, policies, cordons and windows. As a set of edits, a null deletes.
struct Catalog {
  spec::QueuesByName queues;
  std::map<std::string, RetryPolicyPtr, std::less<>> retry_policies;
  std::map<NodeAddress, std::shared_ptr<const Cordon>> cordons;
  std::map<std::string, WindowPtr, std::less<>> windows;
  // Of the queues that have been deleted. It is only read.
  QueueParents last_parents;
  // The engine writes these, and only a new leader uses them.
  HealthRecords health;

  [[nodiscard]] bool empty() const {
    return queues.empty() && retry_policies.empty() && cordons.empty() && windows.empty() &&
           health.empty();
  }
};

[[nodiscard]] Result<Catalog> read_catalog(Connection& connection);
// Null if there is no such queue.
[[nodiscard]] Result<QueuePtr> read_queue(Connection& connection, std::string_view name);
[[nodiscard]] Result<QueueParents> read_queue_parents(Connection& connection);
// On any level below it, deleted ones too.
[[nodiscard]] Result<std::vector<std::string>> find_queues_below(Connection& connection,
                                                                 std::string_view name);
[[nodiscard]] Status write_catalog_edits(Connection& connection, const Catalog& edits);

}  // namespace berth::store
