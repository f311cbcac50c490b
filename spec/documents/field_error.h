#pragma once

#include <cstddef>
#include <string_view>

#include "model/error.h"
#include "spec/documents/document.h"

// Errors about a message read "FIELD: problem", where FIELD is spelt as in a file:
// jobs[3].podSpec.nodeSelector[example.com/zone]. A check names the field that it looks at, and
// its callers put their part in front, so nothing is formatted unless something is wrong.

namespace berth::spec {

[[nodiscard]] tl::unexpected<Error> within(std::string_view field, Error error);
[[nodiscard]] tl::unexpected<Error> within(std::string_view list, std::size_t index, Error error);

template <typename T>
[[nodiscard]] Result<T> inside(std::string_view field, Result<T> result) {
  if (!result) return within(field, std::move(result.error()));
  return result;
}

// Stops at the first item that `check` refuses.
template <typename Items, typename Check>
[[nodiscard]] Status check_each(std::string_view list, Items& items, const Check& check) {
  std::size_t index = 0;
  for (auto& item : items) {
    if (Status status = check(item); !status) return within(list, index, std::move(status.error()));
    ++index;
  }
  return {};
}

// Puts in front the file and line of the field, or of the nearest thing around it that `root` has.
[[nodiscard]] Error locate_field(Value root, Error error);

}  // namespace berth::spec
