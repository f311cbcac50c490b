#pragma once

#include <stop_token>

#include "executor/backend.h"
#include "executor/pods/log_tails.h"
#include "executor/pods/own_pods.h"
#include "kube/client.h"

namespace berth::executor {

// Reads our pods' output through the API server. Thread-safe and blocking.
class PodLogs {
 public:
  PodLogs(const kube::Client& client, const OwnPods& pods, const LogTails& tails)
      : client_(client), pods_(pods), tails_(tails) {}

  // Sends the output that an order asks for. The caller sends the last reply. Where the node has
  // lost the log, the error is `no_log`, on which the server turns to the stored tail.
  [[nodiscard]] Status answer(const v1::LogOrder& order, BackendEvents& events,
                              const std::stop_token& stop) const;

 private:
  const kube::Client& client_;
  const OwnPods& pods_;
  const LogTails& tails_;
};

}  // namespace berth::executor
