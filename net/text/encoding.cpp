#include "net/text/encoding.h"

#include <algorithm>
#include <cctype>
#include <memory>

#include <absl/strings/escaping.h>
#include <zlib.h>

#include "model/text.h"

namespace berth::net {
namespace {

absl::string_view abseil_view(std::string_view text) { return {text.data(), text.size()}; }

}  // namespace

std::string to_base64(std::string_view bytes) { return absl::Base64Escape(abseil_view(bytes)); }

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes;
  if (!absl::Base64Unescape(abseil_view(text), &bytes)) return std::nullopt;
  return bytes;
}

std::string to_base64url(std::string_view bytes) {
  return absl::WebSafeBase64Escape(abseil_view(bytes));
}

std::optional<std::string> from_base64url(std::string_view text) {
  std::string bytes;
  if (!absl::WebSafeBase64Unescape(abseil_view(text), &bytes)) return std::nullopt;
  return bytes;
}

std::string url_encode(std::string_view text) {
  std::string encoded;
  for (const unsigned char c : text) {
    if (std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_' || c == '~') {
      encoded += static_cast<char>(c);
    } else {
      encoded += fmt::format("%{:02X}", c);
    }
  }
  return encoded;
}

std::optional<std::string> percent_decode(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      decoded += text[i];
      continue;
    }
    if (i + 2 >= text.size()) return std::nullopt;
    const auto byte = to_number<unsigned char>(text.substr(i + 1, 2), 16);
    if (!byte) return std::nullopt;
    decoded += static_cast<char>(*byte);
    i += 2;
  }
  return decoded;
}

std::string encode_form(const Form& form) {
  std::string text;
  for (const auto& [name, value] : form) {
    if (!text.empty()) text += '&';
    text += url_encode(name) + '=' + url_encode(value);
  }
  return text;
}

std::optional<Form> decode_form(std::string_view text) {
  Form form;
  for (std::string& entry : split_list(text, '&')) {
    std::ranges::replace(entry, '+', ' ');
    const std::size_t equals = entry.find('=');
    auto name = percent_decode(entry.substr(0, equals));
    auto value = percent_decode(equals == std::string::npos ? "" : entry.substr(equals + 1));
    if (!name || !value) return std::nullopt;
    form.emplace_back(std::move(*name), std::move(*value));
  }
  return form;
}

Result<std::string> gunzip(std::string_view bytes, std::size_t max_bytes) {
  constexpr int gzip_framing = 16;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + gzip_framing) != Z_OK) {
    return fail(ErrorCode::resource_exhausted, "the server is out of memory; try again later");
  }
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, &inflateEnd);
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream.avail_in = bytes.size();

  std::string plain;
  int outcome = Z_OK;
  while (outcome == Z_OK && stream.total_out <= max_bytes) {
    plain.resize(std::min(max_bytes + 1, std::max(plain.size(), bytes.size()) * 4 + 64));
    stream.next_out = reinterpret_cast<Bytef*>(plain.data()) + stream.total_out;
    stream.avail_out = plain.size() - stream.total_out;
    outcome = inflate(&stream, Z_NO_FLUSH);
    // Gzip files that were joined are one gzip file.
    while (outcome == Z_STREAM_END && stream.avail_in > 0) {
      const uLong total = stream.total_out;
      inflateReset(&stream);
      stream.total_out = total;
      outcome = inflate(&stream, Z_NO_FLUSH);
    }
    if (stream.avail_out > 0) break;
  }
  if (stream.total_out > max_bytes) {
    return fail(ErrorCode::resource_exhausted,
                "after gunzip the request is over the limit of {} bytes; send it in smaller parts",
                max_bytes);
  }
  if (outcome != Z_STREAM_END || stream.avail_in > 0) {
    return invalid("the request's gzip data is damaged or cut short");
  }
  plain.resize(stream.total_out);
  return plain;
}

}  // namespace berth::net
