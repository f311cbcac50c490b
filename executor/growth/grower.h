#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "executor/backend.h"
#include "executor/growth/steps.h"
#include "kube/permissions.h"
#include "kube/watch.h"

namespace berth::executor {

// Shows the cluster's autoscaler the server's demand for nodes. It goes by level: the objects that
// it finds are brought into line with the latest demand, whoever made them. Without templates it
// only clears away placeholders. Thread-safe.
class Grower {
 public:
  Grower(GrowthSettings settings, std::string executor, bool shares_gpus,
         const kube::Client& client);

  // Checks the cluster, and adds the rights that it needs.
  [[nodiscard]] Status check(std::vector<kube::Permission>& needed);
  // Call it once the pods and the nodes are known.
  [[nodiscard]] Status start(BackendEvents& events);
  void stop();

  // Nothing says that the server is out of reach. The last demand then holds for a while.
  void want(std::optional<v1::NodeDemand> demand);

  void nodes_changed(const v1::NodeChanges& changes);
  // Returns whether it is one of our placeholders.
  bool pod_changed(kube::Value pod);
  void object_removed(const std::string& uid);
  // From its lease until its pod is bound, no placeholder may be on a run's node.
  void run_moved(const std::string& run_id, const std::string& node, bool is_bound);
  void run_ended(const std::string& run_id);

 private:
  struct Kind {
    const NodeTemplate& spec;
    Placeholders writer;
    Time failure_told_at;
  };
  struct KnownNode {
    const Kind* kind = nullptr;
    bool is_up = false;
    bool has_room = false;
    // Until then, not being up only means that it is new.
    Time new_until;
  };
  struct RunPlace {
    std::string node;
    bool is_bound = false;
    Time since;
  };

  [[nodiscard]] Status check_priority_class() const;
  void put(DemandKind kind, kube::Value object);
  void wake();
  void keep_in_step(const std::stop_token& stop);
  [[nodiscard]] DemandSteps find_steps(Time now);
  void add_steps_for(const Kind& kind, const v1::NodeDemand::Template& demand,
                     std::vector<const DemandObject*> objects, Time now, DemandSteps& steps) const;
  void take(DemandSteps& steps, const std::stop_token& stop) const;
  void tell(const DemandSteps& steps, Time now);

  const GrowthSettings settings_;
  const std::string executor_;
  const kube::Client& client_;
  std::vector<Kind> kinds_;
  bool has_requests_api_ = false;
  BackendEvents* events_ = nullptr;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool has_news_ = true;
  // Nothing until the server has said.
  std::optional<v1::NodeDemand> demand_;
  Time demand_holds_until_;
  // By UID.
  absl::flat_hash_map<std::string, DemandObject> objects_;
  // Those of our templates, by name.
  absl::flat_hash_map<std::string, KnownNode> nodes_;
  absl::flat_hash_map<std::string, RunPlace> runs_;

  std::vector<std::unique_ptr<kube::Watcher>> watchers_;
  std::jthread thread_;
};

}  // namespace berth::executor
