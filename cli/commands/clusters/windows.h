#pragma once

#include <string>

#include "berth/v1/pools.pb.h"
#include "cli/commands/clusters/scope_flags.h"

namespace berth::cli {

struct WindowFlags {
  std::string name;
  std::string from;
  std::string until;
  std::string reason;
};

// Adds --from and --until.
void add_window_times(Command& command, WindowFlags& flags);

[[nodiscard]] Status plan_window(const Client& client, const ScopeFlags& scope,
                                 const WindowFlags& flags, bool json);

// For a node that has a window.
[[nodiscard]] bool is_in_window(const v1::Node& node);
[[nodiscard]] std::string word_window(const v1::Node& node);

}  // namespace berth::cli
