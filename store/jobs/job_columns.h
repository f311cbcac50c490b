#pragma once

#include <span>
#include <string_view>

#include "store/batch/batch.h"
#include "store/postgres/bulk.h"

// The columns of `jobs`. The COPY of new jobs, the update of changed ones and the reading of live
// ones all follow from the table in job_columns.cpp.

namespace berth::store {

struct NewJobRow {
  // For a task, only the first has its array's client id, and none has its name or labels.
  const SubmittedJob& submitted;
  const NewJob& job;
  // Empty for a job that runs alone.
  const GangSpec& gang;
  std::string_view owner;
  Digest job_set;
  Digest key;
  // Empty unless it is a task.
  JobId array;
  std::optional<std::int64_t> array_index;
};

struct ChangedJobRow {
  const JobUpdate& update;
  // The rest are empty unless they changed.
  RunId latest_run;
  Digest key;
  std::optional<std::int32_t> pool_place;
  std::optional<std::int32_t> node_place;
};

// The reader goes on to give `job` its job set, key, gang and owner.
struct LiveJobRow {
  NewJob job;
  JobProgress progress;
  GangSpec gang;
  std::string owner;
  Digest key;
  RunId latest_run;
};

// Made from a function that gives a row's value, whose C++ type decides the SQL type.
template <typename Row>
struct CellWriter {
  constexpr CellWriter() = default;

  template <typename Value>
    requires std::is_invocable_v<Value, const Row&>
  constexpr CellWriter(Value /*value*/)
      : type(Sql<std::invoke_result_t<Value, const Row&>>::type),
        append([](std::string& out, const Row& row) { append_cell(out, Value()(row)); }) {}

  explicit operator bool() const { return append != nullptr; }

  SqlType type{};
  void (*append)(std::string& out, const Row& row) = nullptr;
};

// Each part but the name may be left out.
struct JobColumn {
  std::string_view name;
  // Without it, a new job has the column's default.
  CellWriter<NewJobRow> insert;
  CellWriter<ChangedJobRow> update;
  // SQL for what an update stores, over the old row `j` and the sent values `u`. Without it, that
  // is the value of `update`.
  std::string_view update_as;
  // For what a restart must bring back.
  void (*load)(BinaryRow& cell, LiveJobRow& row) = nullptr;
  // Most jobs have its default, so a statement for only such jobs leaves it out.
  bool is_rare = false;
};

[[nodiscard]] std::span<const JobColumn> job_columns();

}  // namespace berth::store
