#include "spec/documents/name_checks.h"

#include <fmt/ranges.h>

#include "model/text.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"

namespace berth::spec {

Status check_dns_label(std::string_view field, std::string_view text) {
  if (is_dns_label(text)) return {};
  if (text.empty()) return invalid("{}: is missing; give a name", field);
  return invalid("{}: {} is not a valid name; use at most 63 lower-case letters, digits and dashes",
                 field, quote(text));
}

Status check_label_key(std::string_view field, std::string_view text) {
  if (is_qualified_name(text)) return {};
  return invalid(
      "{}: {} is not a valid key; use at most 63 letters, digits and inner '-', '_' or '.', after "
      "an optional prefix such as example.com/",
      field, quote(text));
}

Status check_label_value(std::string_view field, std::string_view text) {
  if (is_label_value(text)) return {};
  return invalid(
      "{}: {} is not a valid label value; use at most 63 letters, digits and inner '-', '_' or '.'",
      field, quote(text));
}

Status check_label(std::string_view field, std::string_view key, std::string_view value) {
  if (is_qualified_name(key) && is_label_value(value)) return {};
  const std::string entry = std::string(field) + path_step(key);
  BERTH_TRY(check_label_key(entry, key));
  return check_label_value(entry, value);
}

Status check_plain_name(std::string_view field, std::string_view text, std::size_t max_bytes) {
  if (text.empty()) return invalid("{}: is missing; give a name", field);
  if (text.size() > max_bytes) {
    return invalid("{}: has {} bytes; shorten it to {}", field, text.size(), max_bytes);
  }
  if (!is_clean(text)) return invalid("{}: holds a NUL or invalid UTF-8; remove it", field);
  return {};
}

tl::unexpected<Error> unknown_name(std::string_view field, std::string_view what,
                                   std::string_view name, std::span<const std::string> known) {
  const std::optional<std::string> meant = nearest(name, known);
  return invalid("{}: {} is not a known {}; {}", field, quote(name), what,
                 meant ? fmt::format("did you mean {}?", *meant)
                       : fmt::format("use one of: {}", fmt::join(known, ", ")));
}

}  // namespace berth::spec
