#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "model/time.h"

// Days, weeks and months of the calendar, in UTC. A week begins on Monday.

namespace berth {

enum class Period : std::uint8_t { day, week, month };

inline constexpr std::array<Period, 3> all_periods{Period::day, Period::week, Period::month};

[[nodiscard]] std::string_view to_text(Period period);
[[nodiscard]] std::optional<Period> parse_period(std::string_view text);

// Of the period in which `time` lies.
[[nodiscard]] Time start_of(Period period, Time time);
[[nodiscard]] Time end_of(Period period, Time time);

}  // namespace berth
