#include "model/text.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include <fmt/format.h>

namespace berth {
namespace {

// The length of the character that `text` starts with, or 0 if it is NUL or not UTF-8.
std::size_t character_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return lead == 0 ? 0 : 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = lead < 0xE0 ? 2 : (lead < 0xF0 ? 3 : 4);
  if (text.size() < length) return 0;
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0U) != 0x80) return 0;
  }
  const unsigned second = byte(1);
  const bool overlong = (lead == 0xE0 && second < 0xA0) || (lead == 0xF0 && second < 0x90);
  const bool surrogate = lead == 0xED && second > 0x9F;
  const bool past_unicode = lead == 0xF4 && second > 0x8F;
  return overlong || surrogate || past_unicode ? 0 : length;
}

// Line separators, and the controls that reverse the direction of what follows on the line.
std::optional<unsigned> layout_control_at(std::string_view text) {
  if (text.size() < 3 || text[0] != '\xE2') return std::nullopt;
  const unsigned point = 0x2000U | (text[1] & 0x3FU) << 6 | (text[2] & 0x3FU);
  const bool controls =
      (point >= 0x2028 && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
  return controls ? std::optional(point) : std::nullopt;
}

// Ignores case, and counts a swap of neighbours as one slip.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [&](std::size_t i, std::size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i - 1])) ==
           std::tolower(static_cast<unsigned char>(b[j - 1]));
  };
  std::vector<std::size_t> before(b.size() + 1);
  std::vector<std::size_t> last(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(last.begin(), last.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) {
        row[j] = std::min(row[j], before[j - 2] + 1);
      }
    }
    before.swap(last);
    last.swap(row);
  }
  return last.back();
}

}  // namespace

std::string clean_text(std::string_view text, std::size_t max_bytes) {
  if (text.size() <= max_bytes && is_clean(text)) return std::string(text);
  const std::string_view ellipsis = std::string_view("...").substr(0, max_bytes);
  std::string clean;
  clean.reserve(std::min(text.size(), max_bytes));
  std::size_t last_cut = 0;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    clean += length == 0 ? "\xEF\xBF\xBD" : text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
    if (clean.size() > max_bytes) return clean.substr(0, last_cut).append(ellipsis);
    if (clean.size() <= max_bytes - ellipsis.size()) last_cut = clean.size();
  }
  return clean;
}

bool is_clean(std::string_view text) {
  const auto is_ascii = [](unsigned char byte) { return byte > 0 && byte < 0x80; };
  text = {std::ranges::find_if_not(text, is_ascii), text.end()};
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string printable(std::string_view text) {
  const std::string clean = clean_text(text, std::string::npos);
  std::string shown;
  for (std::size_t i = 0; i < clean.size(); ++i) {
    const auto byte = static_cast<unsigned char>(clean[i]);
    if (byte == '\n') {
      shown += "\\n";
    } else if (byte == '\t') {
      shown += "\\t";
    } else if (byte < 0x20 || byte == 0x7F) {
      shown += fmt::format("\\x{:02x}", byte);
    } else if (byte == 0xC2 && static_cast<unsigned char>(clean[i + 1]) < 0xA0) {
      // Terminals obey U+0080 to U+009F too.
      shown += fmt::format("\\u{:04x}", static_cast<unsigned char>(clean[++i]));
    } else if (const auto point = layout_control_at(std::string_view(clean).substr(i))) {
      shown += fmt::format("\\u{:04x}", *point);
      i += 2;
    } else {
      shown += clean[i];
    }
  }
  return shown;
}

std::optional<std::string> nearest(std::string_view word, std::span<const std::string> candidates) {
  std::optional<std::string> best;
  std::size_t best_distance = std::max<std::size_t>(word.size() / 3, 1) + 1;
  for (const std::string& candidate : candidates) {
    if (word.size() >= candidate.size() + best_distance) continue;
    // As gpu is to nvidia.com/gpu.
    if (candidate.ends_with(fmt::format("/{}", word))) return candidate;
    const std::size_t distance = edit_distance(word, candidate);
    if (distance >= best_distance) continue;
    best = candidate;
    best_distance = distance;
  }
  return best;
}

std::string csv_cell(std::string_view text) {
  const bool is_formula =
      text.find_first_of("\t\r\n") == 0 || trimmed(text).find_first_of("=+-@") == 0;
  std::string cell = is_formula ? "'" : "";
  for (const char each : text) cell.append(each == '"' ? 2 : 1, each);
  // Some spreadsheets split at semicolons or tabs.
  return text.find_first_of(",;\"\t\r\n") == std::string_view::npos ? cell : '"' + cell + '"';
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  const std::size_t first = text.find_first_not_of(spaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(spaces) - first + 1);
}

std::string without_final_slashes(std::string_view url) {
  return std::string(url.substr(0, url.find_last_not_of('/') + 1));
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::vector<std::string> split_list(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    if (!trimmed(part).empty()) parts.emplace_back(trimmed(part));
  }
  return parts;
}

}  // namespace berth
