#pragma once

#include <span>
#include <string>

#include "cli/framework/command.h"

namespace berth::cli {

// The scripts in packaging/completion run the program with this word, then the words typed so far.
constexpr std::string_view completion_request = "__complete";

// What the last of `words`, which may be empty, could become: a line for each candidate, with a tab
// before its meaning. The one line `:files` leaves it to the shell to offer file names.
[[nodiscard]] std::string complete(const Command& root, std::span<const std::string> words);

void add_completion_command(Command& root);

}  // namespace berth::cli
