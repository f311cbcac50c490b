#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "model/error.h"

namespace berth {

using Duration = std::chrono::milliseconds;
// In stored records, the epoch `Time{}` means "has not happened".
using Time = std::chrono::sys_time<Duration>;

// Reads Go's spelling, such as 90s, 1.5h or 2h45m, and also days (7d).
[[nodiscard]] Result<Duration> parse_duration(std::string_view text);

// For people, with at most two units: 250ms, 45s, 2h5m, 3d4h.
[[nodiscard]] std::string format_duration(Duration duration);

// RFC 3339. Digits past the millisecond are dropped.
[[nodiscard]] std::optional<Time> parse_time(std::string_view text);
[[nodiscard]] std::string format_time(Time time);

}  // namespace berth
