// An array's tasks and a pipeline, each seen as a whole.

#include "berth/v1/ties.pb.h"
#include "server/api/jobs/job_summaries.h"
#include "server/api/services.h"
#include "server/messages/conversions.h"
#include "store/history/array_tasks.h"
#include "store/history/pipeline.h"

namespace berth::server {
namespace {

Result<store::Subject> find_job_or_array(store::Connection& database, std::string_view text) {
  BERTH_ASSIGN(const JobId id, to_job_id(text));
  BERTH_ASSIGN(store::Subjects found, store::find_subjects(database, {&id, 1}));
  if (!found.empty()) return std::move(found.begin()->second);
  return fail(ErrorCode::not_found, "there is no job or array {}; berth jobs lists them",
              to_text(id));
}

void add_grid_cell(const store::Subject& array, store::TaskCell cell, v1::ArrayGrid& grid) {
  v1::ArrayGrid::Cell& wire = *grid.add_cells();
  wire.set_first_index(array.shape.indices->at(cell.first_ordinal));
  wire.set_last_index(array.shape.indices->at(cell.first_ordinal + cell.tasks - 1));
  std::uint64_t to_come = cell.tasks;
  for (const auto& [state, tasks] : cell.by_state) to_come -= tasks;
  if (cell.tasks == 1 && to_come == 0)
    wire.set_job_id(to_text(task_id(array.id, cell.first_ordinal)));
  if (to_come > 0 && array.is_live) cell.by_state[JobState::queued] += to_come;
  set_state_counts(*wire.mutable_by_state(), cell.by_state);
  auto& totals = *grid.mutable_task()->mutable_array()->mutable_by_state();
  for (const auto& [state, tasks] : wire.by_state()) totals[state] += tasks;
}

Result<v1::ArrayGrid> read_array_grid(store::Connection& database,
                                      const v1::ArrayRequest& request) {
  constexpr std::uint32_t most_cells = 1000;
  BERTH_ASSIGN(const store::Subject array, find_job_or_array(database, request.job_id()));
  if (!array.is_array()) return invalid("{} is a job; give an array's id", to_text(array.id));
  const std::uint32_t size = array.shape.indices->size();
  if (request.skip() >= size) {
    return invalid("skip: the array has {} tasks; leave out fewer", size);
  }
  const std::uint32_t tasks =
      std::min(request.tasks() == 0 ? size : request.tasks(), size - request.skip());
  std::uint32_t per_cell = 1;
  while (tasks > most_cells * per_cell) per_cell *= 10;

  v1::ArrayGrid grid;
  BERTH_ASSIGN(const store::JobRecord task, find_job_or_task(database, request.job_id()));
  *grid.mutable_task() = summarize(task);
  *grid.mutable_task()->mutable_array() = summarize(array.shape);
  grid.set_tasks_per_cell(per_cell);
  BERTH_ASSIGN(const auto cells, store::count_in_cells(database, array, request.skip(),
                                                       request.skip() + tasks, per_cell));
  for (const store::TaskCell& cell : cells) add_grid_cell(array, cell, grid);
  return grid;
}

Result<v1::ArrayGrid> get_array(Services& services, const Caller& /*caller*/,
                                const v1::ArrayRequest& request) {
  return services.history.read(
      [&](store::Connection& database) { return read_array_grid(database, request); });
}

v1::Pipeline describe_pipeline(const store::Pipeline& pipeline) {
  // In the order of PipelineBox::Kind.
  constexpr std::array kinds{"job", "array", "gang", "hidden", "gone"};
  v1::Pipeline wire;
  for (const store::PipelineBox& box : pipeline.boxes) {
    v1::Pipeline::Box& each = *wire.add_boxes();
    each.set_id(to_text(box.subject.id));
    each.set_kind(kinds.at(static_cast<std::size_t>(box.kind)));
    each.set_name(box.subject.name.empty() ? box.subject.gang.id : box.subject.name);
    each.set_queue(box.subject.job_set.queue);
    set_state_counts(*each.mutable_by_state(), box.by_state);
  }
  for (const store::PipelineLink& link : pipeline.links) {
    v1::Pipeline::Link& each = *wire.add_links();
    each.set_parent(link.parent);
    each.set_child(link.child);
    each.set_kind(std::string(to_text(link.kind)));
  }
  wire.set_is_cut_short(pipeline.is_cut_short);
  return wire;
}

Result<v1::Pipeline> get_pipeline(Services& services, const Caller& caller,
                                  const v1::JobRequest& request) {
  return services.history.read([&](store::Connection& database) -> Result<v1::Pipeline> {
    BERTH_ASSIGN(const store::Subject start, find_job_or_array(database, request.job_id()));
    return store::find_pipeline(database, start, caller.watchable_queues).map(describe_pipeline);
  });
}

}  // namespace

void add_tie_methods(Router& router) {
  router.add("berth.v1.Ties.GetArray", get_array);
  router.add("berth.v1.Ties.GetPipeline", get_pipeline);
}

}  // namespace berth::server
