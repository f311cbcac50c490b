#include "spec/documents/scalars.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include <absl/strings/ascii.h>

#include "model/text.h"

namespace berth::spec {
namespace {

std::optional<Wide> parse_whole_digits(std::string_view text) {
  int base = 10;
  if (text.starts_with("0x") || text.starts_with("0o")) {
    base = text[1] == 'x' ? 16 : 8;
    text.remove_prefix(2);
  } else if (text.starts_with('0') && text.find_first_not_of("01234567") == std::string::npos) {
    // As Kubernetes reads `defaultMode: 0644`.
    base = 8;
  }
  return to_number<std::uint64_t>(text, base);
}

// The Kubernetes spelling of 4GB, 4 GiB, 512mb or 1,5Gi.
std::optional<std::string> respell_quantity(std::string_view text) {
  std::string number(text.substr(0, text.find_first_not_of("0123456789.,")));
  std::string unit;
  for (const char c : text.substr(number.size())) {
    if (c != ' ') unit += absl::ascii_toupper(c);
  }
  if (number.find(',') + 4 != number.size()) std::ranges::replace(number, ',', '.');
  std::erase(number, ',');
  if (number.empty() || !parse_quantity(number)) return std::nullopt;
  if (unit.ends_with('B')) unit.pop_back();
  if (unit.size() == 2 && unit[1] == 'I') unit.pop_back();
  if (unit.empty() || unit == "CORE" || unit == "CORES") return number;
  if (unit.size() > 1 || std::string_view("KMGTP").find(unit[0]) == std::string_view::npos) {
    return std::nullopt;
  }
  return number + unit + 'i';
}

}  // namespace

std::string quote(std::string_view text) {
  return fmt::format("\"{}\"", printable(clean_text(text, 80)));
}

Result<bool> parse_bool(std::string_view text) {
  for (const std::string_view word : {"true", "yes", "on"}) {
    if (equal_ignoring_case(text, word)) return true;
  }
  for (const std::string_view word : {"false", "no", "off"}) {
    if (equal_ignoring_case(text, word)) return false;
  }
  return invalid("{} is neither true nor false", quote(text));
}

Result<Wide> parse_integer(std::string_view text, Wide least, Wide most) {
  const bool negative = text.starts_with('-');
  std::optional<Wide> number =
      parse_whole_digits(text.substr(negative || text.starts_with('+') ? 1 : 0));
  if (number && negative) number = -*number;
  if (!number) {
    const Result<double> real = parse_number(text);
    if (!real || *real != std::floor(*real))
      return invalid("{} is not a whole number", quote(text));
    // Past 2^53 the digits are no longer exact.
    if (std::abs(*real) <= 0x1p53) number = static_cast<Wide>(*real);
  }
  if (!number || *number < least || *number > most) {
    return invalid("{} is out of range; give a number from {} to {}", quote(text), least, most);
  }
  return *number;
}

Result<double> parse_number(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with('+') ? 1 : 0);
  const double number = to_number<double>(digits).value_or(NAN);
  if (!std::isfinite(number)) {
    return invalid("{} is not a number; write it like 2 or 0.25", quote(text));
  }
  return number;
}

Result<Quantity> parse_typed_quantity(std::string_view text) {
  Result<Quantity> quantity = parse_quantity(text);
  if (quantity) return quantity;
  const std::optional<std::string> meant = respell_quantity(text);
  if (!meant || *meant == text) return quantity;
  return invalid("{} is not a quantity; did you mean {}?", quote(text), *meant);
}

Result<Quantity> parse_typed_quantity(std::string_view resource, std::string_view text) {
  BERTH_ASSIGN(const Quantity quantity, parse_typed_quantity(text));
  if (quantity.nanos < 0) return invalid("{} is negative; give zero or more", quote(text));
  // Go programs spell 1.1Gi as 1181116006400m, so only a tiny amount is taken for a slip.
  if (text.ends_with('m') && quantity.nanos > 0 && quantity.nanos < nanos_per_unit << 20 &&
      units_per_whole(resource) == 1) {
    return invalid("{} is {} bytes, since m means a thousandth; did you mean {}Mi?", quote(text),
                   to_decimal(quantity), text.substr(0, text.size() - 1));
  }
  return quantity;
}

Result<Amount> parse_typed_amount(std::string_view resource, std::string_view text) {
  BERTH_ASSIGN(const Quantity quantity, parse_typed_quantity(resource, text));
  return to_amount(resource, quantity);
}

Status expect_kind(Value value, ValueKind kind) {
  if (value.kind() == kind) return {};
  constexpr std::array<std::string_view, 4> names{"nothing", "a single value", "a list",
                                                  "a map of keys"};
  const std::string_view hint =
      kind == ValueKind::list  ? "; start each item with \"- \", or write [a, b]"
      : kind == ValueKind::map ? "; write \"key: value\" lines, indented alike"
      : value.is_null()        ? "; write \"\" for empty text, and put null or ~ in quotes"
                               : "; if it is text, put it in quotes";
  return value.error("expected {}, but found {}{}", names.at(static_cast<std::size_t>(kind)),
                     names.at(static_cast<std::size_t>(value.kind())), hint);
}

}  // namespace berth::spec
