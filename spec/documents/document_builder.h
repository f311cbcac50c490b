#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "spec/documents/document.h"

// What the YAML and the JSON parser share. Other code reads documents through
// spec/documents/document.h.

namespace berth::spec {

// Takes a parser's events in order. After an error the builder must be dropped.
class DocumentBuilder {
 public:
  explicit DocumentBuilder(std::string source);

  [[nodiscard]] bool expects_key() const;
  [[nodiscard]] std::size_t depth() const { return open_.size(); }
  [[nodiscard]] std::string_view last_key() const { return document_->view(last_key_); }
  [[nodiscard]] Document& document() { return *document_; }

  void key(std::string_view key, std::uint32_t line);
  void null(std::uint32_t line);
  void scalar(std::string_view text, bool quoted, std::uint32_t line);
  [[nodiscard]] Status open(ValueKind kind, std::uint32_t line);
  // The index of the innermost open value.
  [[nodiscard]] std::uint32_t innermost() const { return open_.back(); }
  // Refuses a map that has a key twice.
  [[nodiscard]] Status close();
  // Adds a value that was built before.
  void copy(const std::vector<Document::Entry>& entries, std::uint32_t line);

  [[nodiscard]] tl::unexpected<Error> error(std::uint32_t line, std::string_view problem) const;
  [[nodiscard]] tl::unexpected<Error> too_deep(std::uint32_t line) const;
  [[nodiscard]] DocumentPtr finish() { return std::move(document_); }

 private:
  struct Key {
    Document::Span text;
    std::uint32_t line = 0;
  };

  Document::Span store(std::string_view text);
  void add(Document::Entry entry);

  std::shared_ptr<Document> document_;
  std::vector<std::uint32_t> open_;
  std::optional<Key> key_;
  Document::Span last_key_;
  std::vector<std::pair<std::string_view, std::uint32_t>> sorted_keys_;
};

enum class JsonTexts : std::uint8_t { one, any_number };

[[nodiscard]] Result<DocumentPtr> build_from_json(std::string_view text, std::string source,
                                                  JsonTexts texts);
[[nodiscard]] Result<DocumentPtr> build_from_yaml(const std::string& text, std::string source);

}  // namespace berth::spec
