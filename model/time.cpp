#include "model/time.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <absl/time/time.h>

#include "model/text.h"

namespace berth {
namespace {

struct TimeUnit {
  std::string_view name;
  double millis;
};

constexpr std::array<TimeUnit, 8> time_units{{{"d", 86'400'000},
                                              {"h", 3'600'000},
                                              {"m", 60'000},
                                              {"s", 1000},
                                              {"ms", 1},
                                              {"us", 1e-3},
                                              {"\xC2\xB5s", 1e-3},
                                              {"ns", 1e-6}}};

// A hundred years, which leaves room to add it to any time.
constexpr double longest_millis = 3.16e12;

std::optional<double> sum_duration_parts(std::string_view text) {
  constexpr std::string_view numerals = "0123456789.";
  if (text.empty()) return std::nullopt;
  double millis = 0;
  while (!text.empty()) {
    const std::string_view number = text.substr(0, text.find_first_not_of(numerals));
    text.remove_prefix(number.size());
    const std::string_view name = text.substr(0, text.find_first_of(numerals));
    text.remove_prefix(name.size());

    const auto count = to_number<double>(number);
    const auto* unit = std::ranges::find(time_units, name, &TimeUnit::name);
    if (!count || unit == time_units.end()) return std::nullopt;
    millis += *count * unit->millis;
  }
  return millis;
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  if (text == "0") return Duration(0);
  const std::optional<double> millis = sum_duration_parts(text);
  if (!millis || *millis > longest_millis) {
    return invalid("\"{}\" is not a duration; write a number and a unit, such as 90s, 15m or 2h30m",
                   printable(clean_text(text, 60)));
  }
  return Duration(std::max<std::int64_t>(std::llround(*millis), *millis > 0 ? 1 : 0));
}

std::string format_duration(Duration duration) {
  if (duration < Duration(0)) return "-" + format_duration(-duration);
  const std::int64_t millis = duration.count();
  if (millis == 0) return "0s";
  if (millis < 1000) return fmt::format("{}ms", millis);
  std::size_t index = 0;
  const auto size = [](std::size_t i) {
    return static_cast<std::int64_t>(time_units.at(i).millis);
  };
  while (millis < size(index)) ++index;
  std::string text = fmt::format("{}{}", millis / size(index), time_units.at(index).name);
  const std::int64_t rest = millis % size(index) / size(index + 1);
  if (rest != 0 && size(index) > 1000)
    text += fmt::format("{}{}", rest, time_units.at(index + 1).name);
  return text;
}

std::optional<Time> parse_time(std::string_view text) {
  absl::Time time;
  const bool parsed = absl::ParseTime(absl::RFC3339_full, std::string(text), &time, nullptr);
  if (!parsed || time == absl::InfiniteFuture() || time == absl::InfinitePast()) {
    return std::nullopt;
  }
  return Time(Duration(absl::ToUnixMillis(time)));
}

std::string format_time(Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ",
                          absl::FromUnixMillis(time.time_since_epoch().count()),
                          absl::UTCTimeZone());
}

}  // namespace berth
