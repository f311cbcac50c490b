#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <google/protobuf/message.h>

#include "model/error.h"
#include "spec/documents/document.h"

// Messages in the spelling of Go's plain JSON encoding, which Armada and Kubernetes use. It is not
// protobuf's JSON mapping: enums and 64-bit integers are numbers, a Timestamp has `seconds` and
// `nanos`, and oneofs have a wrapper key. All of it is safe to call from any thread.

namespace berth::spec {

// Merges a map into `message`. Keys match in any case, enums are read by name or number, and null
// leaves a field unset. Keys that the message lacks are skipped; if `warnings` is given, it gets a
// line for each with its place and the nearest known key. An error names file, line and field.
[[nodiscard]] Status read_message(Value value, google::protobuf::Message& message,
                                  std::vector<std::string>* warnings = nullptr);

// Hears of each key that a message lacks, and of the keys that it has.
using UnknownKeyHandler = std::function<void(Value unknown, std::span<const std::string> known)>;
[[nodiscard]] Status read_message(Value value, google::protobuf::Message& message,
                                  const UnknownKeyHandler& on_unknown);

// Likewise for JSON that a program sent, such as a REST body or a Kubernetes object. Blank text is
// an empty message.
[[nodiscard]] Status from_json(std::string_view json, google::protobuf::Message& message,
                               std::string_view source = "request body");

// Sets a field from a URL's path or query, or appends to a repeated one. `path` has proto or JSON
// names, with dots between. If there is no such field, the code is not_found.
[[nodiscard]] Status set_field(google::protobuf::Message& message, std::string_view path,
                               std::string_view text);

struct JsonStyle {
  // Writes a Timestamp as RFC 3339 text, which `read_message` also takes.
  bool text_times = false;
};

// Zero values are left out, except in Kubernetes fields where absent differs from zero. Map keys
// are sorted, and invalid UTF-8 is replaced.
[[nodiscard]] std::string to_json(const google::protobuf::Message& message,
                                  const JsonStyle& style = {});

}  // namespace berth::spec
