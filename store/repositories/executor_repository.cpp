#include "store/repositories/executor_repository.h"

#include <utility>

#include "store/schema/codec.h"

namespace berth::store {
namespace {

// Replaces `part` unless `bytes` is empty, which stands for a version that we hold.
template <typename Part>
Status replace_part(std::shared_ptr<const Part>& part, const std::string& bytes,
                    Result<Part> (*decode)(std::string_view)) {
  if (bytes.empty()) return {};
  BERTH_ASSIGN(Part decoded, decode(bytes));
  part = std::make_shared<const Part>(std::move(decoded));
  return {};
}

}  // namespace

Status write_executor_edits(Connection& connection, const ExecutorEdits& edits) {
  Rows<std::string> removed;
  Rows<std::string, Bytes> shapes;
  Rows<std::string, Time, Bytes> conditions;
  Rows<std::string, Time> heard;
  for (const auto& [name, edit] : edits) {
    if (edit.remove) {
      removed.add(name);
      continue;
    }
    if (!edit.shape.empty()) shapes.add(name, Bytes{edit.shape});
    if (edit.conditions.empty()) {
      heard.add(name, edit.heard_at);
    } else {
      conditions.add(name, edit.heard_at, Bytes{edit.conditions});
    }
  }
  BERTH_TRY(removed.run(connection, "DELETE FROM executors WHERE name IN ({rows})"));
  BERTH_TRY(shapes.run(connection, R"(
    INSERT INTO executors (name, shape) {rows} ON CONFLICT (name) DO UPDATE
      SET shape = excluded.shape, shape_version = excluded.shape_version
      WHERE executors.shape <> excluded.shape)"));
  BERTH_TRY(conditions.run(connection, R"(
    INSERT INTO executor_status (name, last_heard, conditions)
      SELECT u.* FROM ({rows}) u (name) JOIN executors USING (name)
    ON CONFLICT (name) DO UPDATE
      SET last_heard = excluded.last_heard, conditions = excluded.conditions,
          conditions_version = excluded.conditions_version)"));
  return heard.run(connection, R"(
    UPDATE executor_status s SET last_heard = u.at FROM ({rows}) u (name, at)
    WHERE s.name = u.name)");
}

void ExecutorRepository::expect(const ExecutorEdits& written) {
  for (const auto& [name, edit] : written) {
    if (edit.plain_shape) expected_by_bytes_[edit.shape] = edit.plain_shape;
  }
}

Result<std::vector<ExecutorRecord>> ExecutorRepository::refresh(Connection& connection) {
  const auto expected = std::exchange(expected_by_bytes_, {});
  std::vector<std::int64_t> held;
  for (const auto& [name, entry] : entries_) {
    held.insert(held.end(), {entry.shape_version, entry.conditions_version});
  }
  Statement statement;
  const std::string sql = fmt::format(R"(
    SELECT name, millis(last_heard), shape_version, conditions_version,
           CASE WHEN shape_version <> ALL ({0}) THEN shape END,
           CASE WHEN conditions_version <> ALL ({0}) THEN conditions END
    FROM executors JOIN executor_status USING (name))",
                                      statement.bind_all(held));

  std::map<std::string, Entry> fresh;
  Status decoded;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) {
    const std::string name = row.text();
    Entry& entry = fresh[name];
    if (const auto old = entries_.find(name); old != entries_.end()) entry = old->second;
    entry.record.last_heard = row.time();
    entry.shape_version = row.integer();
    entry.conditions_version = row.integer();
    const std::string shape = row.bytes();
    if (const auto known = expected.find(shape); known != expected.end()) {
      entry.record.shape = known->second;
    } else if (decoded) {
      decoded = replace_part(entry.record.shape, shape, decode_shape);
    }
    if (decoded) decoded = replace_part(entry.record.conditions, row.bytes(), decode_conditions);
  }));
  BERTH_TRY(decoded);

  entries_ = std::move(fresh);
  std::vector<ExecutorRecord> records;
  for (const auto& [name, entry] : entries_) records.push_back(entry.record);
  return records;
}

}  // namespace berth::store
