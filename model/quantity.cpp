#include "model/quantity.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>

#include "model/text.h"

namespace berth {
namespace {

constexpr std::int64_t most_nano_digits = 30;

// The suffix stands for 10^tens * 1024^kibis.
struct Scale {
  std::int64_t tens = 0;
  int kibis = 0;
};

std::optional<Scale> parse_scale(std::string_view suffix) {
  if (suffix.empty()) return Scale{};
  if (suffix.size() == 1) {
    const auto step = std::string_view("num\0kMGTPE", 10).find(suffix[0]);
    if (step == std::string_view::npos || suffix[0] == '\0') return std::nullopt;
    return Scale{.tens = (static_cast<std::int64_t>(step) - 3) * 3};
  }
  if (suffix.size() == 2 && suffix[1] == 'i') {
    const auto step = std::string_view("KMGTPE").find(suffix[0]);
    if (step == std::string_view::npos) return std::nullopt;
    return Scale{.kibis = static_cast<int>(step) + 1};
  }
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  suffix.remove_prefix(suffix[1] == '+' && suffix.substr(2, 1) != "-" ? 2 : 1);
  const auto exponent = to_number<std::int32_t>(suffix);
  if (!exponent) return std::nullopt;
  return Scale{.tens = *exponent};
}

std::string_view take_digits(std::string_view& text) {
  const auto is_digit = [](char character) { return character >= '0' && character <= '9'; };
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

// Works on the digits, since 0.000000000001Ki must be scaled before it is rounded.
void multiply_by_1024(std::string& digits) {
  int carry = 0;
  for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
    carry += (*digit - '0') * 1024;
    *digit = static_cast<char>('0' + carry % 10);
    carry /= 10;
  }
  if (carry != 0) digits.insert(0, std::to_string(carry));
}

// digits * 10^tens, rounded up, or nothing if it is too large. `digits` has no leading zero.
std::optional<Wide> scale_digits(std::string_view digits, std::int64_t tens) {
  if (digits.empty()) return 0;
  const std::int64_t whole_digits = std::ssize(digits) + tens;
  if (whole_digits > most_nano_digits) return std::nullopt;
  Wide value = 0;
  for (std::int64_t i = 0; i < whole_digits; ++i) {
    value = value * 10 + (i < std::ssize(digits) ? digits[i] - '0' : 0);
  }
  const auto first_dropped = static_cast<std::size_t>(std::max<std::int64_t>(whole_digits, 0));
  return digits.find_first_not_of('0', first_dropped) == std::string_view::npos ? value : value + 1;
}

// Nearly every quantity is a short whole number with a common suffix, which cannot overflow.
std::optional<Quantity> parse_plain_quantity(std::string_view text) {
  const std::string_view digits = take_digits(text);
  const std::optional<Scale> scale = parse_scale(text);
  if (digits.empty() || !scale || scale->tens < -9 || scale->tens > 0 ||
      std::ssize(digits) + 3 * std::int64_t{scale->kibis} > 18) {
    return std::nullopt;
  }
  std::int64_t units = 0;
  for (const char digit : digits) units = units * 10 + (digit - '0');
  std::int64_t nanos_each = 1;
  for (std::int64_t tens = -9; tens < scale->tens; ++tens) nanos_each *= 10;
  return Quantity{Wide{units << (10 * scale->kibis)} * nanos_each};
}

}  // namespace

Result<Quantity> parse_quantity(std::string_view text) {
  if (const std::optional<Quantity> plain = parse_plain_quantity(text)) return *plain;
  std::string_view rest = text;
  const bool negative = rest.starts_with('-');
  if (negative || rest.starts_with('+')) rest.remove_prefix(1);
  std::string digits(take_digits(rest));
  std::string_view fraction;
  if (rest.starts_with('.')) {
    rest.remove_prefix(1);
    fraction = take_digits(rest);
    digits += fraction;
  }
  const std::optional<Scale> scale = parse_scale(rest);
  if (digits.empty() || !scale) {
    return invalid(
        "\"{}\" is not a quantity; write a number with an optional suffix, such as 2, "
        "500m or 4Gi",
        printable(clean_text(text, 60)));
  }

  digits.erase(0, digits.find_first_not_of('0'));
  for (int i = 0; i < scale->kibis; ++i) multiply_by_1024(digits);
  std::optional<Wide> nanos = scale_digits(digits, scale->tens + 9 - std::ssize(fraction));
  if (scale->kibis > 0) {
    const Wide cap = std::numeric_limits<std::int64_t>::max() * nanos_per_unit;
    nanos = std::min(nanos.value_or(cap), cap);
  }
  if (!nanos) {
    return invalid("the quantity \"{}\" is too large; check its suffix", clean_text(text, 60));
  }
  return Quantity{negative ? -*nanos : *nanos};
}

std::string to_decimal(Quantity quantity) {
  const Wide size = quantity.nanos < 0 ? -quantity.nanos : quantity.nanos;
  std::string text = fmt::format("{}{}.{:09}", quantity.nanos < 0 ? "-" : "", size / nanos_per_unit,
                                 static_cast<std::int64_t>(size % nanos_per_unit));
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace berth
