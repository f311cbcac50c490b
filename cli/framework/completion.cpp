#include "cli/framework/completion.h"

#include <algorithm>

#include "cli/framework/output.h"
#include "model/text.h"

// Made by berth_embed in packaging/CMakeLists.txt.
namespace berth::embedded {
extern const std::string_view berth_bash, berth_zsh, berth_fish;
}

namespace berth::cli {
namespace {

constexpr std::string_view file_names = ":files\n";

std::string candidate(std::string_view typed, std::string_view word, std::string_view meaning) {
  return word.starts_with(typed) ? fmt::format("{}\t{}\n", word, meaning) : "";
}

const Option* flag_awaiting_value(const Command& command, const std::string& word) {
  for (const Option& option : command.options) {
    if (option.is_positional() || !option.takes_value) continue;
    if (std::ranges::count(split_list(option.names), word) > 0) return &option;
  }
  return nullptr;
}

std::string complete_value(const Option& option, std::string_view typed) {
  const std::string& kind = option.is_positional() ? option.names : option.value_name;
  for (const std::string_view path : {"FILE", "DIR", "JOBS", "KUBECONFIG"}) {
    if (kind.starts_with(path)) return std::string(file_names);
  }
  std::string lines;
  for (const std::string& choice : option.choices) lines += candidate(typed, choice, "");
  return lines;
}

std::string complete_flag(const Command& command, std::string_view typed) {
  std::string lines;
  for (const Option& option : command.options) {
    if (!option.is_positional()) lines += candidate(typed, option.long_name(), option.help);
  }
  return lines + candidate(typed, "--help", "Show the flags and examples");
}

}  // namespace

std::string complete(const Command& root, std::span<const std::string> words) {
  if (words.empty()) return "";
  const std::string& typed = words.back();
  words = words.first(words.size() - 1);
  if (std::ranges::count(words, "--") > 0) return std::string(file_names);
  if (!words.empty() && words.front() == "help") words = words.subspan(1);

  const Command* command = &root;
  for (; !words.empty(); words = words.subspan(1)) {
    const auto child = std::ranges::find(command->children, words.front(), &Command::name);
    if (child == command->children.end()) break;
    command = child->get();
  }

  const Option* flag = words.empty() ? nullptr : flag_awaiting_value(*command, words.back());
  if (flag != nullptr) return complete_value(*flag, typed);
  if (typed.starts_with('-')) return complete_flag(*command, typed);
  const auto argument = std::ranges::find_if(command->options, &Option::is_positional);
  if (argument != command->options.end()) return complete_value(*argument, typed);
  std::string lines;
  for (const auto& child : command->children) {
    if (words.empty()) lines += candidate(typed, child->name, child->summary);
  }
  return lines;
}

void add_completion_command(Command& root) {
  Command& command =
      root.add("completion", "Print the script that makes a shell complete Berth's commands",
               {"berth completion bash > ~/.local/share/bash-completion/completions/berth",
                "berth completion fish | source"});
  command.details = "The Debian package and `cmake --install` put all three in place.";
  auto& shell = command.keep<std::string>();
  command.argument("SHELL", shell, "bash, zsh or fish").one_of({"bash", "zsh", "fish"}).required();
  command.action([&shell] {
    print_raw(shell == "bash"  ? embedded::berth_bash
              : shell == "zsh" ? embedded::berth_zsh
                               : embedded::berth_fish);
    return Status();
  });
}

}  // namespace berth::cli
