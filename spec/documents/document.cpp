#include "spec/documents/document.h"

#include <algorithm>

#include <absl/strings/ascii.h>

#include "model/text.h"
#include "os/files.h"
#include "spec/documents/document_builder.h"

namespace berth::spec {

ValueKind Value::kind() const {
  return exists() ? document_->entries[index_].kind : ValueKind::null;
}

std::string_view Value::text() const {
  return exists() ? document_->view(document_->entries[index_].text) : std::string_view();
}

bool Value::quoted() const { return exists() && document_->entries[index_].quoted; }

std::string_view Value::key() const {
  return exists() ? document_->view(document_->entries[index_].key) : std::string_view();
}

std::uint32_t Value::line() const { return exists() ? document_->entries[index_].line : 0; }

Value::Iterator& Value::Iterator::operator++() {
  index_ += document_->entries[index_].extent;
  return *this;
}

Value::Iterator Value::end() const {
  return {document_, exists() ? index_ + document_->entries[index_].extent : 0};
}

Value Value::operator[](std::string_view key) const {
  Value in_other_case;
  if (!is_map()) return in_other_case;
  for (const Value entry : *this) {
    if (entry.key() == key) return entry;
    if (!in_other_case.exists() && equal_ignoring_case(entry.key(), key)) in_other_case = entry;
  }
  return in_other_case;
}

std::string Value::path() const {
  if (!exists()) return {};
  // The sibling from `first` on that holds this value, and how many come before it.
  const auto holder_from = [this](std::uint32_t first) {
    std::size_t position = 0;
    for (; first + document_->entries[first].extent <= index_; ++position) {
      first += document_->entries[first].extent;
    }
    return std::pair(Value(document_, first), position);
  };
  std::string path;
  for (Value parent = holder_from(0).first; parent.index_ != index_;) {
    const auto [child, position] = holder_from(parent.index_ + 1);
    path += parent.is_map() ? path_step(child.key()) : fmt::format("[{}]", position);
    parent = child;
  }
  return path.starts_with('.') ? path.substr(1) : path;
}

std::string Value::position() const {
  return exists() ? fmt::format("{}:{}", document_->source, line()) : std::string();
}

std::string Value::describe(std::string_view problem) const {
  if (!exists()) return std::string(problem);
  const std::string field = path();
  return fmt::format("{}: {}{}{}", position(), field, field.empty() ? "" : ": ", problem);
}

std::vector<Value> Document::roots() const {
  std::vector<Value> roots;
  for (std::uint32_t index = 0; index < entries.size(); index += entries[index].extent) {
    if (entries[index].kind != ValueKind::null) roots.emplace_back(this, index);
  }
  return roots;
}

std::string path_step(std::string_view key) {
  const bool plain = !key.empty() && key.size() <= 100 && std::ranges::all_of(key, [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_';
  });
  return plain ? fmt::format(".{}", key) : fmt::format("[{}]", printable(clean_text(key, 100)));
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(
      a, b, [](char x, char y) { return absl::ascii_tolower(x) == absl::ascii_tolower(y); });
}

Result<DocumentPtr> parse_document(std::string text, std::string source) {
  BERTH_ASSIGN(text, decode_text(std::move(text), source));
  const std::size_t start = text.find_first_not_of(" \t\n");
  if (start == std::string::npos || (text[start] != '{' && text[start] != '[')) {
    return build_from_yaml(text, std::move(source));
  }
  Result<DocumentPtr> json = build_from_json(text, source, JsonTexts::any_number);
  // It may be YAML in flow style, or JSON with comments or trailing commas. People write those by
  // hand, so they are small; on a large file the slow parser would only delay the error.
  constexpr std::size_t largest_flow_yaml = std::size_t{4} << 20;
  if (json || text.size() > largest_flow_yaml) return json;
  Result<DocumentPtr> yaml = build_from_yaml(text, std::move(source));
  const char first_inside = text[std::min(text.find_first_not_of(" \t\n", start + 1), text.size())];
  return yaml || std::isalpha(static_cast<unsigned char>(first_inside)) != 0 ? yaml : json;
}

Result<DocumentPtr> read_document(const std::filesystem::path& path) {
  BERTH_ASSIGN(std::string text, os::read_file(path));
  return parse_document(std::move(text), os::display_name(path));
}

Result<DocumentPtr> parse_json_document(std::string_view text, std::string source) {
  return build_from_json(text, std::move(source), JsonTexts::one);
}

}  // namespace berth::spec
