#include "model/period.h"

namespace berth {

std::string_view to_text(Period period) {
  constexpr std::array names{"day", "week", "month"};
  return names.at(static_cast<std::size_t>(period));
}

std::optional<Period> parse_period(std::string_view text) {
  for (const Period period : all_periods) {
    if (text == to_text(period)) return period;
  }
  return std::nullopt;
}

Time start_of(Period period, Time time) {
  using namespace std::chrono;
  const sys_days today = floor<days>(time);
  if (period == Period::day) return today;
  if (period == Period::week) return today - (weekday(today) - Monday);
  const year_month_day date(today);
  return sys_days(date.year() / date.month() / 1);
}

Time end_of(Period period, Time time) {
  constexpr std::array most_days{1, 7, 31};
  const std::chrono::days length(most_days.at(static_cast<std::size_t>(period)));
  return start_of(period, start_of(period, time) + length);
}

}  // namespace berth
