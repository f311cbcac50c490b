#include "spec/documents/json_text.h"

#include "model/text.h"

namespace berth::spec {
namespace {

void append_escaped(std::string& json, std::string_view text) {
  for (const char c : text) {
    if (c == '"' || c == '\\') {
      json += '\\';
      json += c;
    } else if (c == '\n') {
      json += "\\n";
    } else if (static_cast<unsigned char>(c) < 0x20 || c == 0x7F) {
      json += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      json += c;
    }
  }
}

bool is_json_literal(std::string_view text) {
  const Result<DocumentPtr> parsed = parse_json_document(text, {});
  return parsed && Value(parsed->get(), 0).is_scalar();
}

}  // namespace

void append_json_string(std::string& json, std::string_view text) {
  json += '"';
  // JSON can spell a NUL, which the cleaner would replace.
  for (std::size_t start = 0; start <= text.size();) {
    const std::string_view part = text.substr(start, text.find('\0', start) - start);
    if (start > 0) json += "\\u0000";
    if (is_clean(part)) {
      append_escaped(json, part);
    } else {
      append_escaped(json, clean_text(part, part.size() * 3 + 3));
    }
    start += part.size() + 1;
  }
  json += '"';
}

std::string to_json_text(Value value) {
  if (value.is_null()) return "null";
  std::string json;
  if (value.is_scalar()) {
    if (!value.quoted() && is_json_literal(value.text())) return std::string(value.text());
    append_json_string(json, value.text());
    return json;
  }
  json += value.is_map() ? '{' : '[';
  for (const Value child : value) {
    if (json.size() > 1) json += ',';
    if (value.is_map()) {
      append_json_string(json, child.key());
      json += ':';
    }
    json += to_json_text(child);
  }
  return json + (value.is_map() ? '}' : ']');
}

}  // namespace berth::spec
