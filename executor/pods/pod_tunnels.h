#pragma once

#include "executor/pods/own_pods.h"
#include "executor/tunnels/tunnel.h"
#include "kube/client.h"

namespace berth::executor {

// Serves a tunnel into the pod of the order's run, through the API server.
[[nodiscard]] Result<std::optional<int>> serve_pod_tunnel(const kube::Client& client,
                                                          const OwnPods& pods,
                                                          const v1::TunnelOrder& order,
                                                          Tunnel& tunnel,
                                                          const std::stop_token& stop);

}  // namespace berth::executor
