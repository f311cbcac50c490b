#include <algorithm>

#include <fmt/ranges.h>

#include "cli/framework/command.h"
#include "model/text.h"

namespace berth::cli {
namespace {

constexpr std::size_t help_width = 100;

// Continues a line that has reached `indent`.
std::string wrapped(std::string_view text, std::size_t indent) {
  std::string lines;
  std::size_t column = indent;
  for (const std::string& word : split_list(text, ' ')) {
    if (column > indent) {
      const bool fits = column + 1 + word.size() <= help_width;
      lines += fits ? " " : '\n' + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    lines += word;
    column += word.size();
  }
  return lines + '\n';
}

std::string help_entry(const std::string& term, std::string_view meaning, std::size_t indent) {
  const std::string start = "  " + term;
  const std::string gap = start.size() + 2 > indent ? '\n' + std::string(indent, ' ')
                                                    : std::string(indent - start.size(), ' ');
  return start + gap + wrapped(meaning, indent);
}

std::string usage_line(const Command& command, const std::string& path) {
  std::string line = "Usage: " + path;
  if (!command.children.empty()) return line + (command.act ? " [COMMAND]" : " COMMAND");
  for (const Option& option : command.options) {
    if (option.is_positional()) {
      const std::string name = option.names + (option.is_repeated ? "..." : "");
      line += option.is_required ? " " + name : " [" + name + "]";
    } else if (option.is_required) {
      line += fmt::format(" {} {}", option.long_name(), option.value_name);
    }
  }
  return line + " [flags]" + (command.trailing != nullptr ? " -- COMMAND..." : "");
}

std::string option_entry(const Option& option) {
  std::string term = fmt::format("{}", fmt::join(split_list(option.names), ", "));
  std::string meaning = option.help;
  if (!option.is_positional()) {
    if (option.takes_value) term += " " + option.value_name;
    if (option.is_repeated) meaning += " (may be repeated)";
  }
  if (!option.variable.empty()) meaning += " [$" + option.variable + "]";
  return help_entry(term, meaning, 30);
}

std::string option_sections(const Command& command) {
  std::vector<std::pair<std::string, std::string>> sections{{"Arguments", ""}, {"Flags", ""}};
  for (const Option& option : command.options) {
    const std::string heading = option.is_positional() ? "Arguments" : option.section;
    auto section = std::ranges::find(sections, heading, [](const auto& s) { return s.first; });
    if (section == sections.end()) section = sections.emplace(section, heading, "");
    section->second += option_entry(option);
  }
  std::string text;
  for (const auto& [heading, entries] : sections) {
    if (!entries.empty()) text += fmt::format("\n{}:\n{}", heading, entries);
  }
  return text;
}

}  // namespace

std::string help_text(const Command& command, const std::string& path) {
  std::string text = fmt::format("{}\n\n{}\n", command.summary, usage_line(command, path));
  if (!command.details.empty()) text += '\n' + wrapped(command.details, 0);

  text += "\nExamples:\n";
  for (const std::string& example : command.examples) text += "  " + example + '\n';

  std::string_view section;
  for (const auto& child : command.children) {
    if (child->section != section) text += '\n' + child->section + ":\n";
    section = child->section;
    text += help_entry(child->name, child->summary, 16);
  }

  return text + option_sections(command);
}

}  // namespace berth::cli
