#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "model/job.h"
#include "store/postgres/sql.h"

// What a name, an id or the end of an id stands for.

namespace berth::store {

// A stored job, task or array.
struct Subject {
  JobId id;
  JobSet job_set;
  std::string owner;
  std::string name;
  bool is_live = true;
  // It has ended without succeeding. An array has one such task, and may still be live.
  bool has_failure = false;
  // These four are for a job. It is abandoned if Berth cancelled it because of a parent.
  bool was_abandoned = false;
  SpecId spec{};
  Time changed_at;
  GangSpec gang;
  // For a task.
  JobId array;
  // For an array.
  ArrayShape shape;
  // The job or array whose place it took.
  JobId rerun_of;

  [[nodiscard]] bool is_array() const { return shape.indices != nullptr; }
};

using Subjects = absl::flat_hash_map<JobId, Subject>;

// Leaves out the ids that name nothing.
[[nodiscard]] Result<Subjects> find_subjects(Connection& connection, std::span<const JobId> ids);

struct Asker {
  // Names are those of this owner's jobs.
  std::string user;
  // If set, the end of an id matches only in these queues.
  std::optional<std::vector<std::string>> queues;
};

struct Resolution {
  Subject subject;
  bool is_by_name = false;
};

// One for each reference: an id, a name, the end of an id, or one of those of an array with _INDEX.
// An error says why it stands for nothing, or for several.
[[nodiscard]] Result<std::vector<Result<Resolution>>> resolve_references(
    Connection& connection, std::span<const std::string> references, const Asker& asker);

// The jobs and arrays, in any queue, whose ids are this text or end with it, and the arrays that
// have it as their client id.
[[nodiscard]] Result<std::vector<JobId>> find_ids_for(Connection& connection,
                                                      const std::string& text);

// The members of the job's gang by rank, or the job alone.
[[nodiscard]] Result<std::vector<Subject>> find_gang(Connection& connection, const Subject& job);

struct FailedTask {
  std::uint32_t index = 0;
  bool was_abandoned = false;
};

// Those that have ended without succeeding, by index.
[[nodiscard]] Result<std::vector<FailedTask>> find_failed_tasks(Connection& connection,
                                                                const Subject& array);

[[nodiscard]] Result<std::vector<std::string>> find_queues_with_job_set(Connection& connection,
                                                                        const std::string& name);

}  // namespace berth::store
