#pragma once

#include "store/postgres/sql.h"

// Many rows in and out in Postgres's binary format, which costs both sides far less than text.

namespace berth::store {

// New rows for COPY, which writes a page at a time where INSERT writes a row.
class CopiedRows {
 public:
  // Gives the bytes, to which the caller appends that many cells.
  [[nodiscard]] std::string& begin_row(std::size_t cells) {
    append_big_endian(bytes_, static_cast<std::int16_t>(cells));
    return bytes_;
  }

  // COPY converts nothing, so each value must have exactly its column's type.
  template <typename... Value>
  void add(const Value&... values) {
    std::string& cells = begin_row(sizeof...(Value));
    (append_cell(cells, values), ...);
  }

  // `table` names its columns too. Does nothing if there are no rows.
  [[nodiscard]] Status copy_into(Connection& connection, std::string_view table) && {
    if (bytes_.size() == header.size()) return {};
    append_big_endian<std::int16_t>(bytes_, -1);
    return connection.copy_in(fmt::format("COPY {} FROM STDIN (FORMAT binary)", table),
                              std::move(bytes_));
  }

 private:
  // The signature, no flags and no extension.
  static constexpr std::string_view header{"PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0", 19};

  std::string bytes_{header};
};

// Reads a row's cells from left to right. NULL reads as empty or zero.
class BinaryRow {
 public:
  explicit BinaryRow(const Cells& cells) : cells_(cells) {}

  // For text and bytea.
  std::string_view view() { return cells_.at(next_++); }
  std::string text() { return std::string(view()); }

  // For a bigint, or a narrower integer that is not negative.
  std::int64_t integer() { return static_cast<std::int64_t>(big_endian(view())); }
  bool flag() { return integer() != 0; }

  Time time() {
    const std::string_view cell = view();
    if (cell.empty()) return {};
    return postgres_epoch + Duration(static_cast<std::int64_t>(big_endian(cell)) / 1000);
  }

  template <typename AnyId>
  AnyId id() {
    const std::string_view cell = view();
    if (cell.empty()) return {};
    return {big_endian(cell.substr(0, 8)), big_endian(cell.substr(8))};
  }

 private:
  static std::uint64_t big_endian(std::string_view bytes) {
    std::uint64_t value = 0;
    for (const char byte : bytes) value = value << 8U | static_cast<unsigned char>(byte);
    return value;
  }

  const Cells& cells_;
  std::size_t next_ = 0;
};

template <typename Reader>
[[nodiscard]] Status read_binary(Connection& connection, const Statement& statement,
                                 const std::string& sql, const Reader& read) {
  const auto read_cells = [&](const Cells& cells) {
    BinaryRow row(cells);
    read(row);
  };
  return connection.read_binary(sql, statement.parameters(), read_cells);
}

}  // namespace berth::store
