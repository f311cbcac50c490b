#include "server/core/task_backlog.h"

#include <algorithm>

namespace berth::server {
namespace {

// Those of sorted ids that name one of the tasks.
std::span<const JobId> ids_among(std::span<const JobId> ids, const store::TaskRange& tasks) {
  return {std::ranges::lower_bound(ids, tasks.first.id),
          std::ranges::lower_bound(ids, task_id(tasks.array, tasks.end()))};
}

bool covers_whole_array(const JobSelector& jobs, JobId array) {
  return jobs.ids.empty() || std::ranges::binary_search(jobs.ids, array);
}

bool may_cover(const JobSelector& jobs, const store::TaskRange& tasks) {
  const JobSet& job_set = *tasks.first.job_set;
  return !jobs.place &&
         (jobs.queues.empty() || std::ranges::count(jobs.queues, job_set.queue) > 0) &&
         (!jobs.job_set || *jobs.job_set == job_set.name) &&
         (jobs.states.empty() || std::ranges::count(jobs.states, JobState::queued) > 0) &&
         (covers_whole_array(jobs, tasks.array) || !ids_among(jobs.ids, tasks).empty());
}

}  // namespace

void TaskBacklog::add(store::TaskRange tasks) {
  if (tasks.count > 0) arrays_.push_back({std::move(tasks)});
}

std::weak_ptr<const void> TaskBacklog::keep(const JobSelector& jobs, const Order& order) {
  if (arrays_.empty()) return {};
  const auto standing = std::make_shared<StandingOrder>(StandingOrder{jobs, order});
  std::ranges::sort(standing->jobs.ids);
  for (Array& array : arrays_) {
    if (may_cover(standing->jobs, array.rest)) array.orders.push_back(standing);
  }
  return standing;
}

std::vector<store::TaskRange> TaskBacklog::take(std::size_t most_tasks) {
  std::vector<store::TaskRange> taken;
  for (auto array = arrays_.begin(); array != arrays_.end() && most_tasks > 0; ++array) {
    store::TaskRange& tasks = taken.emplace_back(array->rest);
    tasks.count = std::min<std::size_t>(tasks.count, most_tasks);
    most_tasks -= tasks.count;
  }
  return taken;
}

void TaskBacklog::admitted(const store::TaskRange& tasks, Engine& engine, Time now) {
  // They come back in the order taken, and new arrays join at the end.
  Array& array = arrays_.front();
  BERTH_CHECK(array.rest.first.id == tasks.first.id);
  for (const auto& standing : array.orders) {
    JobSelector jobs = standing->jobs;
    jobs.ids.clear();
    if (covers_whole_array(standing->jobs, tasks.array)) {
      for (std::uint32_t ordinal = tasks.end() - tasks.count; ordinal < tasks.end(); ++ordinal) {
        jobs.ids.push_back(task_id(tasks.array, ordinal));
      }
    } else {
      std::ranges::copy(ids_among(standing->jobs.ids, tasks), std::back_inserter(jobs.ids));
    }
    if (!jobs.ids.empty()) standing->order(engine, jobs, now);
  }
  array.rest.first.id = task_id(tasks.array, tasks.end());
  array.rest.count -= tasks.count;
  if (array.rest.count == 0) return arrays_.pop_front();
  arrays_.splice(arrays_.end(), arrays_, arrays_.begin());
}

std::uint64_t TaskBacklog::count(std::string_view queue) const {
  std::uint64_t tasks = 0;
  for (const Array& array : arrays_) {
    if (array.rest.first.job_set->queue == queue) tasks += array.rest.count;
  }
  return tasks;
}

}  // namespace berth::server
