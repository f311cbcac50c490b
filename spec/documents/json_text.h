#pragma once

#include <string>
#include <string_view>

#include "spec/documents/document.h"

namespace berth::spec {

// Appends `text` as a JSON string. Invalid UTF-8 becomes U+FFFD.
void append_json_string(std::string& json, std::string_view text);

// The value as JSON on one line. An unquoted scalar stays so if JSON allows it.
[[nodiscard]] std::string to_json_text(Value value);

}  // namespace berth::spec
