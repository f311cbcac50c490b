#include "store/postgres/sql.h"
#include "model/text.h"

namespace berth::store {
namespace {

constexpr std::string_view null_cell = "\xff\xff\xff\xff";

}  // namespace

// The header: dimensions, a flag that Postgres ignores, the element type, length and lower bound.
SqlArray::SqlArray(SqlType type) : type_(type) {
  for (const std::int32_t field : {1, 1, type.oid, 0, 1}) append_big_endian(bytes_, field);
}

std::optional<std::string_view> SqlArray::only_cell() const {
  constexpr std::size_t header_bytes = 20;
  const std::string_view cells = std::string_view(bytes_).substr(header_bytes);
  if (empty() || cells.size() % size_ != 0) return std::nullopt;
  const std::string_view first = cells.substr(0, cells.size() / size_);
  if (!cells.starts_with(cells.substr(first.size()))) return std::nullopt;
  // Cells of unlike lengths could repeat with that period too, but would not each fill one.
  std::string length;
  append_big_endian(length, static_cast<std::int32_t>(first.size() - 4));
  return first == null_cell || first.starts_with(length) ? std::optional(first) : std::nullopt;
}

std::string SqlArray::finish() && {
  set_big_endian(bytes_, 12, size_);
  return std::move(bytes_);
}

// Postgres writes a bytea as \x and two lower-case hex digits per byte, or in the old escape
// format where bytea_output says so.
std::string Row::bytes() {
  const std::string_view cell = view();
  std::string bytes;
  if (cell.starts_with("\\x")) {
    const auto digit = [&](std::size_t i) {
      return cell[i] <= '9' ? cell[i] - '0' : cell[i] - 'W';
    };
    bytes.resize(cell.size() / 2 - 1);
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      bytes[i] = static_cast<char>(digit(2 * i + 2) * 16 + digit(2 * i + 3));
    }
    return bytes;
  }
  for (std::size_t i = 0; i < cell.size(); ++i) {
    const bool is_escape = cell[i] == '\\';
    if (is_escape) ++i;
    if (!is_escape || cell[i] == '\\') {
      bytes += cell[i];
      continue;
    }
    bytes +=
        static_cast<char>((cell[i] - '0') * 64 + (cell[i + 1] - '0') * 8 + (cell[i + 2] - '0'));
    i += 2;
  }
  return bytes;
}

std::int64_t Row::integer() { return to_number<std::int64_t>(view()).value_or(0); }
double Row::real() { return to_number<double>(view()).value_or(0); }

std::string Statement::bind(SqlArray values) {
  const SqlType type = values.type();
  parameters_.push_back(std::move(values).finish());
  return fmt::format("${}::{}[]", parameters_.size(), type.name);
}

std::string Statement::bind_cell(SqlType type, std::string_view cell) {
  if (cell == null_cell) return fmt::format("NULL::{}", type.name);
  parameters_.emplace_back(cell.substr(null_cell.size()));
  return fmt::format("${}::{}", parameters_.size(), type.name);
}

Status Statement::run(Connection& connection, const std::string& sql, const RowReader& read) const {
  if (!read) return connection.run(sql, parameters_);
  return connection.run(sql, parameters_, [&](const Cells& cells) {
    Row row(cells);
    read(row);
  });
}

Status run_with_rows(Connection& connection, std::string_view sql, std::span<SqlArray> columns,
                     const RowReader& read) {
  if (columns.front().empty()) return {};
  Statement statement;
  // Calls of unnest in the select list advance together, without a temporary table.
  std::string select = "SELECT unnest(" + statement.bind(std::move(columns.front())) + ")";
  for (SqlArray& column : columns.subspan(1)) {
    // Most columns of a large batch have one value, which Postgres then reads once.
    const std::optional<std::string_view> cell = column.only_cell();
    select += cell ? ", " + statement.bind_cell(column.type(), *cell)
                   : ", unnest(" + statement.bind(std::move(column)) + ")";
  }
  return statement.run(connection, fmt::format(fmt::runtime(sql), fmt::arg("rows", select)), read);
}

}  // namespace berth::store
