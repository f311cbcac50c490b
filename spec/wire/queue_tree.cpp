#include "spec/wire/queue_tree.h"

#include <algorithm>
#include <ranges>

#include <absl/container/flat_hash_map.h>
#include <fmt/ranges.h>

#include "spec/documents/scalars.h"
#include "spec/wire/wire_values.h"

namespace berth::spec {
namespace {

using Definitions = absl::flat_hash_map<std::string, const v1::QueueDefinition*>;

// What a queue is guaranteed of one resource: in named pools, and in all.
struct Guaranteed {
  std::map<std::string, Wide> by_pool;
  Wide total = 0;
};
using GuaranteedByResource = std::map<std::string, Guaranteed>;

bool changes_tree(const v1::QueueDefinition& before, const v1::QueueDefinition& after) {
  return before.parent() != after.parent() ||
         to_queue(before).guarantees != to_queue(after).guarantees;
}

// Gives the number of queues above it.
Result<std::size_t> check_ancestry(const Definitions& all, const v1::QueueDefinition& queue) {
  std::vector<std::string_view> path{queue.queue().name()};
  for (const v1::QueueDefinition* level = &queue; !level->parent().empty();) {
    const auto parent = all.find(level->parent());
    if (parent == all.end()) {
      return invalid("queue {}: its parent {} does not exist; create it first, or in the same file",
                     path.back(), quote(level->parent()));
    }
    const bool is_cycle = std::ranges::count(path, level->parent()) > 0;
    path.emplace_back(level->parent());
    if (is_cycle) {
      return invalid("queue {}: its parents form a cycle, {}; give one of them another parent",
                     path.front(), fmt::join(path, " in "));
    }
    if (path.size() > most_queue_levels) {
      return invalid("queue {}: it is more than {} levels deep, as {}; make the tree flatter",
                     path.front(), most_queue_levels, fmt::join(path, " in "));
    }
    level = parent->second;
  }
  return path.size() - 1;
}

// Replaces what its children are guaranteed by what it is, for each resource that it names.
Status state_guarantees(const v1::QueueDefinition& queue, GuaranteedByResource& sums) {
  GuaranteedByResource own;
  std::map<std::string, Wide> in_any_pool;
  for (const AmountCap& each : to_queue(queue).guarantees) {
    Guaranteed& guaranteed = own[each.resource];
    if (each.pool.empty()) {
      in_any_pool[each.resource] = each.amount;
    } else {
      guaranteed.total += guaranteed.by_pool[each.pool] = each.amount;
    }
  }
  for (const auto& [name, amount] : in_any_pool)
    own[name].total = std::max(own[name].total, amount);
  for (auto& entry : own) {
    const std::string& name = entry.first;
    Guaranteed& guaranteed = entry.second;
    const auto refuse = [&](Wide below, Wide stated, const std::string& where) {
      return invalid(
          "queue {}: the guarantees of the queues below it come to {}{}, and its own is {}; raise "
          "it, or lower theirs",
          queue.queue().name(), describe_amount(name, below), where, describe_amount(name, stated));
    };
    if (sums[name].total > guaranteed.total) return refuse(sums[name].total, guaranteed.total, "");
    for (const auto& [pool, below] : sums[name].by_pool) {
      const Wide stated =
          guaranteed.by_pool.try_emplace(pool, in_any_pool.contains(name) ? below : 0)
              .first->second;
      if (below > stated) return refuse(below, stated, " in pool " + pool);
    }
    sums[name] = std::move(guaranteed);
  }
  return {};
}

template <typename Names>
bool allows(const Names& allowed, const std::string& name) {
  return allowed.empty() || std::find(allowed.begin(), allowed.end(), name) != allowed.end();
}

}  // namespace

Status validate_tree(const QueuesByName& stored, const QueuesByName& edits) {
  const auto matters = [&](const auto& edit) {
    const auto before = stored.find(edit.first);
    return changes_tree(before == stored.end() ? v1::QueueDefinition() : *before->second,
                        *edit.second);
  };
  if (std::ranges::none_of(edits, matters)) return {};

  Definitions all;
  std::vector<const v1::QueueDefinition*> edited_first;
  for (const QueuesByName* queues : {&edits, &stored}) {
    for (const auto& [name, queue] : *queues) {
      if (all.try_emplace(name, queue.get()).second) edited_first.push_back(queue.get());
    }
  }
  std::array<std::vector<const v1::QueueDefinition*>, most_queue_levels> by_depth;
  for (const v1::QueueDefinition* queue : edited_first) {
    BERTH_ASSIGN(const std::size_t depth, check_ancestry(all, *queue));
    by_depth.at(depth).push_back(queue);
  }
  std::map<std::string, GuaranteedByResource> below;
  for (const v1::QueueDefinition* queue : by_depth | std::views::reverse | std::views::join) {
    if (queue->guarantees().empty() && !below.contains(queue->queue().name())) continue;
    GuaranteedByResource& sums = below[queue->queue().name()];
    BERTH_TRY(state_guarantees(*queue, sums));
    for (const auto& [name, guaranteed] : sums) {
      Guaranteed& above = below[queue->parent()][name];
      above.total += guaranteed.total;
      for (const auto& [pool, amount] : guaranteed.by_pool) above.by_pool[pool] += amount;
    }
  }
  return {};
}

Lineage lineage_of(const QueuesByName& queues, std::string_view name) {
  Lineage lineage;
  for (auto level = queues.find(name); level != queues.end();
       level = queues.find(level->second->parent())) {
    lineage.push_back(level->second);
  }
  return lineage;
}

std::string default_namespace_of(const Lineage& queue) {
  for (const QueuePtr& level : queue) {
    if (!level->default_namespace().empty()) return level->default_namespace();
  }
  return "";
}

Status check_namespace(const Lineage& queue, const SchedulingKey& job) {
  for (const QueuePtr& level : queue) {
    const auto& allowed = level->allowed_namespaces();
    if (allows(allowed, job.pod_namespace)) continue;
    return fail(ErrorCode::permission_denied,
                "namespace: queue {} may not use the namespace {}; use one of: {}",
                level->queue().name(), job.pod_namespace,
                fmt::join(allowed.begin(), allowed.end(), ", "));
  }
  return {};
}

Status check_class(const Lineage& queue, const SchedulingKey& job) {
  for (const QueuePtr& level : queue) {
    const auto& allowed = level->allowed_classes();
    if (allows(allowed, job.priority_class)) continue;
    return fail(ErrorCode::permission_denied,
                "podSpec.priorityClassName: queue {} may not use the class {}; use one of: {}",
                level->queue().name(), job.priority_class,
                fmt::join(allowed.begin(), allowed.end(), ", "));
  }
  return {};
}

}  // namespace berth::spec
