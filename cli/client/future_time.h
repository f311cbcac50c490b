#pragma once

#include <string>
#include <string_view>

#include "model/error.h"
#include "model/time.h"

// Times to come, as people type and read them. They are local unless a zone is given.

namespace berth::cli {

// Takes "now", "in 2h", "2h", "08:00", "8pm", "tomorrow 08:00", "next tuesday", "2030-01-31 08:00"
// and RFC 3339, each time of day perhaps with a zone: UTC, +02:00 or Europe/Paris. A bare span
// counts from `base`, and a weekday or a bare time of day is the first after it. "next" rules
// out today. A time without a zone takes that of `base_text`, which is how `base` was typed.
[[nodiscard]] Result<Time> read_future_time(std::string_view text, Time now, Time base,
                                            std::string_view base_text = {});

// "Tue 2030-01-01 08:00 CET".
[[nodiscard]] std::string local_time_text(Time time);

}  // namespace berth::cli
