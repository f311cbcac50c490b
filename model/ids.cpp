#include "model/ids.h"

#include <array>

namespace berth {
namespace {

__extension__ using Bits = unsigned __int128;

constexpr std::string_view base32_digits = "0123456789abcdefghjkmnpqrstvwxyz";
constexpr std::string_view hex_digits = "0123456789abcdef";
// Each x is a digit.
constexpr std::string_view ulid_layout = "xxxxxxxxxxxxxxxxxxxxxxxxxx";
constexpr std::string_view uuid_layout = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

// Each digit in either case; -1 for any other character.
constexpr std::array<std::int8_t, 256> digit_values(std::string_view digits) {
  std::array<std::int8_t, 256> values{};
  values.fill(-1);
  for (std::size_t i = 0; i < digits.size(); ++i) {
    const auto digit = static_cast<unsigned char>(digits[i]);
    values.at(digit) = values.at(digit >= 'a' ? digit - 'a' + 'A' : digit) =
        static_cast<std::int8_t>(i);
  }
  return values;
}

template <int BitsPerDigit, typename AnyId>
std::string spell_id(AnyId id, std::string_view layout, std::string_view digits) {
  Bits bits = Bits(id.high) << 64U | id.low;
  std::string text(layout);
  for (auto place = text.rbegin(); place != text.rend(); ++place) {
    if (*place != 'x') continue;
    *place = digits[static_cast<std::size_t>(bits) % (1U << BitsPerDigit)];
    bits >>= BitsPerDigit;
  }
  return text;
}

template <int BitsPerDigit, typename AnyId>
std::optional<AnyId> read_id(std::string_view text, std::string_view layout,
                             const std::array<std::int8_t, 256>& values) {
  if (text.size() != layout.size()) return std::nullopt;
  Bits bits = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (layout[i] != 'x') {
      if (text[i] != layout[i]) return std::nullopt;
      continue;
    }
    const std::int8_t value = values[static_cast<unsigned char>(text[i])];
    if (value < 0 || bits >> (128 - BitsPerDigit) != 0) return std::nullopt;
    bits = bits << BitsPerDigit | static_cast<std::uint8_t>(value);
  }
  return AnyId{static_cast<std::uint64_t>(bits >> 64U), static_cast<std::uint64_t>(bits)};
}

}  // namespace

std::string to_text(JobId id) { return spell_id<5>(id, ulid_layout, base32_digits); }
std::string to_text(RunId id) { return spell_id<4>(id, uuid_layout, hex_digits); }

std::optional<JobId> parse_job_id(std::string_view text) {
  static constexpr auto values = digit_values(base32_digits);
  return read_id<5, JobId>(text, ulid_layout, values);
}

std::optional<RunId> parse_run_id(std::string_view text) {
  static constexpr auto values = digit_values(hex_digits);
  return read_id<4, RunId>(text, uuid_layout, values);
}

JobId IdSource::next_job(Time now) {
  advance(now);
  return {high_, low_};
}

JobId IdSource::next_array(std::uint32_t tasks, Time now) {
  advance(now);
  return {high_, std::exchange(low_, low_ + tasks)};
}

RunId IdSource::next_run(Time now) {
  advance(now);
  return {high_, low_};
}

// The bits are laid out as a version 7 UUID, which is also a valid ULID. Within a millisecond the
// low word counts up from a random start that leaves room for 2^61 ids.
void IdSource::advance(Time now) {
  const auto millis = static_cast<std::uint64_t>(now.time_since_epoch().count());
  if (high_ != 0 && millis <= high_ >> 16U) {
    ++low_;
    return;
  }
  high_ = millis << 16U | 0x7000U | (random_() & 0x0FFFU);
  low_ = std::uint64_t{1} << 63U | random_() >> 3U;
}

}  // namespace berth
