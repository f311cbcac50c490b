#include "spec/documents/document_builder.h"

#include <algorithm>

#include "spec/documents/scalars.h"

namespace berth::spec {

// Each repeat costs another look at its whole map.
constexpr std::size_t most_keys_with_repeats = 200;

DocumentBuilder::DocumentBuilder(std::string source) : document_(std::make_shared<Document>()) {
  document_->source = std::move(source);
}

bool DocumentBuilder::expects_key() const {
  return !key_ && !open_.empty() && document_->entries[open_.back()].kind == ValueKind::map;
}

Document::Span DocumentBuilder::store(std::string_view text) {
  // Files and requests are limited to a quarter of what an offset can reach.
  const Document::Span span{static_cast<std::uint32_t>(document_->strings.size()),
                            static_cast<std::uint32_t>(text.size())};
  document_->strings += text;
  return span;
}

void DocumentBuilder::add(Document::Entry entry) {
  entry.key = key_ ? key_->text : Document::Span{};
  if (key_) entry.line = key_->line;
  key_.reset();
  document_->entries.push_back(entry);
}

void DocumentBuilder::key(std::string_view key, std::uint32_t line) {
  last_key_ = store(key);
  key_ = Key{last_key_, line};
}

void DocumentBuilder::null(std::uint32_t line) { add({.line = line}); }

void DocumentBuilder::scalar(std::string_view text, bool quoted, std::uint32_t line) {
  add({.text = store(text), .line = line, .kind = ValueKind::scalar, .quoted = quoted});
}

Status DocumentBuilder::open(ValueKind kind, std::uint32_t line) {
  if (open_.size() == max_document_depth) return too_deep(line);
  open_.push_back(document_->entries.size());
  add({.line = line, .kind = kind});
  return {};
}

Status DocumentBuilder::close() {
  const Value value(document_.get(), open_.back());
  open_.pop_back();
  document_->entries[value.index()].extent = document_->entries.size() - value.index();
  if (!value.is_map()) return {};

  sorted_keys_.clear();
  for (const Value entry : value) sorted_keys_.emplace_back(entry.key(), entry.index());
  std::ranges::sort(sorted_keys_);
  const auto twice = std::ranges::adjacent_find(
      sorted_keys_, [](const auto& a, const auto& b) { return a.first == b.first; });
  if (twice == sorted_keys_.end()) return {};
  // A line that is merely repeated, as happens in long files, loses nothing.
  const Value first = Value(document_.get(), twice->second);
  const Value second = Value(document_.get(), std::next(twice)->second);
  if (first.is_scalar() && second.is_scalar() && first.text() == second.text() &&
      sorted_keys_.size() <= most_keys_with_repeats) {
    document_->entries.erase(document_->entries.begin() + second.index());
    open_.push_back(value.index());
    return close();
  }
  return error(second.line(), fmt::format("the key {} is also on line {}; keep one of the two",
                                          quote(twice->first), first.line()));
}

void DocumentBuilder::copy(const std::vector<Document::Entry>& entries, std::uint32_t line) {
  Document::Entry top = entries.front();
  top.line = line;
  add(top);
  document_->entries.insert(document_->entries.end(), entries.begin() + 1, entries.end());
}

tl::unexpected<Error> DocumentBuilder::error(std::uint32_t line, std::string_view problem) const {
  return invalid("{}:{}: {}", document_->source, line, problem);
}

tl::unexpected<Error> DocumentBuilder::too_deep(std::uint32_t line) const {
  return error(line, fmt::format("values are nested deeper than the limit of {} levels",
                                 max_document_depth));
}

}  // namespace berth::spec
