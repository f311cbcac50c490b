#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/node.h"
#include "store/postgres/connection.h"

namespace berth::store {

// What has changed about one executor. A new executor needs both parts.
struct ExecutorEdit {
  // From `encode`. Empty leaves the stored part as it is.
  std::string shape;
  std::string conditions;
  Time heard_at;
  bool remove = false;
  // What `shape` was made from, if that is at hand. It spares the writer the decoding.
  std::shared_ptr<const ExecutorShape> plain_shape;

  [[nodiscard]] bool changes_nodes() const { return !shape.empty() || !conditions.empty(); }
};

using ExecutorEdits = std::map<std::string, ExecutorEdit, std::less<>>;

[[nodiscard]] Status write_executor_edits(Connection& connection, const ExecutorEdits& edits);

// A copy of the executor repository that is brought up to date by reading only what changed.
class ExecutorRepository {
 public:
  // Sorted by name. After a failure the copy is as it was.
  [[nodiscard]] Result<std::vector<ExecutorRecord>> refresh(Connection& connection);
  // Keeps their plain shapes for the next refresh, which takes them if it reads the same bytes.
  void expect(const ExecutorEdits& written);

 private:
  struct Entry {
    ExecutorRecord record;
    std::int64_t shape_version = 0;
    std::int64_t conditions_version = 0;
  };

  std::map<std::string, Entry> entries_;
  std::map<std::string, std::shared_ptr<const ExecutorShape>> expected_by_bytes_;
};

}  // namespace berth::store
