#pragma once

#include <CLI/App.hpp>

#include "cli/framework/command.h"

// Gives CLI11 what it needs to write a command's help.

namespace berth::cli {

void describe(const Command& command, CLI::App& app);
void describe(const Option& option, CLI::Option& parsed);

}  // namespace berth::cli
