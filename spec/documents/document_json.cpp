#include <algorithm>
#include <iterator>

#include <nlohmann/json.hpp>

#include "model/text.h"
#include "spec/documents/document_builder.h"

namespace berth::spec {
namespace {

// The parser's events carry no position, so its iterator leaves one where the handler can see it.
struct WatchedCursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  reference operator*() const { return **position; }
  WatchedCursor& operator++() {
    ++*position;
    return *this;
  }
  bool operator==(const WatchedCursor& other) const { return *position == *other.position; }

  const char** position;
};

// Keeps the cause from the library's message, without the text that it quotes: that may be secret.
std::string json_fault_cause(std::string_view message) {
  const std::size_t dash = message.find(" - ");
  if (dash == std::string_view::npos) return "a number is out of range";
  message.remove_prefix(dash + 3);
  return printable(message.substr(0, message.find("; last read")));
}

class JsonEvents {
 public:
  JsonEvents(std::string_view text, std::string source)
      : builder_(std::move(source)),
        position_(text.data()),
        counted_(text.data()),
        end_(text.data() + text.size()) {}

  Result<DocumentPtr> run(JsonTexts texts) {
    do {
      if (!nlohmann::json::sax_parse(WatchedCursor{&position_}, WatchedCursor{&end_}, this,
                                     nlohmann::json::input_format_t::json,
                                     texts == JsonTexts::one)) {
        return fail(status_.error());
      }
    } while (std::string_view(position_, end_).find_first_not_of(" \t\r\n") != std::string::npos);
    return builder_.finish();
  }

  bool null() {
    builder_.null(line());
    return true;
  }
  bool boolean(bool value) { return plain(value ? "true" : "false"); }
  bool number_integer(std::int64_t value) { return plain(fmt::format_int(value).c_str()); }
  bool number_unsigned(std::uint64_t value) { return plain(fmt::format_int(value).c_str()); }
  bool number_float(double /*value*/, const std::string& text) { return plain(text); }
  bool string(const std::string& text) {
    builder_.scalar(text, true, line());
    return true;
  }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return true; }
  bool key(const std::string& text) {
    builder_.key(text, line());
    return true;
  }
  bool start_object(std::size_t /*size*/) { return keep(builder_.open(ValueKind::map, line())); }
  bool start_array(std::size_t /*size*/) { return keep(builder_.open(ValueKind::list, line())); }
  bool end_object() { return keep(builder_.close()); }
  bool end_array() { return keep(builder_.close()); }

  bool parse_error(std::size_t /*offset*/, const std::string& token,
                   const nlohmann::json::exception& fault) {
    if (position_ < end_ && token.ends_with('/') && *position_ == '/') {
      return keep(builder_.error(line(), "JSON has no // comments; remove it, or start it with #"));
    }
    return keep(builder_.error(line(), fmt::format("not valid JSON{}: {}", near_last_key(),
                                                   json_fault_cause(fault.what()))));
  }

 private:
  bool plain(std::string_view text) {
    builder_.scalar(text, false, line());
    return true;
  }

  bool keep(Status status) {
    if (!status) status_ = std::move(status);
    return status_.has_value();
  }

  // The last character read is left out: after a number it belongs to what follows.
  std::uint32_t line() {
    if (position_ > counted_) {
      line_ += std::count(counted_, position_ - 1, '\n');
      counted_ = position_ - 1;
    }
    return line_;
  }

  std::string near_last_key() {
    const std::string_view key = builder_.last_key();
    return key.empty() ? "" : fmt::format(" after the key \"{}\"", printable(clean_text(key, 60)));
  }

  DocumentBuilder builder_;
  Status status_;
  const char* position_;
  const char* counted_;
  const char* end_;
  std::uint32_t line_ = 1;
};

}  // namespace

Result<DocumentPtr> build_from_json(std::string_view text, std::string source, JsonTexts texts) {
  return JsonEvents(text, std::move(source)).run(texts);
}

}  // namespace berth::spec
