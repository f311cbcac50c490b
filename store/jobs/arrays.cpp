#include "store/jobs/arrays.h"

#include <map>

#include "model/past_run.h"
#include "store/postgres/bulk.h"
#include "store/schema/codec.h"

namespace berth::store {
namespace {

std::string encode_template(const JobTraits& traits) {
  storage::TaskTemplate stored;
  BERTH_CHECK(stored.mutable_key()->ParseFromString(encode(*traits.key)));
  stored.set_priority(traits.priority);
  stored.set_deadline_seconds(traits.deadline_seconds);
  stored.set_fail_fast(traits.fail_fast);
  stored.set_requeue_if_preempted(traits.requeue_if_preempted);
  stored.set_held(traits.extras.held);
  stored.set_retries(traits.extras.retries_left);
  stored.set_limit_requeues(traits.extras.limit_requeues_left);
  return stored.SerializeAsString();
}

Result<JobTraits> decode_template(std::string_view bytes) {
  storage::TaskTemplate stored;
  BERTH_TRY(parse(bytes, stored));
  BERTH_ASSIGN(SchedulingKey key, decode_key(stored.key().SerializeAsString()));
  return JobTraits{
      .key = std::make_shared<const SchedulingKey>(std::move(key)),
      .priority = stored.priority(),
      .deadline_seconds = stored.deadline_seconds(),
      .fail_fast = stored.fail_fast(),
      .requeue_if_preempted = stored.requeue_if_preempted(),
      .extras = {.retries_left = static_cast<std::uint16_t>(stored.retries()),
                 .limit_requeues_left = static_cast<std::uint16_t>(stored.limit_requeues()),
                 .held = stored.held()}};
}

Result<LiveArray> take_live_array(BinaryRow& row) {
  NewArray array{.id = row.id<JobId>(),
                 .shape = {.throttle = static_cast<std::uint32_t>(row.integer())},
                 .stored_tasks = static_cast<std::uint32_t>(row.integer()),
                 .has_failure = row.flag()};
  BERTH_ASSIGN(ArrayIndices indices, ArrayIndices::parse(row.view()));
  array.shape.indices = std::make_shared<const ArrayIndices>(std::move(indices));
  TaskRange rest{
      .array = array.id,
      .indices = array.shape.indices,
      .owner = row.text(),
      .first = {.id = task_id(array.id, array.stored_tasks),
                .job_set = std::make_shared<const JobSet>(JobSet{row.text(), row.text()})},
      .count = array.shape.indices->size() - array.stored_tasks};
  BERTH_ASSIGN(rest.first.traits, decode_template(row.view()));
  rest.first.traits.owner = std::make_shared<const std::string>(rest.owner);
  rest.first.traits.name_stem = name_stem(row.view());
  return LiveArray{std::move(array), std::move(rest)};
}

}  // namespace

void ArrayWrites::add(const SubmittedJob& array, const PackedSpecs& spec) {
  const NewJob& job = array.job;
  const ArrayIndices& indices = *array.array.indices;
  added_.add(job.id, task_id(job.id, indices.size() - 1), digest_of(*job.job_set),
             array.array.throttle, static_cast<std::int32_t>(indices.size()),
             static_cast<std::int32_t>(array.first_tasks), job.job_set->queue, {array.owner()},
             {array.name}, {array.labels}, indices.text(), {encode_template(job.traits)},
             {spec.bytes});
}

Status ArrayWrites::write(Connection& connection) && {
  BERTH_TRY(added_.run(connection, R"(
    INSERT INTO arrays (id, last_task, job_set, throttle, tasks, stored_tasks, queue, owner, name,
                        labels, indices, template, spec) {rows})"));
  return stored_.run(connection, R"(
    UPDATE arrays a SET stored_tasks = u.tasks FROM ({rows}) u (id, tasks) WHERE a.id = u.id)");
}

Status write_array_updates(Connection& connection, std::span<const ArrayUpdate> updates) {
  std::map<JobId, const ArrayUpdate*> latest;
  for (const ArrayUpdate& update : updates) latest[update.id] = &update;
  Rows<JobId, std::int64_t, bool, bool> rows;
  for (const auto& [id, update] : latest) {
    rows.add(id, update->throttle, update->has_failure, update->has_ended);
  }
  return rows.run(connection, R"(
    UPDATE arrays a
    SET throttle = u.throttle, has_failure = u.has_failure,
        ended_at = CASE WHEN u.has_ended THEN now() END
    FROM ({rows}) u (id, throttle, has_failure, has_ended) WHERE a.id = u.id)");
}

Result<std::vector<LiveArray>> read_live_arrays(Connection& connection,
                                                const ConditionsByChild& pending) {
  std::vector<LiveArray> arrays;
  Status decoded;
  BERTH_TRY(read_binary(connection, {}, R"(
    SELECT id, throttle, stored_tasks, has_failure, indices, owner, queue,
           (SELECT name FROM job_sets WHERE id = job_set), template, name
    FROM arrays WHERE ended_at IS NULL ORDER BY id)",
                        [&](BinaryRow& row) {
                          Result<LiveArray> live = take_live_array(row);
                          if (!live) {
                            decoded = fail(live.error());
                            return;
                          }
                          if (const auto own = pending.find(live->array.id); own != pending.end()) {
                            live->array.conditions = own->second;
                          }
                          arrays.push_back(std::move(*live));
                        }));
  BERTH_TRY(decoded);
  return arrays;
}

}  // namespace berth::store
