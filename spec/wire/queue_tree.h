#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "berth/v1/queues.pb.h"
#include "model/error.h"
#include "model/scheduling_key.h"

// What must hold between the definitions of queues, and what a queue has from those above it.

namespace berth::spec {

using QueuePtr = std::shared_ptr<const v1::QueueDefinition>;
using QueuesByName = std::map<std::string, QueuePtr, std::less<>>;
// A queue, and then those above it.
using Lineage = std::vector<QueuePtr>;

// Whether the tree would be sound with `edits` in place of the stored queues of their names: no
// parent is missing, there is no cycle, and no guarantees are beyond a parent's. Each definition
// must have passed `validate_queue`.
[[nodiscard]] Status validate_tree(const QueuesByName& stored, const QueuesByName& edits);

// Empty if there is no such queue.
[[nodiscard]] Lineage lineage_of(const QueuesByName& queues, std::string_view name);
// That of the nearest queue which has one.
[[nodiscard]] std::string default_namespace_of(const Lineage& queue);
// Whether all queues of the lineage allow the job's.
[[nodiscard]] Status check_namespace(const Lineage& queue, const SchedulingKey& job);
[[nodiscard]] Status check_class(const Lineage& queue, const SchedulingKey& job);

}  // namespace berth::spec
