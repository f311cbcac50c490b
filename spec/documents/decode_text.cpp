#include <iconv.h>

#include <algorithm>
#include <cstdint>

#include "model/text.h"
#include "spec/documents/document.h"

namespace berth::spec {
namespace {

constexpr std::string_view utf8_bom = "\xEF\xBB\xBF";

// iconv takes the byte order from the mark, and drops it.
Result<std::string> from_utf16(std::string bytes, std::string_view source) {
  const iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    return invalid("{}: this system's iconv cannot read UTF-16; save the file as UTF-8", source);
  }
  std::string text(bytes.size() / 2 * 3, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv(converter, &in, &unread, &out, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  if (unread == 0) return text;
  return invalid(
      "{}:{}: the file starts as UTF-16, but a character here is broken or cut short; save it "
      "again, as UTF-8",
      source, std::ranges::count(text, '\n') + 1);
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

// Requires text that is not clean.
tl::unexpected<Error> refuse_text(std::string_view text, std::string_view source) {
  if (text.starts_with("\x1F\x8B") || text.starts_with("PK\x03\x04")) {
    return invalid("{}: the file is compressed or a spreadsheet; unpack it or save it as text",
                   source);
  }
  for (std::size_t number = 1;; ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    if (line.find('\0') != std::string_view::npos) {
      return invalid(
          "{}:{}: the file holds a NUL byte, so it is not text, or is UTF-16 without a byte order "
          "mark; save it as UTF-8",
          source, number);
    }
    if (!is_clean(line)) {
      return invalid("{}:{}: the text is not valid UTF-8; save the file as UTF-8", source, number);
    }
    text.remove_prefix(line.size() + 1);
  }
}

}  // namespace

Result<std::string> decode_text(std::string bytes, std::string_view source) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    BERTH_ASSIGN(bytes, from_utf16(std::move(bytes), source));
  }
  drop_boms_and_carriage_returns(bytes);
  // DOS ends a file with Ctrl-Z.
  if (bytes.ends_with('\x1A')) bytes.pop_back();
  if (!is_clean(bytes)) return refuse_text(bytes, source);
  return bytes;
}

}  // namespace berth::spec
