#include "cli/framework/help.h"

#include <fmt/ranges.h>
#include <CLI/Formatter.hpp>

#include "model/text.h"

namespace berth::cli {
namespace {

constexpr std::size_t help_width = 100;
constexpr std::size_t flag_column_width = 30;
constexpr std::size_t command_column_width = 18;

// CLI11 wraps nothing before 2.5, which is newer than the distributions' own.
std::string wrapped(std::string_view text, std::size_t width) {
  std::vector<std::string> lines;
  for (const std::string& word : split_list(text, ' ')) {
    if (lines.empty() || lines.back().size() + 1 + word.size() > width) {
      lines.push_back(word);
    } else {
      lines.back() += ' ' + word;
    }
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

class HelpFormatter final : public CLI::Formatter {
 public:
  explicit HelpFormatter(const Command& command)
      : takes_command_(command.trailing != nullptr && command.takes_command) {
    column_width(command.options.empty() ? command_column_width : flag_column_width);
    label("OPTIONS", "flags");
    label("Positionals", "Arguments");
    label("SUBCOMMAND", "COMMAND");
  }

 private:
  std::string make_usage(const CLI::App* app, std::string name) const override {
    const std::string usage = Formatter::make_usage(app, std::move(name));
    return fmt::format("\n{}{}\n", trimmed(usage), takes_command_ ? " -- COMMAND..." : "");
  }

  std::string make_option_name(const CLI::Option* option, bool is_positional) const override {
    const std::string names = Formatter::make_option_name(option, is_positional);
    return fmt::format("{}", fmt::join(split_list(names), ", "));
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_option_text().empty() ? "" : ' ' + option->get_option_text();
  }

  bool takes_command_;
};

}  // namespace

void describe(const Command& command, CLI::App& app) {
  app.formatter(std::make_shared<HelpFormatter>(command));
  app.set_help_flag("-h,--help", "Show the flags and examples")->group("Flags");
  if (!command.details.empty()) {
    app.description(command.summary + "\n\n" + wrapped(command.details, help_width));
  }
  app.footer(fmt::format("Examples:\n  {}", fmt::join(command.examples, "\n  ")));
}

void describe(const Option& option, CLI::Option& parsed) {
  std::string meaning = option.help;
  if (!option.is_positional()) {
    if (option.takes_value) parsed.option_text(option.value_name);
    if (option.is_required) meaning += " (required)";
    if (option.is_repeated) meaning += " (may be repeated)";
  }
  if (!option.variable.empty()) meaning += " [$" + option.variable + "]";
  parsed.description(wrapped(meaning, help_width - flag_column_width))->group(option.section);
}

}  // namespace berth::cli
