#pragma once

#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "executor/kubernetes/own_pods.h"
#include "kube/client.h"

namespace berth::executor {

// Reads our pods' output through the API server. Thread-safe and blocking.
class PodLogs {
 public:
  PodLogs(const kube::Client& client, const OwnPods& pods) : client_(client), pods_(pods) {}

  // Sends the output that an order asks for. The caller sends the last reply.
  [[nodiscard]] Status answer(const v1::LogOrder& order, BackendEvents& events,
                              const std::stop_token& stop) const;

  // The end of a pod's output, if it can be had quickly.
  [[nodiscard]] std::optional<v1::LogText> tail(const PodState& pod, const std::stop_token& stop);

 private:
  const kube::Client& client_;
  const OwnPods& pods_;
  std::mutex mutex_;
  // Nodes that have not answered, and until when they are not asked for tails. Waiting for each of
  // a dead node's pods in turn would hold up every other report.
  absl::flat_hash_map<std::string, Time> deaf_nodes_;
};

}  // namespace berth::executor
