#pragma once

#include <cstdint>
#include <string_view>

#include "model/error.h"
#include "model/resources.h"
#include "spec/documents/document.h"

// Text as a typed value. An error gives the cause alone; the caller knows the place.

namespace berth::spec {

// true, yes or on, and their opposites, in any case.
[[nodiscard]] Result<bool> parse_bool(std::string_view text);
// As YAML has them: 12, 1e3, 5.0, 0x1F, and in octal 0o644 or 0644.
[[nodiscard]] Result<Wide> parse_integer(std::string_view text, Wide least, Wide most);
[[nodiscard]] Result<double> parse_number(std::string_view text);

// A quantity that a person typed. It suggests 4Gi for 4GB.
[[nodiscard]] Result<Quantity> parse_typed_quantity(std::string_view text);
// Likewise, and it refuses a negative amount and 512m of memory, which is half a byte.
[[nodiscard]] Result<Quantity> parse_typed_quantity(std::string_view resource,
                                                    std::string_view text);
[[nodiscard]] Result<Amount> parse_typed_amount(std::string_view resource, std::string_view text);

// Short, printable and in quotes, for messages.
[[nodiscard]] std::string quote(std::string_view text);

// An error at `value` unless it is of that kind.
[[nodiscard]] Status expect_kind(Value value, ValueKind kind);

// Gives an error the place of `value`.
template <typename T>
[[nodiscard]] Result<T> located(Value value, Result<T> result) {
  if (!result) return value.error("{}", result.error().message);
  return result;
}

}  // namespace berth::spec
