#include "store/batch/batch.h"

namespace berth::store {

std::size_t Submission::size() const {
  std::size_t rows = 0;
  for (const SubmittedJob& each : jobs) rows += each.array.indices ? each.first_tasks : 1;
  return rows;
}

void Submission::set_conditions() {
  std::vector<JobId> ids;
  for (SubmittedJob& each : jobs) {
    if (!each.asked_conditions || each.duplicate) continue;
    if (ids.empty()) {
      for (const SubmittedJob& other : jobs) ids.push_back(other.job.id);
    }
    each.job.conditions = fill_placeholders(*each.asked_conditions, ids);
  }
}

std::size_t Batch::new_jobs() const {
  std::size_t rows = 0;
  for (const Submission& submission : submissions) rows += submission.size();
  for (const TaskRange& tasks : later_tasks) rows += tasks.count;
  return rows;
}

void Batch::for_each_new_job(const std::function<void(const NewJob&)>& visit) const {
  const auto visit_tasks = [&](const TaskRange& tasks) {
    for (std::uint32_t place = 0; place < tasks.count; ++place) visit(tasks.task(place));
  };
  for (const Submission& submission : submissions) {
    for (const SubmittedJob& each : submission.jobs) {
      if (each.duplicate) continue;
      each.array.indices ? visit_tasks(submission.first_tasks_of(each)) : visit(each.job);
    }
  }
  for (const TaskRange& tasks : later_tasks) visit_tasks(tasks);
}

}  // namespace berth::store
