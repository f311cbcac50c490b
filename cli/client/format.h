#pragma once

#include <map>
#include <string>
#include <string_view>

#include <fmt/ranges.h>
#include <google/protobuf/map.h>
#include <google/protobuf/timestamp.pb.h>

#include "berth/v1/jobs.pb.h"
#include "cli/framework/output.h"

// How values from the wire are spelt for people, and in `-o json`.

namespace berth::cli {

using TextMap = google::protobuf::Map<std::string, std::string>;

template <typename Value>
[[nodiscard]] std::map<std::string, Value> sorted(
    const google::protobuf::Map<std::string, Value>& entries) {
  return {entries.begin(), entries.end()};
}

[[nodiscard]] std::string state_name(api::JobState state);
[[nodiscard]] std::string state_name(api::JobRunState state);
[[nodiscard]] bool has_ended(api::JobState state);
// With the index for a task: sweep_17. Empty if it has no name and is no task.
[[nodiscard]] std::string display_name(const v1::JobSummary& job);

// Null stands for empty text, and for a time that has not come.
[[nodiscard]] Json text_json(const std::string& text);
[[nodiscard]] Json time_json(const google::protobuf::Timestamp& time);
[[nodiscard]] Json amounts_json(const TextMap& amounts);
// In the spelling of job and queue files.
[[nodiscard]] Json message_json(const google::protobuf::Message& message);

// How long ago: "5m3s". Empty for a time that has not come.
[[nodiscard]] std::string age(const google::protobuf::Timestamp& time);
// "cpu=4 memory=8Gi".
[[nodiscard]] std::string amounts_text(const TextMap& amounts);
// "3/8", or empty if there is none of the resource.
[[nodiscard]] std::string used_of(std::string_view resource, const TextMap& used,
                                  const TextMap& total);
[[nodiscard]] std::string percent(double fraction);

template <typename Range>
[[nodiscard]] std::string comma_list(Range&& items) {
  return fmt::format("{}", fmt::join(items, ", "));
}

// Prints "Label:  value", unless the value is empty.
void print_field(std::string_view label, std::string_view value);

// Splits "KEY=VALUE" at the first "=".
[[nodiscard]] Result<std::pair<std::string, std::string>> split_assignment(const std::string& text);

// As a shell would need it typed.
[[nodiscard]] std::string shell_word(std::string_view text);

}  // namespace berth::cli
