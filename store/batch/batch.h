#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "model/changes.h"
#include "store/postgres/sql.h"
#include "store/repositories/catalog.h"
#include "store/repositories/executor_repository.h"
#include "store/repositories/specs.h"

namespace berth::store {

// Tasks of one array whose ids and specs follow those of the first.
struct TaskRange {
  JobId array;
  ArrayIndicesPtr indices;
  std::string owner;
  // The commit sets its spec id.
  NewJob first;
  std::uint32_t count = 0;

  [[nodiscard]] NewJob task(std::uint32_t place) const {
    NewJob task = first;
    task.id.low += place;
    task.spec = static_cast<SpecId>(static_cast<std::int64_t>(first.spec) + place);
    return task;
  }
  // The ordinal of the task after these.
  [[nodiscard]] std::uint32_t end() const { return ordinal_in(array, first.id) + count; }
};

// A job, or an array with what its tasks share.
struct SubmittedJob {
  // The commit sets the spec's id and the conditions. For a duplicate, it replaces the id with the
  // original's.
  NewJob job;
  std::string client_id;
  std::string external_uri;
  bool duplicate = false;
  std::string name;
  // As the column `labels` has them.
  std::string labels;
  // They may have placeholders.
  ConditionsPtr asked_conditions;
  // Without indices for a job.
  ArrayShape array;
  // How many of its tasks are stored with it.
  std::uint32_t first_tasks = 0;

  [[nodiscard]] std::string_view owner() const {
    return job.traits.owner ? std::string_view(*job.traits.owner) : std::string_view();
  }
};

// What is stored whole or not at all. The packs hold the jobs' specs, in order. The jobs of a pack
// have one job set and owner, and an array has a pack to itself.
struct Submission {
  std::vector<SubmittedJob> jobs;
  std::vector<PackedSpecs> packs;

  [[nodiscard]] TaskRange first_tasks_of(const SubmittedJob& array) const {
    return {array.job.id,
            array.array.indices,
            std::string(array.owner()),
            {task_id(array.job.id, 0), array.job.spec, array.job.job_set, array.job.traits},
            array.first_tasks};
  }
  // How many rows of `jobs` it adds, at most.
  [[nodiscard]] std::size_t size() const;
  // Once the jobs have their final ids.
  void set_conditions();
};

// An event that changes no state, ready for clients.
struct VerbatimEvent {
  JobSetPtr job_set;
  // An api.EventMessage.
  std::string message;
};

// Bytes that an executor sent about a run. They are dropped if the run is another executor's.
struct RunAttachment {
  RunId run;
  std::string executor;
  std::string bytes;
};

// One resource's use during one interval, in cores, bytes or devices.
struct UsageSample {
  RunId run;
  std::string executor;
  std::string resource;
  std::int64_t samples = 0;
  double mean = 0;
  double peak = 0;
  Time at;
  // The run was live when this came. Not stored.
  bool is_current = false;
};

// All that one transaction stores. Its text is clean, so that no item can make Postgres refuse it.
struct Batch {
  std::vector<Submission> submissions;
  // Of arrays that earlier batches stored.
  std::vector<TaskRange> later_tasks;
  Changes changes;
  Catalog catalog_edits;
  ExecutorEdits executor_edits;
  std::vector<VerbatimEvent> verbatim_events;
  // A compressed berth.v1.LogText each.
  std::vector<RunAttachment> log_tails;
  std::size_t bytes_in_long_tails = 0;
  // A berth.storage.IngressAddresses each.
  std::vector<RunAttachment> ingresses;
  std::vector<UsageSample> usage;

  // How much longer than the lease Postgres may take over one statement.
  Duration grace{0};
  // Work for the committing thread while Postgres is busy. It is called once at most.
  std::function<void()> meanwhile;

  // Set by the commit.
  // How long its last step took: two round trips and a flush, which a smaller batch would not save.
  Duration closing_time{0};
  std::vector<Digest> job_sets_with_events;
  // One for each of the changes' inquiries.
  std::vector<ParentEnding> parent_endings;

  // Once it is committed: each job and task that it added.
  void for_each_new_job(const std::function<void(const NewJob&)>& visit) const;
  // How many rows of `jobs` it adds, at most.
  [[nodiscard]] std::size_t new_jobs() const;

  // About how many jobs it stores or changes.
  [[nodiscard]] std::size_t size() const {
    return std::max({changes.jobs.size(), changes.runs.size(), usage.size()}) + new_jobs();
  }

  [[nodiscard]] bool empty() const {
    return submissions.empty() && later_tasks.empty() && changes.empty() && catalog_edits.empty() &&
           executor_edits.empty() && verbatim_events.empty() && log_tails.empty() &&
           ingresses.empty() && usage.empty();
  }
};

}  // namespace berth::store
