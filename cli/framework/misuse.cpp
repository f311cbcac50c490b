#include "cli/framework/misuse.h"

#include <cctype>

#include "model/text.h"

namespace berth::cli {
namespace {

bool looks_like_flag(const std::string& word) {
  return word.size() > 1 && word[0] == '-' &&
         std::isdigit(static_cast<unsigned char>(word[1])) == 0;
}

std::string did_you_mean(const std::string& word, const std::vector<std::string>& candidates) {
  const std::optional<std::string> close = nearest(word, candidates);
  return close ? fmt::format("; did you mean {}?", *close) : "";
}

tl::unexpected<Error> refuse_flag(const Command& command, const std::string& flag) {
  if (!command.act) return invalid("name the command first, and put {} after it", flag);
  std::vector<std::string> known;
  for (const Option& option : command.options) known.push_back(option.long_name());
  std::string hint = did_you_mean(flag, known);
  if (hint.empty() && command.trailing != nullptr && command.takes_command)
    hint = "; put -- before the command to run";
  return invalid("unknown flag {}{}", flag, hint);
}

}  // namespace

tl::unexpected<Error> refuse_word(const Command& command, const std::string& word) {
  if (looks_like_flag(word)) return refuse_flag(command, word.substr(0, word.find('=')));
  if (command.trailing != nullptr && command.takes_command) {
    return invalid("put -- before the command to run, as in: -- {}", word);
  }
  if (command.children.empty()) return refuse_argument(word);
  std::vector<std::string> known;
  for (const auto& child : command.children) known.push_back(child->name);
  return invalid("unknown command \"{}\"{}", word, did_you_mean(word, known));
}

tl::unexpected<Error> refuse_argument(const std::string& word) {
  return invalid("unexpected argument \"{}\"", word);
}

}  // namespace berth::cli
