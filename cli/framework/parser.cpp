#include <algorithm>
#include <cctype>
#include <cstdlib>

#include <fmt/ranges.h>
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/framework/command.h"
#include "cli/framework/output.h"
#include "model/text.h"

namespace berth::cli {
namespace {

using Words = std::vector<std::string>;

constexpr int usage_exit_code = 2;

bool looks_like_flag(const std::string& word) {
  return word.size() > 1 && word[0] == '-' &&
         std::isdigit(static_cast<unsigned char>(word[1])) == 0;
}

std::string did_you_mean(const std::string& word, const Words& candidates) {
  const std::optional<std::string> close = nearest(word, candidates);
  return close ? fmt::format("; did you mean {}?", *close) : "";
}

const Command* child_named(const Command& command, const std::string& name) {
  for (const auto& child : command.children) {
    if (child->name == name) return child.get();
  }
  return nullptr;
}

Error unknown_flag(const Command& command, const std::string& word) {
  // What follows "=" may be a secret.
  const std::string flag = word.substr(0, word.find('='));
  if (!command.children.empty() && !command.act) {
    return invalid("name the command first, and put {} after it", flag).value();
  }
  Words known;
  for (const Option& option : command.options) known.push_back(option.long_name());
  std::string hint = did_you_mean(flag, known);
  if (hint.empty() && command.trailing != nullptr) hint = "; put -- before the command to run";
  return invalid("unknown flag {}{}", flag, hint).value();
}

Error unexpected_word(const Command& command, const std::string& word) {
  if (command.trailing != nullptr) {
    return invalid("put -- before the command to run, as in: -- {}", word).value();
  }
  if (command.children.empty()) return invalid("unexpected argument \"{}\"", word).value();
  if (child_named(command, word) != nullptr) {
    return invalid("put the flags after \"{}\"", word).value();
  }
  Words known;
  for (const auto& child : command.children) known.push_back(child->name);
  return invalid("unknown command \"{}\"{}", word, did_you_mean(word, known)).value();
}

Status give_values(const Option& option, Words values) {
  std::string source = option.long_name();
  if (values.empty() && !option.variable.empty()) {
    const char* value = std::getenv(option.variable.c_str());
    if (value != nullptr && *value != '\0') values.emplace_back(value);
    source = "$" + option.variable;
  }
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

struct SortedWords {
  // By the position of the command's option.
  std::vector<Words> values;
  Words positional;
};

Result<SortedWords> sort_words(const Command& command, const Words& words) {
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  for (const Option& option : command.options) {
    if (option.is_positional()) continue;
    CLI::Option* added =
        option.takes_value ? app.add_option(option.names) : app.add_flag(option.names);
    added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)->allow_extra_args(false);
  }
  try {
    app.parse(Words(words.rbegin(), words.rend()));
  } catch (const CLI::ArgumentMismatch&) {
    return invalid("{} needs a value", words.back());
  } catch (const CLI::ParseError& error) {
    return invalid("{}", error.what());
  }

  SortedWords sorted{.positional = app.remaining()};
  for (const std::string& word : sorted.positional) {
    if (looks_like_flag(word)) return fail(unknown_flag(command, word));
  }
  for (const Option& option : command.options) {
    sorted.values.push_back(option.is_positional() ? Words()
                                                   : app.get_option(option.long_name())->results());
  }
  return sorted;
}

Status read_words(const Command& command, const Words& words, const Words& literal) {
  BERTH_ASSIGN(SortedWords sorted, sort_words(command, words));
  Words& positional = sorted.positional;
  Words& rest = command.trailing != nullptr ? *command.trailing : positional;
  rest.insert(rest.end(), literal.begin(), literal.end());

  auto next = positional.begin();
  for (std::size_t index = 0; index < command.options.size(); ++index) {
    const Option& option = command.options[index];
    if (!option.is_positional() || next == positional.end()) continue;
    const auto end = option.is_repeated ? positional.end() : next + 1;
    sorted.values[index].assign(next, end);
    next = end;
  }
  if (next != positional.end()) return fail(unexpected_word(command, *next));

  for (std::size_t index = 0; index < command.options.size(); ++index) {
    BERTH_TRY(give_values(command.options[index], std::move(sorted.values[index])));
  }
  return {};
}

}  // namespace

int execute(const Command& root, Words words) {
  const auto dashes = std::ranges::find(words, "--");
  const Words literal(dashes == words.end() ? dashes : dashes + 1, words.end());
  words.erase(dashes, words.end());

  bool wants_help = std::erase(words, "--help") + std::erase(words, "-h") > 0;
  if (!words.empty() && words.front() == "help") {
    wants_help = true;
    words.erase(words.begin());
  }

  const Command* command = &root;
  std::string path = root.name;
  while (const Command* child = words.empty() ? nullptr : child_named(*command, words.front())) {
    command = child;
    path += " " + child->name;
    words.erase(words.begin());
  }

  const bool names_no_child =
      !command->children.empty() && !words.empty() && !looks_like_flag(words.front());
  if ((wants_help && !names_no_child) || (!command->act && words.empty())) {
    print_raw(help_text(*command, path));
    return wants_help || command == &root ? 0 : usage_exit_code;
  }

  const Status read = names_no_child ? fail(unexpected_word(*command, words.front()))
                                     : read_words(*command, words, literal);
  if (!read) {
    note(fmt::format("{}: {}\nSee: {} --help", path, read.error().message, path));
    return usage_exit_code;
  }

  const Result<int> outcome = command->act();
  if (!outcome) note(fmt::format("{}: {}", path, outcome.error().message));
  return outcome.value_or(1);
}

}  // namespace berth::cli
