#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace berth {

// The most diagnostic text that is kept with a job or a run.
constexpr std::size_t max_message_bytes = 4096;

// Makes outside text safe to store and send: NUL and invalid UTF-8 become U+FFFD, and text over
// `max_bytes` is cut between characters and ends in "...".
[[nodiscard]] std::string clean_text(std::string_view text,
                                     std::size_t max_bytes = max_message_bytes);

// Whether `text` is valid UTF-8 without NUL. Names are refused rather than cleaned.
[[nodiscard]] bool is_clean(std::string_view text);

// Clean text on one line, with control characters spelt out so that a terminal cannot obey them.
[[nodiscard]] std::string printable(std::string_view text);

// As one cell of a CSV file. A spreadsheet would take text such as =1+1 for a formula, so that gets
// an apostrophe.
[[nodiscard]] std::string csv_cell(std::string_view text);

// The candidate that `word` is most likely a misspelling of, if any is close.
[[nodiscard]] std::optional<std::string> nearest(std::string_view word,
                                                 std::span<const std::string> candidates);

[[nodiscard]] std::string_view trimmed(std::string_view text);
[[nodiscard]] std::string without_final_slashes(std::string_view url);

// Changes ASCII letters only.
[[nodiscard]] std::string lower_case(std::string_view text);

// Nothing unless all of `text` is one number that fits.
template <typename Number, typename... Base>
[[nodiscard]] std::optional<Number> to_number(std::string_view text, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// Splits at `separator`, trims spaces and drops empty parts.
[[nodiscard]] std::vector<std::string> split_list(std::string_view text, char separator = ',');

}  // namespace berth
