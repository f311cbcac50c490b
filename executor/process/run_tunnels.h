#pragma once

#include "executor/process/run_folder.h"
#include "executor/tunnels/tunnel.h"

namespace berth::executor {

// Serves a tunnel into the run with this folder. A command gets the run's variables and working
// folder, and ends with the run or the tunnel. A connection goes only to a port that one of the
// run's processes listens on.
[[nodiscard]] Result<std::optional<int>> serve_run_tunnel(const RunFolder& folder,
                                                          const v1::TunnelOrder& order,
                                                          Tunnel& tunnel,
                                                          const std::stop_token& stop);

}  // namespace berth::executor
