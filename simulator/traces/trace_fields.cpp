#include "simulator/traces/trace_fields.h"

#include <cmath>

#include "simulator/traces/trace.h"

namespace berth::simulator {

std::string_view TraceFields::text(std::size_t column) const {
  return column < row_.cells.size() ? std::string_view(row_.cells[column]) : std::string_view();
}

tl::unexpected<Error> TraceFields::error(std::string_view problem) const {
  return invalid("{}:{}: {}", source_, row_.line, problem);
}

Result<double> TraceFields::number(std::size_t column, std::string_view field, double most) const {
  Result<double> value = parse_cell_number(text(column), separator_);
  if (!value) return error(fmt::format("{}: {}", field, value.error().message));
  if (*value < 0 && negative_is_unknown_) return 0.0;
  if (*value < 0 || *value > most) {
    return error(fmt::format("{}: {} is out of range; give a number from 0 to {:.0f}", field,
                             text(column), most));
  }
  return value;
}

Result<Duration> TraceFields::seconds(std::size_t column, std::string_view field) const {
  // Unix time in seconds is below this, and in milliseconds above it.
  constexpr double most_seconds = 4e9;
  BERTH_ASSIGN(const double value, number(column, field, most_seconds));
  return Duration(std::llround(value * 1000));
}

Result<std::uint32_t> TraceFields::count(std::size_t column, std::string_view field) const {
  BERTH_ASSIGN(const double value, number(column, field, max_trace_size));
  if (value != std::floor(value)) {
    return error(fmt::format("{}: {} is a fraction; give a whole number", field, text(column)));
  }
  return static_cast<std::uint32_t>(value);
}

}  // namespace berth::simulator
