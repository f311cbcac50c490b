#include <algorithm>

#include "spec/documents/document.h"

namespace berth::spec {
namespace {

constexpr std::string_view utf8_bom = "\xEF\xBB\xBF";

void append_as_utf8(std::string& text, char32_t point) {
  const int trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  const unsigned lead = trailing == 0 ? 0 : 0xFF80U >> trailing;
  text += static_cast<char>(lead | point >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) {
    text += static_cast<char>(0x80U | (point >> (6 * i) & 0x3FU));
  }
}

Result<std::string> from_utf16(std::string_view bytes, bool big_endian, std::string_view source) {
  const auto unit_at = [&](std::size_t offset) -> char32_t {
    if (offset + 1 >= bytes.size()) return 0;
    const auto first = static_cast<unsigned char>(bytes[offset]);
    const auto second = static_cast<unsigned char>(bytes[offset + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (std::size_t offset = 0; offset < bytes.size(); offset += 2) {
    char32_t point = unit_at(offset);
    if ((point & 0xFC00U) == 0xD800 && (unit_at(offset + 2) & 0xFC00U) == 0xDC00) {
      offset += 2;
      point = 0x10000 + ((point & 0x3FFU) << 10 | (unit_at(offset) & 0x3FFU));
    }
    if (point == 0 || (point >= 0xD800 && point < 0xE000)) {
      return invalid("{}:{}: the file is neither UTF-8 nor UTF-16 text; save it as UTF-8", source,
                     std::ranges::count(text, '\n') + 1);
    }
    append_as_utf8(text, point);
  }
  return text;
}

// A BOM can start any line, since files get concatenated.
void drop_boms_and_carriage_returns(std::string& text) {
  if (text.find('\r') == std::string::npos && text.find(utf8_bom) == std::string::npos) return;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if ((kept == 0 || text[kept - 1] == '\n') && text.compare(i, 3, utf8_bom) == 0) {
      i += 2;
    } else if (text[i] != '\r') {
      text[kept++] = text[i];
    } else if (text[i + 1] != '\n') {
      text[kept++] = '\n';
    }
  }
  text.resize(kept);
}

}  // namespace

Result<std::string> decode_text(std::string bytes, std::string_view source) {
  if (bytes.starts_with("\x1F\x8B") || bytes.starts_with("PK\x03\x04")) {
    return invalid("{}: the file is compressed or a spreadsheet; unpack it or save it as text",
                   source);
  }
  const bool big_endian = bytes.starts_with("\xFE\xFF") || (bytes.size() > 1 && bytes[0] == '\0');
  if (big_endian || bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[1] == '\0')) {
    BERTH_ASSIGN(bytes, from_utf16(bytes, big_endian, source));
  }
  drop_boms_and_carriage_returns(bytes);
  // DOS ends a file with Ctrl-Z.
  if (bytes.ends_with('\x1A')) bytes.pop_back();
  if (const std::size_t nul = bytes.find('\0'); nul != std::string::npos) {
    return invalid("{}:{}: the file holds a NUL byte, so it is not text; save it as UTF-8", source,
                   std::ranges::count(std::string_view(bytes).substr(0, nul), '\n') + 1);
  }
  return bytes;
}

}  // namespace berth::spec
