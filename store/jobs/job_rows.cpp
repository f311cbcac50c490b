#include "store/jobs/job_rows.h"

#include <fmt/ranges.h>

namespace berth::store {
namespace {

bool is_left_out(const JobColumn& column, RareColumns rare) {
  return column.is_rare && rare == RareColumns::left_out;
}

// The columns that have one of the optional parts.
struct ColumnsWith {
  template <typename Part>
  ColumnsWith(Part JobColumn::* part, RareColumns rare) {
    for (const JobColumn& column : job_columns()) {
      if (!(column.*part) || is_left_out(column, rare)) continue;
      names += fmt::format("{}{}", all.empty() ? "" : ", ", column.name);
      all.push_back(column);
    }
  }

  std::vector<JobColumn> all;
  std::string names;
};

template <auto part>
const ColumnsWith& columns_with(RareColumns rare = RareColumns::included) {
  static const ColumnsWith usual(part, RareColumns::left_out);
  static const ColumnsWith all(part, RareColumns::included);
  return rare == RareColumns::included ? all : usual;
}

std::string update_statement(RareColumns rare) {
  std::vector<std::string> assignments;
  for (const JobColumn& column : job_columns()) {
    if (is_left_out(column, rare)) continue;
    if (!column.update_as.empty()) {
      assignments.push_back(fmt::format("{} = {}", column.name, column.update_as));
    } else if (column.update) {
      assignments.push_back(fmt::format("{0} = u.{0}", column.name));
    }
  }
  return fmt::format("UPDATE jobs j SET {} FROM ({{rows}}) u (id, {}) WHERE j.id = u.id",
                     fmt::join(assignments, ", "), columns_with<&JobColumn::update>(rare).names);
}

}  // namespace

void JobInserts::add(const NewJobRow& row) {
  const std::vector<JobColumn>& columns = columns_with<&JobColumn::insert>(rare_).all;
  std::string& cells = rows_.begin_row(columns.size());
  for (const JobColumn& column : columns) column.insert.append(cells, row);
}

Status JobInserts::write(Connection& connection) && {
  return std::move(rows_).copy_into(connection,
                                    "jobs (" + columns_with<&JobColumn::insert>(rare_).names + ")");
}

JobUpdates::JobUpdates(RareColumns rare) : rare_(rare), arrays_{SqlArray(Sql<JobId>::type)} {
  for (const JobColumn& column : columns_with<&JobColumn::update>(rare_).all) {
    arrays_.emplace_back(column.update.type);
  }
}

void JobUpdates::add(const ChangedJobRow& row) {
  auto array = arrays_.begin();
  array->add(row.update.id);
  for (const JobColumn& column : columns_with<&JobColumn::update>(rare_).all) {
    column.update.append((++array)->begin_element(), row);
  }
}

Status JobUpdates::write(Connection& connection) && {
  static const std::string usual = update_statement(RareColumns::left_out);
  static const std::string full = update_statement(RareColumns::included);
  return run_with_rows(connection, rare_ == RareColumns::included ? full : usual, arrays_);
}

const std::string& live_job_columns() { return columns_with<&JobColumn::load>().names; }

LiveJobRow take_live_job(BinaryRow& cells) {
  LiveJobRow row;
  for (const JobColumn& column : columns_with<&JobColumn::load>().all) column.load(cells, row);
  return row;
}

}  // namespace berth::store
