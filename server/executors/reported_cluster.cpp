#include "server/executors/reported_cluster.h"

#include <ranges>

#include "model/text.h"
#include "os/log.h"
#include "server/executors/node_templates.h"
#include "server/messages/conversions.h"
#include "store/schema/codec.h"

namespace berth::server {
namespace {

Result<spec::ReportedNode> read_reported_node(const executorapi::NodeInfo& info,
                                              std::string_view fallback_pool) {
  BERTH_ASSIGN(spec::ReportedNode node, spec::to_node(info, fallback_pool));
  BERTH_TRY(check_name("the node's name", node.shape.name));
  BERTH_TRY(check_name("the node's pool", node.shape.pool));
  return node;
}

// A way of sharing from a later release counts as none.
GpuSharing reported_sharing(const v1::NodeChanges& changes, const std::string& node) {
  const auto sharing = changes.gpu_sharing().find(node);
  if (sharing == changes.gpu_sharing().end()) return GpuSharing::none;
  if (sharing->second == v1::GPU_SHARING_WITHIN_NAMESPACE) return GpuSharing::within_namespace;
  return sharing->second == v1::GPU_SHARING_ANY ? GpuSharing::any : GpuSharing::none;
}

std::vector<NodeProblem> reported_problems(const v1::NodeChanges& changes,
                                           const std::string& node) {
  constexpr std::size_t most_problems = 32;
  constexpr std::size_t longest_text = 320;
  const auto given = changes.problems().find(node);
  if (given == changes.problems().end()) return {};
  std::map<std::string, std::string> by_type;
  for (const auto& [type, message] : given->second.messages()) {
    by_type[clean_text(type, longest_text)] = clean_text(message, longest_text);
  }
  std::vector<NodeProblem> problems;
  for (const auto& [type, message] : by_type | std::views::take(most_problems)) {
    problems.push_back({type, message});
  }
  return problems;
}

}  // namespace

Result<ReportedCluster> ReportedCluster::from(const v1::Hello& hello) {
  BERTH_TRY(check_name("the executor's name", hello.name()));
  ExecutorShape terms{.name = hello.name(), .max_pod_sets = hello.max_pod_sets()};
  BERTH_ASSIGN(terms.minimum_job_size, spec::to_resources(hello.minimum_job_size()));
  for (const std::string& name : hello.namespaces()) {
    BERTH_TRY(check_name("a namespace", name));
    terms.namespaces.push_back(name);
  }
  std::ranges::sort(terms.namespaces);
  BERTH_ASSIGN(terms.node_templates, read_node_templates(hello));
  return ReportedCluster(std::move(terms), hello.pool());
}

bool ReportedCluster::put(const executorapi::NodeInfo& node, GpuSharing sharing,
                          std::vector<NodeProblem> problems) {
  Result<spec::ReportedNode> read = read_reported_node(node, fallback_pool_);
  if (!read) {
    log::warning(
        "setting a reported node aside",
        {{"executor", terms_.name}, {"node", node.name()}, {"cause", read.error().message}});
    return false;
  }
  read->shape.gpu_sharing = sharing;
  read->condition.problems = std::move(problems);
  if (read->condition == NodeCondition{}) {
    conditions_.erase(node.name());
  } else {
    conditions_[node.name()] = std::move(read->condition);
  }
  if (NodeShape& held = nodes_[node.name()]; held != read->shape) {
    held = std::move(read->shape);
    equal_to_ = nullptr;
  }
  return true;
}

void ReportedCluster::put(const v1::RuntimeClasses& classes) {
  RuntimeClasses& known = terms_.runtime_classes.emplace();
  for (const v1::RuntimeClasses::Class& given : classes.classes()) {
    const Result<RuntimeClass> read = spec::to_runtime_class(given.adds());
    if (!read) {
      log::warning(
          "a RuntimeClass cannot be read, and counts as adding nothing",
          {{"executor", terms_.name}, {"class", given.name()}, {"cause", read.error().message}});
    }
    known[clean_text(given.name())] = read.value_or(RuntimeClass());
  }
  equal_to_ = nullptr;
}

void ReportedCluster::remove(const std::string& node) {
  conditions_.erase(node);
  if (nodes_.erase(node) != 0) equal_to_ = nullptr;
}

void ReportedCluster::apply(const v1::NodeChanges& changes) {
  if (changes.complete() && !continued_) {
    nodes_.clear();
    conditions_.clear();
    terms_.runtime_classes.reset();
    equal_to_ = nullptr;
  }
  continued_ = changes.more();
  if (changes.has_runtime_classes()) put(changes.runtime_classes());
  for (const std::string& node : changes.removed()) remove(node);
  for (const executorapi::NodeInfo& node : changes.changed()) {
    put(node, reported_sharing(changes, node.name()), reported_problems(changes, node.name()));
  }
}

store::ExecutorEdit ReportedCluster::difference_from(const ExecutorRecord& stored) {
  store::ExecutorEdit edit;
  if (!stored.shape || stored.shape != equal_to_) {
    ExecutorShape shape = terms_;
    for (const auto& [name, node] : nodes_) shape.nodes.push_back(node);
    if (!stored.shape || *stored.shape != shape) {
      edit.shape = store::encode(shape);
      edit.plain_shape = std::make_shared<const ExecutorShape>(std::move(shape));
    }
    equal_to_ = edit.shape.empty() ? stored.shape : nullptr;
  }
  if (!stored.conditions || *stored.conditions != conditions_) {
    edit.conditions = store::encode(conditions_);
  }
  return edit;
}

Status ReportedCluster::store(CommitLoop& loop, Waiter then) {
  BERTH_ASSIGN(store::ExecutorEdit edit, find_edit(loop));
  return store(loop, std::move(edit), std::move(then));
}

Result<store::ExecutorEdit> ReportedCluster::find_edit(CommitLoop& loop) {
  BERTH_ASSIGN(const ExecutorRecord stored,
               loop.inspect([&](Ledger& ledger, Time) -> Result<ExecutorRecord> {
                 const ExecutorRecord* record = ledger.executor(terms_.name);
                 return record != nullptr ? *record : ExecutorRecord{};
               }));
  // Comparing and compressing take time, so they happen outside the lock.
  return difference_from(stored);
}

Status ReportedCluster::store(CommitLoop& loop, store::ExecutorEdit edit, Waiter then) const {
  return loop.record([&](Ledger& ledger, Time now) {
    if (!edit.changes_nodes()) {
      ledger.after_commit(std::move(then));
      return Status();
    }
    edit.heard_at = now;
    // An edit that is already there deletes the executor, which then reports itself anew.
    ledger.next_batch().executor_edits.try_emplace(terms_.name, std::move(edit));
    ledger.after_refresh(std::move(then));
    return Status();
  });
}

}  // namespace berth::server
