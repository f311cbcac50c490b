#pragma once

#include <string>

#include "cli/framework/command.h"

namespace berth::cli {

// Says what is wrong with a word for which `command` has no place, and what was likely meant.
// CLI11 would only list such words, with the value of a misspelt flag, which may be a secret.
[[nodiscard]] tl::unexpected<Error> refuse_word(const Command& command, const std::string& word);

[[nodiscard]] tl::unexpected<Error> refuse_argument(const std::string& word);

}  // namespace berth::cli
