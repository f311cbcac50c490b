#include "spec/documents/field_error.h"

#include <algorithm>
#include <charconv>

namespace berth::spec {
namespace {

// Takes "name", ".name" or "[name]" off the front of a path.
std::string_view take_path_step(std::string_view& path) {
  const bool bracketed = path.starts_with('[');
  if (bracketed || path.starts_with('.')) path.remove_prefix(1);
  const std::string_view step = path.substr(0, path.find_first_of(bracketed ? "]" : ".[:"));
  path.remove_prefix(std::min(step.size() + (bracketed ? 1 : 0), path.size()));
  return step;
}

Value child_at_step(Value parent, std::string_view step) {
  if (!parent.is_list()) return parent[step];
  std::size_t index = 0;
  if (std::from_chars(step.begin(), step.end(), index).ec != std::errc()) return {};
  for (const Value item : parent) {
    if (index-- == 0) return item;
  }
  return {};
}

}  // namespace

tl::unexpected<Error> within(std::string_view field, Error error) {
  return fail(error.code, "{}.{}", field, error.message);
}

tl::unexpected<Error> within(std::string_view list, std::size_t index, Error error) {
  return fail(error.code, "{}[{}].{}", list, index, error.message);
}

Error locate_field(Value root, Error error) {
  Value place = root;
  for (std::string_view path = error.message; !path.empty() && !path.starts_with(':');) {
    const Value child = child_at_step(place, take_path_step(path));
    if (!child.exists()) break;
    place = child;
  }
  return {error.code, fmt::format("{}: {}", place.position(), error.message)};
}

}  // namespace berth::spec
