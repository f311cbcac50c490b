#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/error.h"

// The spellings that headers, URLs and tokens use.

namespace berth::net {

[[nodiscard]] std::string to_base64(std::string_view bytes);
[[nodiscard]] std::optional<std::string> from_base64(std::string_view text);
// The URL-safe alphabet, without padding.
[[nodiscard]] std::string to_base64url(std::string_view bytes);
[[nodiscard]] std::optional<std::string> from_base64url(std::string_view text);

// Percent-encodes all but letters, digits and -._~, for one path segment or query value.
[[nodiscard]] std::string url_encode(std::string_view text);
// Nothing if a % is not followed by two hexadecimal digits.
[[nodiscard]] std::optional<std::string> percent_decode(std::string_view text);

// A query string or a form's body.
using Form = std::vector<std::pair<std::string, std::string>>;
[[nodiscard]] std::string encode_form(const Form& form);
[[nodiscard]] std::optional<Form> decode_form(std::string_view text);

[[nodiscard]] inline bool looks_gzipped(std::string_view bytes) {
  return bytes.starts_with("\x1f\x8b");
}
// Stops with RESOURCE_EXHAUSTED as soon as the result would pass `max_bytes`.
[[nodiscard]] Result<std::string> gunzip(std::string_view bytes, std::size_t max_bytes);

}  // namespace berth::net
