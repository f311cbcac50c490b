#include "scheduler/state/queues.h"

namespace berth::scheduler {

void Queues::put(QueueSpec spec) {
  Queue& queue = entry(spec.name);
  if (queue.spec.priority_factor != spec.priority_factor || queue.spec.cordoned != spec.cordoned) {
    changes_.begin_epoch_everywhere();
  }
  queue.spec = std::move(spec);
  queue.exists = true;
  changes_.room_grew_everywhere();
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
  queue.exists = false;
  return {};
}

const Queue* Queues::find(std::string_view name) const {
  const jobdb::JobDb::Roster* roster = jobs_.find_roster(name);
  return roster != nullptr && queues_[roster->id].exists ? &queues_[roster->id] : nullptr;
}

Queue& Queues::entry(std::string_view name) {
  const std::uint32_t id = jobs_.roster(name).id;
  if (id == queues_.size()) queues_.push_back({.id = id, .spec = {.name = std::string(name)}});
  return queues_[id];
}

}  // namespace berth::scheduler
