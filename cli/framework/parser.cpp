// Hands the declared commands to CLI11, and gives what it has parsed to their options.

#include <algorithm>

#include <fmt/ranges.h>
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/framework/command.h"
#include "cli/framework/help.h"
#include "cli/framework/misuse.h"
#include "cli/framework/output.h"

namespace berth::cli {
namespace {

using Words = std::vector<std::string>;

constexpr int usage_exit_code = 2;

// A command that the words name. Those of `berth queue get` are berth, queue and get.
struct NamedCommand {
  const Command& command;
  const CLI::App& app;
  // How its parent is typed.
  std::string prefix;

  [[nodiscard]] std::string path() const {
    return prefix.empty() ? command.name : prefix + ' ' + command.name;
  }
};

void declare(const Option& option, CLI::App& app) {
  CLI::Option& parsed =
      option.takes_value ? *app.add_option(option.names) : *app.add_flag(option.names);
  parsed.take_all()->required(option.is_required)->envname(option.variable);
  // CLI11's own open-ended lists would take the word "[a,b]" for two.
  constexpr int more_than_can_be_typed = 1 << 24;
  if (option.is_positional() && option.is_repeated) parsed.expected(more_than_can_be_typed, -1);
  describe(option, parsed);
}

// Declares a child's options only once it is named, so that a start does not pay for them all.
void declare(const NamedCommand& self, CLI::App& app, std::vector<NamedCommand>& named) {
  named.push_back(self);
  app.allow_extras()->require_subcommand(self.command.act ? 0 : 1, 1);
  describe(self.command, app);
  for (const Option& option : self.command.options) declare(option, app);
  for (const auto& child : self.command.children) {
    CLI::App& child_app = *app.add_subcommand(child->name, child->summary)->group(child->section);
    child_app.preparse_callback([next = NamedCommand{*child, child_app, self.path()}, &child_app,
                                 &named](std::size_t) { declare(next, child_app, named); });
  }
}

Status parse(CLI::App& app, const Words& words) {
  try {
    app.parse(Words(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    return {};
  } catch (const CLI::RequiredError&) {
    // The words after "--" may yet supply it. If not, `give_values` says what it is for.
    return {};
  } catch (const CLI::ArgumentMismatch&) {
    return invalid("{} needs a value", words.back());
  } catch (const CLI::ParseError& error) {
    return invalid("{}", error.what());
  }
  return {};
}

// Not done in CLI11's callbacks, which run before it looks for --help, and cannot tell a flag's
// value from a variable's.
Status give_values(const Option& option, const Words& values, bool from_variable) {
  const std::string source = from_variable ? "$" + option.variable : option.long_name();
  if (values.empty() && option.is_required) {
    return invalid("{} is required: {}", option.long_name(), option.help);
  }
  if (values.size() > 1 && !option.is_repeated) return invalid("{} is given twice", source);

  for (const std::string& value : values) {
    if (!option.choices.empty() && std::ranges::count(option.choices, value) == 0) {
      return invalid("{}: \"{}\" is not one of {}", source, value, fmt::join(option.choices, ", "));
    }
    if (const Status read = option.read(value); !read) {
      return invalid("{}: {}", source, read.error().message);
    }
  }
  return {};
}

Status fill_options(const Command& command, const CLI::App& app, Words after_dashes) {
  for (const Option& option : command.options) {
    const CLI::Option* parsed = app.get_option(option.long_name());
    Words values = parsed->results();
    const bool from_variable =
        !values.empty() && std::ranges::count(app.parse_order(), parsed) == 0;
    if (option.is_positional()) {
      const bool takes_all = command.trailing == nullptr;
      const std::size_t wanted =
          takes_all ? after_dashes.size() : std::size_t{values.empty() ? 1U : 0U};
      const auto end = after_dashes.begin() + std::min(wanted, after_dashes.size());
      values.insert(values.end(), after_dashes.begin(), end);
      after_dashes.erase(after_dashes.begin(), end);
      if (values.size() > 1 && !option.is_repeated) return refuse_argument(values[1]);
    }
    BERTH_TRY(give_values(option, values, from_variable));
  }
  if (command.trailing != nullptr) *command.trailing = std::exchange(after_dashes, {});
  if (!after_dashes.empty()) return refuse_argument(after_dashes.front());
  return {};
}

// CLI11 would give these words to the parent of a command whose arguments are all filled, and does
// not say which of them followed "--".
Words cut_after_dashes(Words& words) {
  const auto dashes = std::ranges::find(words, "--");
  Words after(dashes == words.end() ? dashes : dashes + 1, words.end());
  words.erase(dashes, words.end());
  return after;
}

// At the front, the flag holds for whichever command follows and is never taken for a value.
void put_help_flag_first(Words& words) {
  if (!words.empty() && words.front() == "help") words.front() = "--help";
  std::ranges::stable_partition(words,
                                [](const auto& word) { return word == "--help" || word == "-h"; });
}

// Refuses what was typed between `step` and the next command's name, and has no place there.
Status check_placement(const NamedCommand& step, const NamedCommand& last, bool wants_help) {
  const Words unknown = step.app.remaining();
  const bool names_no_child =
      !step.command.children.empty() && !unknown.empty() && !unknown.front().starts_with('-');
  if (wants_help && !names_no_child) return {};
  if (!unknown.empty()) return refuse_word(step.command, unknown.front());
  // A parent's --server would be accepted and ignored.
  if (&step != &last && !step.app.parse_order().empty()) {
    return invalid("put the flags after \"{}\"", last.command.name);
  }
  return {};
}

int report_misuse(const NamedCommand& named, const Error& error) {
  note(fmt::format("{0}: {1}\nSee: {0} --help", named.path(), error.message));
  return usage_exit_code;
}

}  // namespace

int execute(const Command& root, Words words) {
  Words after_dashes = cut_after_dashes(words);
  put_help_flag_first(words);

  CLI::App app(root.summary, root.name);
  std::vector<NamedCommand> named;
  declare({root, app, ""}, app, named);
  const Status parsed = parse(app, words);
  const bool wants_help = app.get_help_ptr()->count() > 0;

  const NamedCommand& last = named.back();
  for (const NamedCommand& step : named) {
    const Status placed = check_placement(step, last, wants_help);
    if (!placed) return report_misuse(step, placed.error());
  }

  if (wants_help || !last.command.act) {
    print_raw(last.app.help(last.prefix));
    return wants_help || &last.command == &root ? 0 : usage_exit_code;
  }
  const Status filled =
      parsed ? fill_options(last.command, last.app, std::move(after_dashes)) : parsed;
  if (!filled) return report_misuse(last, filled.error());

  const Result<int> outcome = last.command.act();
  if (!outcome) note(fmt::format("{}: {}", last.path(), outcome.error().message));
  return outcome.value_or(1);
}

}  // namespace berth::cli
