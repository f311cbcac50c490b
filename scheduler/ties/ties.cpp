#include "scheduler/ties/ties.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

constexpr std::size_t links_per_round = 20'000;
constexpr std::size_t slots_per_round = 20'000;
// Of one array at a time, so that a large one holds up no other.
constexpr std::size_t slots_per_turn = 1000;

Completion ending_of(bool has_succeeded) {
  return has_succeeded ? Completion::success : Completion::failure;
}

// What `same_index` asks of one task. Null if nothing.
ConditionsPtr conditions_of_task(const Array& array, JobId task) {
  if (!array.conditions) return nullptr;
  const std::uint32_t index = array.shape.indices->at(ordinal_in(array.id, task));
  Conditions own;
  // They come first, since an array may have very many other parents.
  for (const Condition& condition : *array.conditions) {
    if (condition.kind != ConditionKind::same_index) break;
    const auto ordinal = condition.parent_indices->ordinal_of(index);
    if (condition.was_met || !ordinal) continue;
    own.push_back({.parents = {task_id(condition.parents.front(), *ordinal)}});
  }
  return own.empty() ? nullptr : std::make_shared<const Conditions>(std::move(own));
}

}  // namespace

void Ties::add(const NewArray& array) {
  if (arrays_.find(array.id) != nullptr) return;
  Array& added = arrays_.add(array);
  added.awaits_parents = array.conditions && dependencies_.add(array.id, array.conditions);
  if (added.awaits_parents) dependencies_.follow(array.id);
}

void Ties::add(Job& job, const ConditionsPtr& conditions) {
  Array* array = arrays_.find_by_task(job.id);
  if (array != nullptr) arrays_.adopt(*array, job);
  if (job.state != JobState::queued) return;
  const ConditionsPtr own = array == nullptr ? conditions : conditions_of_task(*array, job.id);
  if (!own || !dependencies_.add(job.id, own)) return;
  jobs_.set_awaits_parents(job, true);
  job.gang == no_ref ? dependencies_.follow(job.id) : unfollowed_[job.gang].push_back(job.id);
}

void Ties::reject(const NewJob& job) {
  if (job.conditions) journal_.settle_conditions(job.id);
  dependencies_.parent_ended({job.id, Completion::failure});
  if (Array* array = arrays_.find_by_task(job.id)) end_task(*array, job.id, nullptr, false);
}

void Ties::end(Job& job) {
  const bool has_succeeded = job.state == JobState::succeeded;
  if (job.awaits_parents && dependencies_.remove(job.id) && job.array == no_ref) {
    journal_.settle_conditions(job.id);
  }
  dependencies_.parent_ended({job.id, ending_of(has_succeeded)});
  if (job.array != no_ref) end_task(arrays_.of(job), job.id, &job, has_succeeded);
}

void Ties::end_task(Array& array, JobId id, Job* task, bool has_succeeded) {
  const ParentEnding whole{array.id, ending_of(has_succeeded && !array.has_failure)};
  const bool has_conditions = array.conditions != nullptr;
  if (!has_succeeded && !array.has_failure) dependencies_.array_failed(array.id);
  if (!arrays_.end_task(array, id, task, has_succeeded)) return;
  dependencies_.remove(whole.id);
  if (has_conditions) journal_.settle_conditions(whole.id);
  dependencies_.parent_ended(whole);
}

void Ties::learn(std::span<const ParentEnding> parents) {
  for (const ParentEnding parent : parents) dependencies_.parent_ended(parent);
}

bool Ties::lets_into_line(Job& leader) {
  if (const auto members = unfollowed_.extract(leader.gang)) {
    for (const JobId member : members.mapped()) dependencies_.follow(member);
  }
  return !jobs_.is_hindered(leader) && (leader.array == no_ref || arrays_.take_slot(leader));
}

void Ties::act(std::size_t most_cancels, const Cancel& cancel) {
  // Half are kept for arrays, so that neither kind of work can starve the other.
  std::size_t cancels_left = most_cancels / 2 + 1;
  for (std::size_t links = links_per_round; cancels_left > 0;) {
    const auto verdict = dependencies_.next_verdict(links);
    if (!verdict) break;
    act_on(*verdict, cancels_left, cancel);
  }
  dependencies_.inquire();

  cancels_left += most_cancels / 2 + 1;
  for (std::size_t slots = slots_per_round; slots > 0 && cancels_left > 0;) {
    Array* array = arrays_.take_due();
    if (array == nullptr) break;
    std::size_t turn = slots_per_turn;
    if (array->doom) {
      cancel_tasks(array->id, cancels_left, cancel);
    } else {
      arrays_.hand_out_slots(*array, turn);
    }
    slots -= std::min(slots, 1 + slots_per_turn - turn);
  }
}

void Ties::act_on(const Dependencies::Verdict& verdict, std::size_t& cancels_left,
                  const Cancel& cancel) {
  const auto request = verdict.obstacle.empty()
                           ? nullptr
                           : std::make_shared<const Request>(Request{.reason = verdict.obstacle});
  // An array's conditions stay pending until it ends, since its tasks may have yet to be stored.
  if (Array* array = arrays_.find(verdict.child)) {
    array->doom = request;
    array->awaits_parents = request != nullptr;
    return arrays_.mark_due(*array);
  }
  Job& job = *jobs_.find(verdict.child);
  if (job.array == no_ref) journal_.settle_conditions(job.id);
  if (request) {
    cancels_left -= std::min(cancels_left, jobs_.unit(job).size());
    return cancel(job, request);
  }
  jobs_.set_awaits_parents(job, false);
  arrivals_.add(job);
}

void Ties::cancel_tasks(JobId id, std::size_t& cancels_left, const Cancel& cancel) {
  // The last cancel ends the array.
  for (Array* array = arrays_.find(id); array != nullptr && array->cancelled < array->tasks.size();
       array = arrays_.find(id)) {
    if (cancels_left == 0) return arrays_.mark_due(*array);
    const Ref task = array->tasks[array->cancelled++];
    if (task == no_ref) continue;
    --cancels_left;
    cancel(jobs_[task], std::shared_ptr(array->doom));
  }
}

std::optional<Ties::Hindrance> Ties::find_hindrance(const Job& job) {
  const auto for_parents = [&](std::string_view who, JobId child) {
    return Hindrance{WaitReason::dependency,
                     fmt::format("{} waits for {}", who, dependencies_.word_wait(child)),
                     "It holds nothing meanwhile, and is cancelled if that can no longer happen."};
  };
  const auto of_member = [&](const Job& member) -> std::optional<Hindrance> {
    const std::string who = &member == &job ? "it" : "gang member " + to_text(member.id);
    if (member.held) {
      const std::string whole = job.array == no_ref
                                    ? ""
                                    : fmt::format(", and `berth release {}` its whole array",
                                                  to_text(arrays_.of(job).id));
      return Hindrance{
          WaitReason::held, who + " is held",
          fmt::format("`berth release {}` lets it into line{}.", to_text(job.id), whole)};
    }
    return member.awaits_parents ? std::optional(for_parents(who, member.id)) : std::nullopt;
  };
  if (jobs_.is_hindered(job)) {
    if (auto own = of_member(job)) return own;
    for (const Ref member : jobs_.unit(job)) {
      if (auto other = of_member(jobs_[member])) return other;
    }
  }
  if (job.array == no_ref || job.has_slot) return std::nullopt;
  const Array& array = arrays_.of(job);
  if (array.doom) {
    return Hindrance{WaitReason::dependency, "it is being cancelled", array.doom->reason};
  }
  if (array.awaits_parents) return for_parents("its array", array.id);
  if (array.has_free_slot()) return std::nullopt;
  return Hindrance{
      WaitReason::throttle,
      fmt::format(
          "its array may have {} at once, and {} in line or running", array.shape.throttle,
          array.slots_taken == 1 ? "1 task is" : fmt::format("{} tasks are", array.slots_taken)),
      fmt::format("`berth throttle {} N` changes that.", to_text(array.id))};
}

}  // namespace berth::scheduler
