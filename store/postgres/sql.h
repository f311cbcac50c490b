#pragma once

#include <endian.h>

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/ids.h"
#include "store/postgres/connection.h"

// Typed values into and out of statements. Values always travel as parameters, never as SQL text.

namespace berth::store {

// The id of a job set or a scheduling key: a hash of its content.
using Digest = Id<struct DigestTag>;

// Text that is stored as NULL when empty.
struct OptionalText {
  std::string_view text;
};

// A bytea, stored as NULL when empty.
struct Bytes {
  std::string_view bytes;
};

template <typename Integer>
void append_big_endian(std::string& out, Integer value) {
  const auto bytes = std::bit_cast<std::array<char, 8>>(htobe64(static_cast<std::uint64_t>(value)));
  out.append(bytes.end() - sizeof(Integer), sizeof(Integer));
}

struct SqlType {
  std::string_view name;
  std::int32_t oid;
};

// For each C++ type, its SQL type and binary form. `encode` writes nothing for NULL and returns
// false.
template <typename T>
struct Sql;

template <typename Integer>
struct SqlInteger {
  static bool encode(std::string& out, Integer value) {
    append_big_endian(out, value);
    return true;
  }
};

template <>
struct Sql<bool> : SqlInteger<bool> {
  static constexpr SqlType type{"boolean", 16};
};
template <>
struct Sql<std::int16_t> : SqlInteger<std::int16_t> {
  static constexpr SqlType type{"smallint", 21};
};
template <>
struct Sql<std::int32_t> : SqlInteger<std::int32_t> {
  static constexpr SqlType type{"integer", 23};
};
template <>
struct Sql<std::int64_t> : SqlInteger<std::int64_t> {
  static constexpr SqlType type{"bigint", 20};
};

template <>
struct Sql<double> {
  static constexpr SqlType type{"float8", 701};
  static bool encode(std::string& out, double value) {
    return Sql<std::int64_t>::encode(out, std::bit_cast<std::int64_t>(value));
  }
};

template <>
struct Sql<std::string_view> {
  static constexpr SqlType type{"text", 25};
  static bool encode(std::string& out, std::string_view value) {
    out += value;
    return true;
  }
};
template <>
struct Sql<std::string> : Sql<std::string_view> {};

template <>
struct Sql<OptionalText> {
  static constexpr SqlType type{"text", 25};
  static bool encode(std::string& out, OptionalText value) {
    out += value.text;
    return !value.text.empty();
  }
};

template <>
struct Sql<Bytes> {
  static constexpr SqlType type{"bytea", 17};
  static bool encode(std::string& out, Bytes value) {
    out += value.bytes;
    return !value.bytes.empty();
  }
};

template <typename T>
struct Sql<std::optional<T>> {
  static constexpr SqlType type = Sql<T>::type;
  static bool encode(std::string& out, const std::optional<T>& value) {
    return value && Sql<T>::encode(out, *value);
  }
};

constexpr Time postgres_epoch = std::chrono::sys_days(std::chrono::year(2000) / 1 / 1);

template <>
struct Sql<Time> {
  static constexpr SqlType type{"timestamptz", 1184};
  static bool encode(std::string& out, Time value) {
    return value != Time{} &&
           Sql<std::int64_t>::encode(out, (value - postgres_epoch).count() * 1000);
  }
};

template <typename Tag>
struct Sql<Id<Tag>> {
  static constexpr SqlType type{"uuid", 2950};
  static bool encode(std::string& out, Id<Tag> value) {
    return !value.empty() && Sql<std::int64_t>::encode(out, value.high) &&
           Sql<std::int64_t>::encode(out, value.low);
  }
};

inline void set_big_endian(std::string& out, std::size_t offset, std::int32_t value) {
  for (std::size_t i = 0; i < 4; ++i) {
    out[offset + i] = static_cast<char>(static_cast<std::uint32_t>(value) >> (24 - 8 * i));
  }
}

// The value's length, or -1 for NULL, and then the value.
template <typename T>
void append_cell(std::string& out, const T& value) {
  const std::size_t start = out.size();
  out.append("\0\0\0\0", 4);
  const bool present = Sql<T>::encode(out, value);
  set_big_endian(out, start, present ? static_cast<std::int32_t>(out.size() - start - 4) : -1);
}

// A one-dimensional array in binary form.
class SqlArray {
 public:
  explicit SqlArray(SqlType type);

  template <typename T>
  void add(const T& value) {
    append_cell(begin_element(), value);
  }

  // Gives the bytes, to which the caller appends one cell.
  [[nodiscard]] std::string& begin_element() {
    ++size_;
    return bytes_;
  }

  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] SqlType type() const { return type_; }
  // If all its elements are the same: that cell, with its length.
  [[nodiscard]] std::optional<std::string_view> only_cell() const;
  [[nodiscard]] std::string finish() &&;

 private:
  SqlType type_;
  std::string bytes_;
  std::int32_t size_ = 0;
};

// Reads a row's cells from left to right. NULL reads as empty or zero.
class Row {
 public:
  explicit Row(const Cells& cells) : cells_(cells) {}

  std::string_view view() { return cells_.at(next_++); }
  std::string text() { return std::string(view()); }
  std::string bytes();
  std::int64_t integer();
  double real();
  bool flag() { return view() == "t"; }
  // For a column that was selected through millis().
  Time time() { return Time(Duration(integer())); }

  template <typename AnyId>
  AnyId id() {
    const RunId bits = parse_run_id(view()).value_or(RunId{});
    return {bits.high, bits.low};
  }

 private:
  const Cells& cells_;
  std::size_t next_ = 0;
};

using RowReader = std::function<void(Row&)>;

// The parameters of one statement. `bind` returns the text that stands for the value.
class Statement {
 public:
  // Requires a value that is not NULL.
  template <typename T>
  std::string bind(const T& value) {
    Sql<T>::encode(parameters_.emplace_back(), value);
    return fmt::format("${}::{}", parameters_.size(), Sql<T>::type.name);
  }

  std::string bind(SqlArray values);
  // A cell as `append_cell` writes it.
  std::string bind_cell(SqlType type, std::string_view cell);

  template <typename Range>
  std::string bind_all(const Range& values) {
    SqlArray array(Sql<std::decay_t<decltype(*values.begin())>>::type);
    for (const auto& value : values) array.add(value);
    return bind(std::move(array));
  }

  [[nodiscard]] Status run(Connection& connection, const std::string& sql,
                           const RowReader& read = {}) const;
  [[nodiscard]] const std::vector<std::string>& parameters() const { return parameters_; }

 private:
  std::vector<std::string> parameters_;
};

// Runs `sql` with each {rows} replaced by a SELECT of the rows, and uses up their columns. Does
// nothing if there are none.
[[nodiscard]] Status run_with_rows(Connection& connection, std::string_view sql,
                                   std::span<SqlArray> columns, const RowReader& read = {});

// Many rows for one statement, sent as one array per column.
template <typename... Column>
class Rows {
 public:
  void add(const Column&... values) {
    std::size_t column = 0;
    (columns_[column++].add(values), ...);
  }

  [[nodiscard]] Status run(Connection& connection, std::string_view sql,
                           const RowReader& read = {}) {
    return run_with_rows(connection, sql, columns_, read);
  }

 private:
  std::array<SqlArray, sizeof...(Column)> columns_{SqlArray(Sql<Column>::type)...};
};

}  // namespace berth::store
