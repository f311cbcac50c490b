#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "executor/pods/pod_state.h"

namespace berth::executor {

// The pods that are ours, by run id and by UID. A pod that has gone stays until it is dropped, so
// that its last state can be read. Thread-safe.
class OwnPods {
 public:
  // Returns the pod's run. A second pod with one run's label is ignored.
  std::optional<std::string> update(kube::Value pod);
  // For the answer to a create, which the watch may have overtaken.
  void add_if_new(kube::Value pod);
  // Returns the pod's run, if it was ours.
  std::optional<std::string> remove(const std::string& uid);
  void drop(const std::string& run_id);
  void mark_reported(const std::string& run_id);
  void set_warning(const std::string& run_id, std::string warning);

  [[nodiscard]] std::optional<PodState> find(const std::string& run_id) const;
  // Whether the watch has shown it, and so can be relied on to show its removal.
  [[nodiscard]] bool is_watched(const std::string& run_id) const;
  [[nodiscard]] std::vector<PodState> all() const;
  // The visitor holds up every other user, and must not call back.
  void for_each(const std::function<void(const PodState&)>& visit) const;

 private:
  struct Entry {
    PodState state;
    bool is_watched = false;
  };

  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, Entry> by_run_;
  absl::flat_hash_map<std::string, std::string> run_by_uid_;
};

}  // namespace berth::executor
