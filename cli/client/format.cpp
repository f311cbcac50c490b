#include "cli/client/format.h"

#include <algorithm>
#include <cctype>

#include <nlohmann/json.hpp>

#include "model/resources.h"
#include "model/text.h"
#include "os/clock.h"
#include "spec/documents/scalars.h"
#include "spec/wire/proto_json.h"
#include "spec/wire/wire_values.h"

namespace berth::cli {
namespace {

// Sizes are rounded, since nodes report them to the kibibyte.
std::string short_amount(std::string_view resource, const TextMap& amounts) {
  const auto entry = amounts.find(std::string(resource));
  if (entry == amounts.end()) return "0";
  const Result<Quantity> quantity = parse_quantity(entry->second);
  if (!quantity) return entry->second;
  if (units_per_whole(resource) != 1) return to_decimal(*quantity);

  double size = static_cast<double>(quantity->nanos) / static_cast<double>(nanos_per_unit);
  std::string_view unit;
  for (const char* larger : {"Ki", "Mi", "Gi", "Ti", "Pi"}) {
    if (size < 1024) break;
    size /= 1024;
    unit = larger;
  }
  return size < 100 ? fmt::format("{:.3g}{}", size, unit) : fmt::format("{:.0f}{}", size, unit);
}

}  // namespace

std::string state_name(api::JobState state) { return lower_case(api::JobState_Name(state)); }

std::string state_name(api::JobRunState state) {
  if (state == api::RUNS_STATE_LEASE_RETURNED) return "returned";
  if (state == api::RUN_STATE_LEASE_EXPIRED) return "lost";
  const std::string name = api::JobRunState_Name(state);
  return lower_case(name.substr(name.rfind('_') + 1));
}

std::string display_name(const v1::JobSummary& job) {
  return job.has_array_index() ? fmt::format("{}_{}", job.name(), job.array_index()) : job.name();
}

bool has_ended(api::JobState state) {
  return state == api::SUCCEEDED || state == api::FAILED || state == api::CANCELLED ||
         state == api::PREEMPTED || state == api::REJECTED;
}

Json text_json(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json time_json(const google::protobuf::Timestamp& time) {
  return time.seconds() == 0 ? Json() : Json(format_time(spec::to_time(time)));
}

Json amounts_json(const TextMap& amounts) { return sorted(amounts); }

Json message_json(const google::protobuf::Message& message) {
  return Json::parse(spec::to_json(message, {.text_times = true}));
}

std::string age(const google::protobuf::Timestamp& time) {
  if (time.seconds() == 0) return "";
  const Duration passed = std::max(os::now() - spec::to_time(time), Duration(0));
  if (passed < std::chrono::seconds(1)) return "0s";
  return format_duration(std::chrono::floor<std::chrono::seconds>(passed));
}

std::string amounts_text(const TextMap& amounts) {
  std::string text;
  for (const auto& [name, amount] : sorted(amounts)) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, amount);
  }
  return text;
}

std::string used_of(std::string_view resource, const TextMap& used, const TextMap& total) {
  const std::string whole = short_amount(resource, total);
  return whole == "0" ? "" : short_amount(resource, used) + "/" + whole;
}

std::string percent(double fraction) {
  if (fraction > 0 && fraction < 0.01) return "<1%";
  if (fraction >= 0.995 && fraction < 1 - 1e-9) return ">99%";
  return fmt::format("{:.0f}%", fraction * 100);
}

void print_field(std::string_view label, std::string_view value) {
  if (value.empty()) return;
  print_line(fmt::format("{:<20}{}", fmt::format("{}: ", label), printable(value)));
}

Result<std::pair<std::string, std::string>> split_assignment(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos) {
    return invalid("{} is not of the form NAME=VALUE", spec::quote(text));
  }
  return std::pair(text.substr(0, equals), text.substr(equals + 1));
}

std::string shell_word(std::string_view text) {
  const bool plain = std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("-_./:=,@+").find(letter) != std::string::npos;
  });
  if (plain && !text.empty()) return std::string(text);
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

}  // namespace berth::cli
