#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "simulator/traces/rows.h"

// The header and the rows of what `sacct --parsable2` prints, with columns in any order.

namespace berth::simulator {

// Those that a replay uses.
enum class SacctColumn : std::uint8_t {
  job,
  cluster,
  name,
  user,
  group,
  account,
  partition,
  state,
  submit,
  eligible,
  start,
  end,
  elapsed,
  elapsed_seconds,
  limit,
  limit_minutes,
  nodes,
  cpus,
  tres,
  count,
};

class SacctTable {
 public:
  // Reads up to and including the header, if one is among the first lines.
  [[nodiscard]] static std::optional<SacctTable> find(LineReader& lines);

  [[nodiscard]] std::uint32_t header_line() const { return header_.line; }
  [[nodiscard]] bool has(SacctColumn column) const { return place(column).has_value(); }
  // As the header spells it. Requires that it has the column.
  [[nodiscard]] std::string_view title(SacctColumn column) const { return cell(header_, column); }
  // Empty if there is no such column.
  [[nodiscard]] std::string_view cell(const Row& row, SacctColumn column) const;
  // Whether sacct padded its columns with blanks, as it does without --parsable2.
  [[nodiscard]] bool is_padded() const { return separator_ == ' '; }

  // None for a blank line or a repeated header. An error gives the cause alone.
  [[nodiscard]] Result<std::vector<std::string>> cells_of(std::string_view line) const;

 private:
  SacctTable(Row header, char separator, bool is_resaved);

  [[nodiscard]] std::optional<std::size_t> place(SacctColumn column) const {
    return places_.at(static_cast<std::size_t>(column));
  }
  [[nodiscard]] Status rejoin_free_text(std::vector<std::string>& cells) const;

  Row header_;
  char separator_;
  // It has been through a spreadsheet. sacct itself quotes nothing and leaves no cell out.
  bool is_resaved_;
  std::array<std::optional<std::size_t>, static_cast<std::size_t>(SacctColumn::count)> places_;
};

}  // namespace berth::simulator
