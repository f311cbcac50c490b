#pragma once

#include <mutex>
#include <stop_token>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "executor/gpus/node_gpus.h"
#include "executor/kubernetes/manifests.h"
#include "executor/kubernetes/work_queue.h"
#include "kube/client.h"

namespace berth::executor {

// Gets pods their GPUs where DRA or HAMi hands those out. Thread-safe.
//
// A claim is named after its first holder, and nobody can join it once its last has left. So it is
// safe to delete any claim of ours that nobody holds, whenever it is seen: a sharer that arrives
// meanwhile makes another.
class GpuProvider {
 public:
  GpuProvider(const KubeOptions& options, const kube::Client& client);

  // Begins to delete claims. Every run that earlier executors left must have been adopted.
  void start();
  void stop() { sweeper_.stop(); }

  // Chooses the pod's devices or claim, and rewrites its request. If the node cannot give what the
  // lease asks for, the pod gets an `obstacle` instead.
  void assign(PodManifest& pod, const NodeGpus& node);
  // Comes before the pod is created, and may be repeated.
  [[nodiscard]] Status create_claim(const PodManifest& pod, const std::stop_token& stop) const;
  void adopt(const std::string& run_id, const GpuHolding& holding);
  // Comes before the run's final report, after which the server may give its index to another.
  void release(const std::string& run_id);

  void own_claim_changed(kube::Value claim);
  void claim_removed(const std::string& uid);

 private:
  struct OwnClaim {
    std::string node;
    std::string name;
    bool is_deleted = false;
  };

  void assign_claim(PodManifest& pod) const;
  void assign_devices(PodManifest& pod, const NodeGpus& node) const;
  [[nodiscard]] std::optional<Duration> sweep(const std::string& path, const std::stop_token& stop);

  const KubeOptions& options_;
  const kube::Client& client_;
  mutable std::mutex mutex_;
  GpuHolders holders_;
  // By path.
  absl::flat_hash_map<std::string, OwnClaim> claims_;
  absl::flat_hash_map<std::string, std::string> paths_by_uid_;
  WorkQueue sweeper_;
};

}  // namespace berth::executor
