#include "simulator/traces/sacct_values.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <absl/strings/str_split.h>

#include "model/text.h"
#include "simulator/traces/trace.h"
#include "spec/documents/scalars.h"

namespace berth::simulator {
namespace {

bool is_no_value(std::string_view text) {
  constexpr std::array<std::string_view, 6> words{"",          "Unknown",         "None",
                                                  "UNLIMITED", "Partition_Limit", "INVALID"};
  return std::ranges::any_of(words,
                             [&](auto word) { return spec::equal_ignoring_case(text, word); });
}

// A number that may end in K, M, G, T or P, which are powers of 1,024.
std::optional<double> parse_scaled(std::string_view text, double bare_unit, double most) {
  const std::size_t power =
      text.empty() ? std::string_view::npos : std::string_view("KMGTP").find(text.back());
  const bool is_bare = power == std::string_view::npos;
  if (!is_bare) text.remove_suffix(1);
  const double value =
      to_number<double>(text).value_or(NAN) * (is_bare ? bare_unit : std::pow(1024, power + 1));
  return value >= 0 && value <= most ? std::optional(value) : std::nullopt;
}

std::optional<double> parse_clock_seconds(std::string_view text) {
  const std::size_t dash = text.find('-');
  const bool has_days = dash != std::string_view::npos;
  const std::optional days = has_days ? to_number<std::uint32_t>(text.substr(0, dash)) : 0U;
  const std::vector<std::string> parts =
      absl::StrSplit(std::string(text.substr(has_days ? dash + 1 : 0)), ':');
  if (!days || parts.size() > 3 || parts.size() < (has_days ? 3U : 2U)) return std::nullopt;
  double seconds = 0;
  for (const std::string& part : parts) {
    const std::optional<double> number = to_number<double>(part);
    if (!number || *number < 0) return std::nullopt;
    seconds = seconds * 60 + *number;
  }
  return *days * 86400.0 + seconds;
}

}  // namespace

Result<std::optional<Duration>> parse_sacct_time(std::string_view text) {
  if (is_no_value(text)) return std::nullopt;
  // A smaller number is more likely a spreadsheet's count of days.
  constexpr std::uint32_t earliest_unix_time = 100'000'000;
  if (const auto seconds = to_number<std::uint32_t>(text); seconds >= earliest_unix_time) {
    return Duration(std::chrono::seconds(*seconds));
  }
  constexpr std::size_t date_size = 10;
  std::string spelt(text);
  if (spelt.size() > date_size && spelt[date_size] == ' ') spelt[date_size] = 'T';
  std::optional<Time> time = parse_time(spelt + 'Z');
  if (!time) time = parse_time(spelt);
  if (time && spelt.find('-') == 4) return time->time_since_epoch();
  return invalid(
      "{} is not a time like 2025-03-01T09:00:00; export with SLURM_TIME_FORMAT=standard",
      spec::quote(text));
}

Result<Duration> parse_sacct_span(std::string_view text, std::optional<Duration> raw_unit) {
  if (is_no_value(text)) return Duration(0);
  constexpr double most_seconds = 4e9;
  const double seconds = raw_unit ? to_number<double>(text).value_or(NAN) *
                                        std::chrono::duration<double>(*raw_unit).count()
                                  : parse_clock_seconds(text).value_or(NAN);
  if (seconds >= 0 && seconds <= most_seconds) return Duration(std::llround(seconds * 1000));
  return invalid("{} is not a length of time; write it like {}", spec::quote(text),
                 raw_unit ? "90" : "01:30:00 or 2-00:00:00");
}

Result<std::uint32_t> parse_sacct_count(std::string_view text) {
  if (text.empty()) return 0;
  const std::optional<double> count = parse_scaled(text, 1, max_trace_size);
  // Only a count with a suffix has been rounded.
  if (count && (*count == std::floor(*count) || text.ends_with('K'))) {
    return static_cast<std::uint32_t>(std::lround(*count));
  }
  return invalid("{} is not a count; give a whole number from 0 to {}", spec::quote(text),
                 max_trace_size);
}

Result<Tres> parse_tres(std::string_view text) {
  Tres tres;
  // A site may count GPUs by model, in all, or both ways.
  std::uint32_t gpus_by_model = 0;
  for (const std::string& entry : split_list(text)) {
    const std::size_t mark = entry.find('=');
    if (mark == std::string::npos) {
      return invalid("{} has no amount; write it like cpu=4,mem=8G,node=1", spec::quote(entry));
    }
    const std::string name = lower_case(entry.substr(0, mark));
    const std::string_view amount = std::string_view(entry).substr(mark + 1);
    if (name == "node") {
      BERTH_ASSIGN(tres.nodes, parse_sacct_count(amount));
    } else if (name == "cpu") {
      BERTH_ASSIGN(tres.cpus, parse_sacct_count(amount));
    } else if (name == "gres/gpu") {
      BERTH_ASSIGN(tres.gpus, parse_sacct_count(amount));
    } else if (name.starts_with("gres/gpu:")) {
      BERTH_ASSIGN(const std::uint32_t count, parse_sacct_count(amount));
      gpus_by_model = std::min(gpus_by_model + count, max_trace_size);
    } else if (name == "mem") {
      const std::optional<double> bytes = parse_scaled(amount, 1 << 20, 0x1p60);
      if (!bytes) return invalid("{} is not an amount; write it like mem=8G", spec::quote(entry));
      tres.memory_bytes = std::llround(*bytes);
    }
  }
  tres.gpus = std::max(tres.gpus, gpus_by_model);
  return tres;
}

}  // namespace berth::simulator
