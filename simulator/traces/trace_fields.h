#pragma once

#include <cstdint>
#include <string_view>

#include "model/time.h"
#include "simulator/traces/rows.h"

namespace berth::simulator {

// How far into a file its header or first job is looked for.
constexpr std::uint32_t max_preamble_lines = 1000;

// The cells of one row of a trace as values. An error names the file, the line and the field.
class TraceFields {
 public:
  // With `negative_is_unknown`, a negative value reads as zero instead of being refused.
  TraceFields(std::string_view source, const Row& row, char separator, bool negative_is_unknown)
      : source_(source),
        row_(row),
        separator_(separator),
        negative_is_unknown_(negative_is_unknown) {}

  // Empty past the row's end.
  [[nodiscard]] std::string_view text(std::size_t column) const;
  [[nodiscard]] Result<Duration> seconds(std::size_t column, std::string_view field) const;
  [[nodiscard]] Result<std::uint32_t> count(std::size_t column, std::string_view field) const;
  [[nodiscard]] tl::unexpected<Error> error(std::string_view problem) const;

 private:
  [[nodiscard]] Result<double> number(std::size_t column, std::string_view field,
                                      double most) const;

  std::string_view source_;
  const Row& row_;
  char separator_;
  bool negative_is_unknown_;
};

}  // namespace berth::simulator
