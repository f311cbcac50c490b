#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "executor/growth/grower.h"
#include "executor/kubernetes/gpu_provider.h"
#include "executor/kubernetes/manifests.h"
#include "executor/kubernetes/node_reporter.h"
#include "executor/kubernetes/outcome_review.h"
#include "executor/kubernetes/work_queue.h"
#include "executor/pods/pod_logs.h"
#include "executor/pods/pod_start.h"
#include "executor/pods/pod_tunnels.h"
#include "kube/permissions.h"
#include "kube/watch.h"

namespace berth::executor {

// What both backends for Kubernetes do alike: report nodes, follow pods, sample use, and serve logs
// and cordons. They differ in how a run is started and ended.
//
// Runs are driven by level, not by event. Whatever happens only pokes a key, and `look` then does
// what the present state calls for, so a missed event or a failed call is made up for by the next
// look. A subclass's destructor must call `shut_down` first.
class ClusterBackend : public Backend {
 public:
  explicit ClusterBackend(KubeOptions options);

  Result<Inventory> open(BackendEvents& events) final;
  void want_nodes(const std::optional<v1::NodeDemand>& demand) final { grower_.want(demand); }
  void read_log(v1::LogOrder order) final;
  void cordon(v1::CordonOrder order) final;
  Status tunnel(const v1::TunnelOrder& order) final;
  void abandon(std::uint64_t order) final;

 protected:
  static constexpr Duration retry_pause{500};

  // The object that starts a run: a pod, or what wraps the pods of a gang.
  struct Creation {
    std::string_view kind;
    kube::Resource resource;
    // The object has the name, the namespace and the run id of the first.
    std::span<const PodManifest> pods;
    std::function<std::string()> body;
    Time since;
    bool must_stop = false;
  };

  // With none of the first three, `try_to_create` is to be called again after `pause`.
  struct Created {
    std::optional<kube::Object> object;
    // What the run comes to, since the object will never exist.
    std::optional<v1::RunReport> verdict;
    // An earlier attempt, whose object has the name and must be cleared away.
    std::string run_in_the_way;
    Duration pause = retry_pause * 2;
  };

  // Checks what the subclass needs of the cluster, before anything is watched.
  [[nodiscard]] virtual Status check(std::vector<kube::Permission>& needed) = 0;
  // Adds the runs that earlier executors left, once the pods are known.
  [[nodiscard]] virtual Status recover(Inventory& inventory) = 0;
  virtual void pod_changed(const std::string& run_id) = 0;
  [[nodiscard]] virtual std::optional<Duration> look(const std::string& key,
                                                     const std::stop_token& stop) = 0;

  // Watches in each of our namespaces, or in the whole cluster.
  [[nodiscard]] Status watch_ours(const kube::Resource& resource, const std::string& labels,
                                  const kube::Watcher::Handlers& handlers);
  void need_in_our_namespaces(std::vector<kube::Permission>& needed, const kube::Resource& resource,
                              std::initializer_list<std::string_view> verbs) const;
  [[nodiscard]] bool is_ours(kube::Value object) const;
  // Each holds its GPUs from now until `report_end`.
  [[nodiscard]] std::vector<PodManifest> manifests_of(std::vector<v1::RunLease> leases);

  // `is_in_doubt` is kept by the caller between tries: a request has had no answer, so the object
  // may exist.
  [[nodiscard]] Created try_to_create(const Creation& creation, bool& is_in_doubt,
                                      const std::stop_token& stop) const;
  // Deletes the object only if it still has that UID. Returns whether it is known to be gone.
  [[nodiscard]] Result<bool> remove(const std::string& path, const std::string& uid, bool at_once,
                                    const std::stop_token& stop) const;
  // Reports that the pod is pending or running.
  void report_progress(const PodState& pod) const;
  [[nodiscard]] StartLimits start_limits() const {
    return {options_.pending_timeout, options_.image_pull_timeout};
  }
  // Adds the pod's latest warnings to the verdict on a run that never started.
  void add_warnings(const PodState& pod, v1::RunReport& report, const std::stop_token& stop) const;
  // Makes a run's final report, with its pod's UID and the end of its output.
  void report_end(v1::RunReport report, const std::stop_token& stop);
  void drop_pod(const std::string& run_id);
  void shut_down();

  const KubeOptions options_;
  const kube::Client client_;
  BackendEvents* events_ = nullptr;
  NodeReporter nodes_{options_};
  GpuProvider gpus_{options_, client_};
  OwnPods pods_;
  OutcomeReview review_{client_, pods_, nodes_};
  LogTails tails_{client_};
  PodLogs logs_{client_, pods_, tails_};
  WorkQueue work_;

 private:
  struct Errand {
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  // Nothing once the pods can be created.
  [[nodiscard]] std::optional<Created> provide_gpus(const Creation& creation, bool is_overdue,
                                                    const std::stop_token& stop) const;
  [[nodiscard]] bool is_in_our_namespaces(kube::Value object) const;
  [[nodiscard]] Created look_for_namesake(const Creation& creation, bool& is_in_doubt,
                                          const std::stop_token& stop) const;
  [[nodiscard]] Status watch(kube::Selection selection, kube::Watcher::Handlers handlers);
  [[nodiscard]] Status watch_pods();
  void follow_own_pod(const std::string& run_id);
  void add_node_templates(Inventory& inventory) const;
  [[nodiscard]] Status watch_runtime_classes();
  [[nodiscard]] Result<bool> check_dra(std::vector<kube::Permission>& needed) const;
  [[nodiscard]] Status check_device_class() const;
  [[nodiscard]] Status watch_dra();
  [[nodiscard]] Status check_impersonation(std::vector<kube::Permission>& needed) const;
  void keep_reporting_nodes(const std::stop_token& stop);
  void keep_reading_warnings(const std::stop_token& stop);
  void keep_copying_logs(const std::stop_token& stop);
  void run_errand(std::uint64_t order, std::function<Status(const std::stop_token&)> errand);

  Grower grower_{options_.growth, options_.name, options_.gpu_sharing.has_value(), client_};
  std::vector<std::unique_ptr<kube::Watcher>> watchers_;
  std::map<std::uint64_t, Errand> errands_;
  Tunnels tunnels_;
  std::vector<std::jthread> routines_;
};

}  // namespace berth::executor
