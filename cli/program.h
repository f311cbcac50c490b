#pragma once

#include <string>
#include <vector>

namespace berth::cli {

// The whole program, given its arguments without its own name. Returns the exit code.
[[nodiscard]] int run_program(std::vector<std::string> words);

}  // namespace berth::cli
