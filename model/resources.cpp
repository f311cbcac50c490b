#include "model/resources.h"

#include <array>
#include <limits>

#include "model/text.h"

namespace berth {
namespace {

constexpr std::array<std::string_view, 7> binary_suffixes{"", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};

std::string format_bytes_exactly(Wide bytes) {
  constexpr std::array<std::string_view, 7> decimal_suffixes{"", "k", "M", "G", "T", "P", "E"};
  const bool binary = bytes % 1024 == 0 && bytes % 1'000'000'000 != 0;
  const int base = binary ? 1024 : 1000;
  std::size_t step = 0;
  for (; bytes != 0 && bytes % base == 0 && step + 1 < binary_suffixes.size(); ++step) {
    bytes /= base;
  }
  return fmt::format("{}{}", bytes, (binary ? binary_suffixes : decimal_suffixes).at(step));
}

std::string format_bytes_roughly(Wide bytes) {
  auto size = static_cast<double>(bytes);
  std::size_t step = 0;
  for (; size >= 1024 && step + 1 < binary_suffixes.size(); ++step) size /= 1024;
  return fmt::format("{:.4g}{}", size, step == 0 ? " bytes" : binary_suffixes.at(step));
}

}  // namespace

Amount units_per_whole(std::string_view resource) {
  const bool in_bytes = resource == resource::memory || resource == resource::storage ||
                        resource.starts_with("hugepages-");
  return in_bytes ? 1 : 1000;
}

std::string name_hours(std::string_view resource) {
  if (resource == resource::gpu) return "GPU hours";
  if (resource == resource::cpu) return "CPU hours";
  return fmt::format("{}hours of {}", units_per_whole(resource) == 1 ? "GiB " : "", resource);
}

Result<Amount> to_amount(std::string_view resource, Quantity quantity) {
  if (quantity.nanos < 0) {
    return invalid("{} of {} is negative; give zero or more", to_decimal(quantity),
                   printable(resource));
  }
  const Wide nanos_per_amount = nanos_per_unit / units_per_whole(resource);
  const Wide amount = (quantity.nanos + nanos_per_amount - 1) / nanos_per_amount;
  // Kubernetes caps 9Ei at exactly the largest value, so that value is no true amount either.
  if (amount >= std::numeric_limits<Amount>::max()) {
    return invalid("{} of {} is too large for a 64-bit amount; check its suffix",
                   to_decimal(quantity), printable(resource));
  }
  return static_cast<Amount>(amount);
}

Result<Amount> parse_amount(std::string_view resource, std::string_view text) {
  BERTH_ASSIGN(const Quantity quantity, parse_quantity(text));
  return to_amount(resource, quantity);
}

std::string format_amount(std::string_view resource, Wide amount) {
  if (units_per_whole(resource) == 1) return format_bytes_exactly(amount);
  return amount % 1000 == 0 ? fmt::format("{}", amount / 1000) : fmt::format("{}m", amount);
}

std::string describe_amount(std::string_view resource, Wide amount) {
  if (units_per_whole(resource) == 1) {
    return fmt::format("{} of {}", format_bytes_roughly(amount), resource);
  }
  const std::string count = to_decimal(Quantity{amount * (nanos_per_unit / 1000)});
  const std::string_view plural = amount == 1000 ? "" : "s";
  if (resource == resource::cpu) return fmt::format("{} CPU{}", count, plural);
  if (resource == resource::gpu) return fmt::format("{} GPU{}", count, plural);
  if (resource == resource::pods) return fmt::format("{} pod slot{}", count, plural);
  return fmt::format("{} of {}", count, resource);
}

double to_whole_units(std::string_view resource, Wide amount) {
  return static_cast<double>(amount) / static_cast<double>(units_per_whole(resource));
}

}  // namespace berth
