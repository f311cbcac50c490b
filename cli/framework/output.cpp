#include "cli/framework/output.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include <nlohmann/json.hpp>

#include "model/text.h"
#include "os/descriptor.h"

namespace berth::cli {
namespace {

std::size_t characters_in(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// JSON escapes only the controls below U+0020, and terminals obey U+0080 to U+009F too.
std::string json_for_terminals(const Json& value, int indent) {
  const std::string json = value.dump(indent, ' ', false, Json::error_handler_t::replace);
  std::string safe;
  safe.reserve(json.size());
  for (std::size_t i = 0; i < json.size(); ++i) {
    if (json[i] == '\xC2' && static_cast<unsigned char>(json[i + 1]) < 0xA0) {
      safe += printable(json.substr(i++, 2));
    } else {
      safe += json[i];
    }
  }
  return safe;
}

void write_remark(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

void add_output_option(Command& command, bool& json) {
  command
      .custom("-o,--output", "Print for people or for programs",
              [&json](const std::string& format) {
                json = format == "json";
                return Status();
              })
      .one_of({"table", "json"})
      .section = "Output flags";
}

bool try_print(std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stdout) == text.size() &&
         std::fflush(stdout) == 0;
}

void print_raw(std::string_view text) {
  if (try_print(text)) return;
  // A reader such as `head` that has seen enough needs no message.
  if (errno != EPIPE) {
    note("berth: cannot write the output: " + os::system_problem());
  }
  std::_Exit(1);
}

void print_line(std::string_view line) { print_raw(fmt::format("{}\n", line)); }

void print_json(const Json& value) { print_line(json_for_terminals(value, 2)); }

void print_json_line(const Json& value) { print_line(json_for_terminals(value, -1)); }

void note(std::string_view text) {
  std::string lines;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    lines += printable(text.substr(start, end - start)) + '\n';
    start = end + 1;
  }
  write_remark(lines);
}

void warn(std::string_view text) { note(fmt::format("warning: {}", text)); }

std::string with_commas(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string count_of(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

Table::Table(std::vector<std::string> headings) { rows_.push_back(std::move(headings)); }

void Table::add(std::vector<std::string> cells) {
  BERTH_CHECK(cells.size() == rows_.front().size());
  for (std::string& cell : cells) cell = cell.empty() ? "-" : printable(cell);
  rows_.push_back(std::move(cells));
}

std::string Table::text() const {
  std::vector<std::size_t> widths(rows_.front().size());
  for (const auto& row : rows_) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], characters_in(row[column]));
    }
  }
  std::string text;
  for (const auto& row : rows_) {
    for (std::size_t column = 0; column + 1 < row.size(); ++column) {
      text += row[column];
      text.append(widths[column] - characters_in(row[column]) + 2, ' ');
    }
    text += row.back() + '\n';
  }
  return text;
}

Progress::Progress(std::string label)
    : label_(std::move(label)),
      on_terminal_(isatty(STDERR_FILENO) != 0),
      next_draw_(std::chrono::steady_clock::now() + Duration(on_terminal_ ? 300 : 3000)) {}

void Progress::update(std::uint64_t done, std::uint64_t total, std::string_view detail) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + Duration(on_terminal_ ? 100 : 10'000);

  const std::string figures = fmt::format("{} of {}{}{}", with_commas(done), with_commas(total),
                                          detail.empty() ? "" : ", ", detail);
  if (!on_terminal_) return note(fmt::format("{}: {}", label_, figures));

  constexpr std::size_t bar_width = 20;
  const std::size_t filled = total == 0 ? 0 : std::min(done, total) * bar_width / total;
  const std::string line =
      fmt::format("{} [{:<{}}] {}", label_, std::string(filled, '#'), bar_width, figures);
  write_remark("\r\033[K" + clean_text(printable(line), terminal_columns() - 1));
  drawn_ = true;
}

void Progress::clear() {
  if (drawn_) write_remark("\r\033[K");
  drawn_ = false;
}

}  // namespace berth::cli
