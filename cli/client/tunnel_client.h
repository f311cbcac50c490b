#pragma once

#include <functional>
#include <optional>

#include "berth/v1/tunnels.pb.h"
#include "cli/client/client.h"

namespace berth::cli {

// Our side of a tunnel. The descriptors stay the caller's, and -1 stands for none.
struct TunnelEnds {
  int input = -1;
  int output = -1;
  int errors = -1;
  // Called once the job has been reached.
  std::function<void()> on_open = [] {};
  // Asked now and then, if the command has a terminal.
  std::function<v1::TerminalSize()> terminal_size;
};

// Copies both ways until the job's end closes, and gives a command's exit code. A stop signal, or
// an output that cannot be written, ends it with the code `cancelled`.
[[nodiscard]] Result<std::optional<int>> copy_through_tunnel(const Client& client,
                                                             const v1::TunnelOpening& opening,
                                                             const TunnelEnds& ends);

struct ExecFlags {
  bool has_input = false;
  bool has_terminal = false;
};

// Adds -i and -t.
void add_exec_options(Command& command, ExecFlags& flags);

// With this program's own streams and terminal. Requires `catch_stop_signals`.
[[nodiscard]] Result<int> exec_in_job(const Client& client, v1::TunnelOpening opening,
                                      ExecFlags flags);

}  // namespace berth::cli
