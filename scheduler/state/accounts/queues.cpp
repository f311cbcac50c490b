#include "scheduler/state/accounts/queues.h"

namespace berth::scheduler {

std::vector<const Queue*> Queues::put(std::vector<QueueSpec> specs) {
  // All that move leave first, so that two which swap places never form a cycle.
  std::vector<Queue*> defined;
  for (QueueSpec& spec : specs) {
    Queue& queue = *defined.emplace_back(&entry(spec.name));
    if (!queue.exists || queue.spec.parent != spec.parent) detach(queue);
    define(queue, std::move(spec));
    queue.exists = true;
  }
  std::vector<const Queue*> changed;
  for (Queue* queue : defined) {
    if (queue->parent == nullptr && !queue->spec.parent.empty()) {
      attach(*queue, entry(queue->spec.parent));
    }
  }
  for (Queue* queue : defined) derive(*queue, &changed);
  return changed;
}

void Queues::define(Queue& queue, QueueSpec spec) {
  const auto terms_of_sharing = [](const QueueSpec& each) {
    return std::tie(each.priority_factor, each.cordoned, each.parent, each.guarantees);
  };
  if (terms_of_sharing(queue.spec) != terms_of_sharing(spec)) changes_.begin_epoch_everywhere();
  queue.spec = std::move(spec);
  with_guarantees_.erase(queue.id);
  with_budgets_.erase(queue.id);
  if (!queue.spec.guarantees.empty()) with_guarantees_.emplace(queue.id, &queue);
  if (!queue.spec.budgets.empty()) with_budgets_.emplace(queue.id, &queue);
  ++revision_;
  changes_.room_grew_everywhere();
}

void Queues::detach(Queue& queue) {
  if (queue.parent == nullptr) return;
  on_move_(queue, -1);
  Queue& parent = queues_[std::exchange(queue.parent, nullptr)->id];
  parent.children.erase(queue.id);
  parent.deleted_children.erase(queue.id);
  derive(queue);
}

void Queues::attach(Queue& queue, Queue& parent) {
  BERTH_CHECK(!parent.is_within(queue));
  queue.parent = &parent;
  (queue.exists ? parent.children : parent.deleted_children).emplace(queue.id, &queue);
  derive(queue);
  on_move_(queue, 1);
}

void Queues::derive(Queue& queue, std::vector<const Queue*>* visited) {
  const QueueSpec& spec = queue.spec;
  queue.lineage = {&queue};
  queue.inherited = {};
  if (const Queue* parent = queue.parent) {
    queue.lineage.insert(queue.lineage.end(), parent->lineage.begin(), parent->lineage.end());
    queue.inherited = parent->inherited;
  }
  queue.depth = static_cast<std::uint32_t>(queue.lineage.size() - 1);
  Queue::Inherited& has = queue.inherited;
  if (spec.cordoned) has.cordon = &queue;
  has.has_caps_across_pools |= !spec.amount_caps.empty() || !spec.user_caps.empty();
  has.has_caps |=
      has.has_caps_across_pools || !spec.fraction_caps.empty() || !spec.caps_by_class.empty();
  has.has_guarantees |= !spec.guarantees.empty();
  has.has_budgets |= !spec.budgets.empty();
  has.shares_by_user |= spec.share_by_user;
  if (visited != nullptr) visited->push_back(&queue);
  for (const auto& [id, child] : queue.children) derive(queues_[id], visited);
  for (const auto& [id, child] : queue.deleted_children) derive(queues_[id]);
}

Status Queues::remove(std::string_view name) {
  if (find(name) == nullptr) return {};
  Queue& queue = entry(name);
  if (const std::uint64_t jobs = live_jobs(queue); jobs > 0) {
    return fail(ErrorCode::failed_precondition,
                "queue {0} has {1} unfinished job{2}; wait, or cancel with: berth cancel --queue "
                "{0} --all",
                name, jobs, jobs == 1 ? "" : "s");
  }
  const std::string parent = queue.spec.parent;
  detach(queue);
  define(queue, {.name = queue.spec.name});
  derive(queue);
  queue.exists = false;
  if (!parent.empty()) recall_deleted(name, parent);
  return {};
}

void Queues::recall_deleted(std::string_view name, std::string_view parent) {
  Queue& queue = entry(name);
  if (!queue.exists && queue.parent == nullptr) attach(queue, entry(parent));
}

const Queue* Queues::find(std::string_view name) const {
  const jobdb::JobDb::Roster* roster = jobs_.find_roster(name);
  return roster != nullptr && queues_[roster->id].exists ? &queues_[roster->id] : nullptr;
}

Queue& Queues::entry(std::string_view name) {
  const std::uint32_t id = jobs_.roster(name).id;
  if (id == queues_.size()) {
    derive(queues_.emplace_back(Queue{.id = id, .spec = {.name = std::string(name)}}));
  }
  return queues_[id];
}

}  // namespace berth::scheduler
