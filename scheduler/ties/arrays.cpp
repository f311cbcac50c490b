#include "scheduler/ties/arrays.h"

namespace berth::scheduler {

Array& Arrays::add(const NewArray& array) {
  const Ref ref = by_id_[array.id] = arrays_.allocate();
  return arrays_[ref] = {.id = array.id,
                         .self = ref,
                         .shape = array.shape,
                         .conditions = array.conditions,
                         .tasks = std::vector<Ref>(array.stored_tasks),
                         .has_failure = array.has_failure};
}

Array* Arrays::find(JobId id) {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : &arrays_[found->second];
}

absl::flat_hash_map<Ref, Ref> Arrays::match(const Arrays& other) const {
  absl::flat_hash_map<Ref, Ref> refs;
  for (const auto& [id, ref] : other.by_id_) {
    if (const auto own = by_id_.find(id); own != by_id_.end()) refs[ref] = own->second;
  }
  return refs;
}

Array* Arrays::find_by_task(JobId task) {
  const auto next = by_id_.lower_bound(task);
  if (next == by_id_.begin()) return nullptr;
  Array& array = arrays_[std::prev(next)->second];
  return task < task_id(array.id, array.shape.indices->size()) ? &array : nullptr;
}

const Job* Arrays::find_foremost_task(const Array& array) const {
  const Job* first = nullptr;
  for (const Ref ref : array.tasks) {
    if (ref == no_ref) continue;
    if (jobs_[ref].state == JobState::queued) return &jobs_[ref];
    if (first == nullptr) first = &jobs_[ref];
  }
  return first;
}

void Arrays::adopt(Array& array, Job& task) {
  const std::uint32_t ordinal = ordinal_in(array.id, task.id);
  if (ordinal >= array.tasks.size()) array.tasks.resize(ordinal + 1);
  array.tasks[ordinal] = task.self;
  ++array.live_tasks;
  task.array = array.self;
  task.has_slot = task.state != JobState::queued;
  array.slots_taken += task.has_slot ? 1 : 0;
  if (array.doom) mark_due(array);
}

bool Arrays::end_task(Array& array, JobId id, Job* task, bool has_succeeded) {
  const std::uint32_t ordinal = ordinal_in(array.id, id);
  if (ordinal >= array.tasks.size()) array.tasks.resize(ordinal + 1);
  if (task != nullptr) {
    give_up_slot(*task);
    array.tasks[ordinal] = no_ref;
    --array.live_tasks;
  }
  const bool is_first_failure = !has_succeeded && !std::exchange(array.has_failure, true);
  const bool has_ended = array.live_tasks == 0 && array.tasks.size() == array.shape.indices->size();
  if (is_first_failure || has_ended) record(array, has_ended);
  if (!has_ended) return false;
  by_id_.erase(array.id);
  arrays_.free(array.self);
  return true;
}

bool Arrays::take_slot(Job& task) {
  Array& array = of(task);
  // The throttle may have been lowered while it ran.
  if (array.shape.throttle != 0 && array.slots_taken > array.shape.throttle) give_up_slot(task);
  if (task.has_slot && !array.awaits_parents) return true;
  give_up_slot(task);
  if (!array.awaits_parents && array.has_free_slot() && array.waiting.empty()) {
    ++array.slots_taken;
    return task.has_slot = true;
  }
  array.waiting.insert(rank_of(array, task));
  mark_due(array);
  return false;
}

void Arrays::give_up_slot(Job& task) {
  if (!task.has_slot) return;
  task.has_slot = false;
  --of(task).slots_taken;
  if (!of(task).waiting.empty()) mark_due(of(task));
}

void Arrays::set_throttle(Array& array, std::uint32_t throttle) {
  array.shape.throttle = throttle;
  record(array, false);
  mark_due(array);
}

void Arrays::mark_due(Array& array) {
  if (!std::exchange(array.is_due, true)) due_.push_back(array.id);
}

Array* Arrays::take_due() {
  for (; !due_.empty(); due_.pop_front()) {
    if (Array* array = find(due_.front())) {
      due_.pop_front();
      array->is_due = false;
      return array;
    }
  }
  return nullptr;
}

void Arrays::hand_out_slots(Array& array, std::size_t& allowance) {
  while (!array.awaits_parents && array.has_free_slot() && !array.waiting.empty()) {
    if (allowance == 0) return mark_due(array);
    --allowance;
    const Array::Rank rank = *array.waiting.begin();
    array.waiting.erase(array.waiting.begin());
    const Ref ref = array.tasks[std::get<2>(rank)];
    if (ref == no_ref) continue;
    Job& task = jobs_[ref];
    if (task.has_slot || jobs_.is_hindered(task) || rank != rank_of(array, task)) continue;
    task.has_slot = true;
    ++array.slots_taken;
    arrivals_.add(task);
  }
}

Array::Rank Arrays::rank_of(const Array& array, const Job& task) const {
  return {~jobs_.extras(task).promotion, task.priority, ordinal_in(array.id, task.id)};
}

void Arrays::record(const Array& array, bool has_ended) {
  journal_.update(ArrayUpdate{array.id, array.shape.throttle, array.has_failure, has_ended});
}

}  // namespace berth::scheduler
