#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"

// YAML and JSON as one tree whose values know their file, line and field. Scalars stay text until
// a reader asks for a type, so an unquoted `yes` or `007` is never changed on its way to a string.

namespace berth::spec {

constexpr std::size_t max_document_depth = 100;
// What YAML aliases may add to one file.
constexpr std::size_t max_alias_values = 5'000'000;
constexpr std::size_t max_alias_bytes = std::size_t{256} << 20;

enum class ValueKind : std::uint8_t { null, scalar, list, map };

struct Document;

// A cheap view of one value, valid while its document lives. A lookup that finds nothing gives an
// absent value, which reads as null, so lookups can be chained.
class Value {
 public:
  Value() = default;
  Value(const Document* document, std::uint32_t index) : document_(document), index_(index) {}

  [[nodiscard]] bool exists() const { return document_ != nullptr; }
  [[nodiscard]] ValueKind kind() const;
  [[nodiscard]] bool is_null() const { return kind() == ValueKind::null; }
  [[nodiscard]] bool is_scalar() const { return kind() == ValueKind::scalar; }
  [[nodiscard]] bool is_list() const { return kind() == ValueKind::list; }
  [[nodiscard]] bool is_map() const { return kind() == ValueKind::map; }

  // Empty unless this is a scalar.
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] bool quoted() const;
  // Empty unless this is an entry of a map.
  [[nodiscard]] std::string_view key() const;
  [[nodiscard]] std::uint32_t line() const;
  // Tells the values of one document apart.
  [[nodiscard]] std::uint32_t index() const { return index_; }

  // The entry with this key, or else with this key in another case.
  [[nodiscard]] Value operator[](std::string_view key) const;

  // A value is the range of its items or entries, in file order.
  class Iterator {
   public:
    Iterator(const Document* document, std::uint32_t index) : document_(document), index_(index) {}
    Value operator*() const { return {document_, index_}; }
    Iterator& operator++();
    bool operator==(const Iterator&) const = default;

   private:
    const Document* document_;
    std::uint32_t index_;
  };
  [[nodiscard]] Iterator begin() const { return {document_, exists() ? index_ + 1 : 0}; }
  [[nodiscard]] Iterator end() const;
  [[nodiscard]] bool empty() const { return begin() == end(); }

  // Such as jobs[0].annotations[berth/pools]. It walks from the root, so keep it for messages.
  [[nodiscard]] std::string path() const;
  // "FILE:LINE".
  [[nodiscard]] std::string position() const;
  // "FILE:LINE: PATH: problem".
  [[nodiscard]] std::string describe(std::string_view problem) const;

  template <typename... Args>
  [[nodiscard]] tl::unexpected<Error> error(fmt::format_string<Args...> format,
                                            Args&&... args) const {
    return invalid("{}", describe(fmt::format(format, std::forward<Args>(args)...)));
  }

 private:
  const Document* document_ = nullptr;
  std::uint32_t index_ = 0;
};

// The values of a file in the order written, each followed by all that it contains.
struct Document {
  struct Span {
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
  };
  struct Entry {
    Span key;
    Span text;
    std::uint32_t line = 0;
    // This value and all that it contains.
    std::uint32_t extent = 1;
    ValueKind kind = ValueKind::null;
    bool quoted = false;
  };

  [[nodiscard]] std::string_view view(Span span) const {
    return {strings.data() + span.offset, span.size};
  }
  // One for each YAML document or JSON text in the file. Empty documents are left out.
  [[nodiscard]] std::vector<Value> roots() const;

  std::string source;
  std::vector<Entry> entries;
  std::string strings;
};

using DocumentPtr = std::shared_ptr<const Document>;

// YAML or JSON as people save it: with a BOM, in UTF-16, with CRLF, anchors and merge keys. A key
// that is given two values is refused. `source` names the text in messages.
[[nodiscard]] Result<DocumentPtr> parse_document(std::string text, std::string source);
// The path "-" is standard input.
[[nodiscard]] Result<DocumentPtr> read_document(const std::filesystem::path& path);
// Exactly one JSON text, as programs send it.
[[nodiscard]] Result<DocumentPtr> parse_json_document(std::string_view text, std::string source);

// The bytes of a text file as valid UTF-8 with LF line ends and no BOM. The file is UTF-16 if its
// BOM says so, and otherwise UTF-8.
[[nodiscard]] Result<std::string> decode_text(std::string bytes, std::string_view source);

// How a path spells one step into a map: ".cpu", or "[nvidia.com/gpu]".
[[nodiscard]] std::string path_step(std::string_view key);

// Whether a top-level key, such as x-defaults or .base, is only there to hold YAML anchors.
[[nodiscard]] inline bool holds_anchors(std::string_view key) {
  return key.starts_with("x-") || key.starts_with('.');
}

[[nodiscard]] bool equal_ignoring_case(std::string_view a, std::string_view b);

}  // namespace berth::spec
