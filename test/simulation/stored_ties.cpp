#include "simulation/stored_ties.h"

namespace berth::simulation {

void StoredTies::add(const store::Submission& submission, const store::SubmittedJob& each) {
  if (each.job.conditions) {
    conditions_[each.job.id] = each.job.conditions;
    pending_.insert(each.job.id);
  }
  if (!each.array.indices) return;
  store::TaskRange all = submission.first_tasks_of(each);
  arrays_[each.job.id] = {{{each.job.id, each.array, each.job.conditions}, all}};
  add(all);
}

void StoredTies::add(const store::TaskRange& later_tasks) {
  auto& [array, rest] = arrays_.at(later_tasks.array).stored;
  timeline_.require(later_tasks.first.id == task_id(array.id, array.stored_tasks),
                    "the tasks of {} are stored out of order", to_text(array.id));
  totals["later tasks"] += array.stored_tasks > 0 ? later_tasks.count : 0;
  array.stored_tasks = later_tasks.end();
  rest.first.id = task_id(array.id, array.stored_tasks);
  rest.count = array.shape.indices->size() - array.stored_tasks;
}

void StoredTies::apply(store::Batch& batch) {
  for (const ArrayUpdate& update : batch.changes.arrays) {
    Array& array = arrays_.at(update.id);
    array.stored.array.shape.throttle = update.throttle;
    array.stored.array.has_failure = update.has_failure;
    array.has_ended = update.has_ended;
    if (!update.has_ended) continue;
    const Verdict success = judge(ConditionKind::success, {&update.id, 1});
    timeline_.require(judge(ConditionKind::end, {&update.id, 1}) == Verdict::met &&
                          update.has_failure == (success == Verdict::hopeless),
                      "array {} did not end as its tasks did", to_text(update.id));
  }
  for (const JobId child : batch.changes.settled_conditions) pending_.erase(child);
  for (const JobId parent : batch.changes.inquiries) {
    ++totals["inquiries"];
    timeline_.require(judge(ConditionKind::end, {&parent, 1}) == Verdict::met,
                      "the store was asked about {}, which is live", to_text(parent));
    const bool has_succeeded = judge(ConditionKind::success, {&parent, 1}) == Verdict::met;
    batch.parent_endings.push_back(
        {parent, has_succeeded ? Completion::success : Completion::failure});
  }
}

void StoredTies::check_start(JobId job) {
  timeline_.require(judge(job) == Verdict::met, "job {} started early", to_text(job));
  totals["children started"] += conditions_.count(job);
  const NewArray* array = array_of(job);
  if (array == nullptr || array->shape.throttle == 0) return;
  const auto running = std::ranges::count_if(jobs_of(array->id), [&](JobId task) {
    const JobState state = state_of_(task).value_or(JobState::queued);
    return state != JobState::queued && !is_final(state);
  });
  ++totals["throttled tasks started"];
  timeline_.require(running <= array->shape.throttle, "{} tasks of {} run, with a throttle of {}",
                    running, to_text(array->id), array->shape.throttle);
}

void StoredTies::check_cancel_for_parents(JobId job) {
  ++totals["children cancelled"];
  timeline_.require(judge(job) == Verdict::hopeless, "job {} was cancelled, but had a chance",
                    to_text(job));
}

std::vector<store::LiveArray> StoredTies::live_arrays() const {
  std::vector<store::LiveArray> live;
  for (const auto& [id, array] : arrays_) {
    if (array.has_ended) continue;
    live.emplace_back(array.stored).array.conditions = pending_conditions(id);
  }
  return live;
}

ConditionsPtr StoredTies::pending_conditions(JobId child) const {
  return pending_.contains(child) ? conditions_.at(child) : nullptr;
}

std::vector<JobId> StoredTies::jobs_of(JobId id) const {
  if (!has_array(id)) return {id};
  std::vector<JobId> tasks(arrays_.at(id).stored.array.shape.indices->size());
  for (std::uint32_t ordinal = 0; ordinal < tasks.size(); ++ordinal) {
    tasks[ordinal] = task_id(id, ordinal);
  }
  return tasks;
}

const NewArray* StoredTies::array_of(JobId job) const {
  const auto next = arrays_.lower_bound(job);
  if (next == arrays_.begin()) return nullptr;
  const NewArray& array = std::prev(next)->second.stored.array;
  return job < task_id(array.id, array.shape.indices->size()) ? &array : nullptr;
}

StoredTies::Verdict StoredTies::judge(JobId job) const {
  const NewArray* array = array_of(job);
  const auto conditions = conditions_.find(array == nullptr ? job : array->id);
  if (conditions == conditions_.end()) return Verdict::met;
  std::set<Verdict> verdicts;
  for (const Condition& condition : *conditions->second) {
    if (condition.kind != ConditionKind::same_index || array == nullptr) {
      verdicts.insert(judge(condition.kind, condition.parents));
      continue;
    }
    const std::uint32_t index = array->shape.indices->at(ordinal_in(array->id, job));
    if (const auto ordinal = condition.parent_indices->ordinal_of(index)) {
      const JobId twin = task_id(condition.parents.front(), *ordinal);
      verdicts.insert(judge(ConditionKind::success, {&twin, 1}));
    }
  }
  if (verdicts.contains(Verdict::hopeless)) return Verdict::hopeless;
  return verdicts.contains(Verdict::open) ? Verdict::open : Verdict::met;
}

StoredTies::Verdict StoredTies::judge(ConditionKind kind, std::span<const JobId> parents) const {
  bool has_live = false;
  bool has_failure = false;
  for (const JobId parent : parents) {
    for (const JobId job : jobs_of(parent)) {
      const JobState state = state_of_(job).value_or(JobState::queued);
      has_live |= !is_final(state);
      has_failure |= is_final(state) && state != JobState::succeeded;
    }
  }
  if (kind == ConditionKind::success && has_failure) return Verdict::hopeless;
  if (has_live) return Verdict::open;
  return kind == ConditionKind::failure && !has_failure ? Verdict::hopeless : Verdict::met;
}

}  // namespace berth::simulation
