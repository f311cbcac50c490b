#include "cli/framework/command.h"

#include <cmath>

#include <fmt/ranges.h>

#include "model/text.h"

namespace berth::cli {

Status read_value(const std::string& text, std::string& value) {
  value = text;
  return {};
}

Status read_value(const std::string& text, double& value) {
  value = to_number<double>(text).value_or(NAN);
  if (!std::isfinite(value)) return invalid("\"{}\" is not a number", printable(text));
  return {};
}

Status read_value(const std::string& text, Duration& value) {
  BERTH_ASSIGN(value, parse_duration(text));
  return {};
}

Result<std::uint64_t> read_whole_number(const std::string& text, std::uint64_t most) {
  const auto number = to_number<std::uint64_t>(text);
  if (!number || *number > most) {
    return invalid("\"{}\" is not a whole number from 0 to {}", printable(text), most);
  }
  return *number;
}

Option& Option::required() {
  is_required = true;
  return *this;
}

Option& Option::value(std::string name) {
  value_name = std::move(name);
  return *this;
}

Option& Option::environment(std::string name) {
  variable = std::move(name);
  return *this;
}

Option& Option::one_of(std::vector<std::string> words) {
  value_name = fmt::format("{}", fmt::join(words, "|"));
  choices = std::move(words);
  return *this;
}

Option& Option::repeats() {
  is_repeated = true;
  return *this;
}

Option& Option::by_default(const std::string& text) {
  help += fmt::format(" (default: {})", text);
  return *this;
}

Option::Reader name_reader(std::string& name) {
  return [&name](const std::string& text) -> Status {
    if (text.empty()) return invalid("the name is empty");
    if (!is_clean(text)) return invalid("the name is not valid UTF-8");
    name = text;
    return {};
  };
}

Command::Command(std::string command_name, std::string command_summary,
                 std::vector<std::string> lines)
    : name(std::move(command_name)),
      summary(std::move(command_summary)),
      examples(std::move(lines)) {}

Command& Command::add(std::string child_name, std::string child_summary,
                      std::vector<std::string> lines) {
  return *children.emplace_back(
      std::make_unique<Command>(std::move(child_name), std::move(child_summary), std::move(lines)));
}

Option& Command::custom(std::string names, std::string help, Option::Reader read) {
  return options.emplace_back(
      Option{.names = std::move(names), .help = std::move(help), .read = std::move(read)});
}

Option& Command::flag(std::string names, bool& target, std::string help) {
  Option& added = custom(std::move(names), std::move(help), [&target](const std::string& text) {
    target = text != "false" && text != "0";
    return Status();
  });
  added.takes_value = false;
  return added;
}

}  // namespace berth::cli
