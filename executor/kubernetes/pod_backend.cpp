// The backend `kubernetes`: one pod for each run, with its services and ingresses.

#include <deque>

#include "executor/kubernetes/cluster_backend.h"
#include "executor/reports.h"
#include "os/clock.h"
#include "os/log.h"
#include "spec/documents/names.h"

namespace berth::executor {
namespace {

// Well below the 12,500 at which Kubernetes starts to delete finished pods, reported or not.
constexpr std::size_t most_finished_pods = 1000;
// A pod that the watch has not shown by then may have come and gone during a gap.
constexpr Duration watch_patience = std::chrono::seconds(15);

class PodBackend final : public ClusterBackend {
 public:
  using ClusterBackend::ClusterBackend;
  ~PodBackend() override { shut_down(); }

  void start(std::vector<v1::RunLease> leases) override {
    for (PodManifest& manifest : manifests_of(std::move(leases))) {
      const std::string run_id = manifest.run_id;
      auto run = std::make_shared<PodRun>();
      run->submitter = manifest.submitter;
      run->manifest = std::move(manifest);
      add(run_id, run);
      work_.poke(run_id);
    }
  }

  void stop(const std::string& run_id) override { raise(run_id, &PodRun::must_stop); }
  void forget(const std::string& run_id) override { raise(run_id, &PodRun::is_forgotten); }

 private:
  struct PodRun {
    std::atomic<bool> must_stop = false;
    std::atomic<bool> is_forgotten = false;
    // Its finished pod is in the way of a retry, or is one too many.
    std::atomic<bool> must_clear = false;

    // The rest belongs to `look`.
    const Time since = os::now();
    // Until the pod exists.
    std::optional<PodManifest> manifest;
    kube::Impersonation submitter;
    bool is_in_doubt = false;
    bool has_network = false;
    // Why we are deleting a pod that has not ended.
    std::optional<v1::RunReport> verdict;
    bool is_log_followed = false;
    Time reported_at;
    Time deleted_at;
    Time forced_at;
    bool is_kept = false;
  };
  using Next = std::optional<Duration>;

  Status check(std::vector<kube::Permission>& needed) override {
    for (const kube::Resource& resource : {kube::pods, kube::services, kube::ingresses}) {
      need_in_our_namespaces(needed, resource, {"get", "create", "delete"});
    }
    return {};
  }

  Status recover(Inventory& inventory) override {
    for (const PodState& pod : pods_.all()) inventory.runs.push_back(adopt(pod));
    return {};
  }

  void pod_changed(const std::string& run_id) override { work_.poke(run_id); }

  // A finished pod names no node, since it holds no room there.
  FoundRun adopt(const PodState& pod) {
    if (!pod.outcome) gpus_.adopt(pod.run_id, pod.gpus);
    add(pod.run_id, std::make_shared<PodRun>());
    return {pod.run_id, pod.outcome ? "" : pod.node, pod.uid};
  }

  Next look(const std::string& run_id, const std::stop_token& stop) override {
    std::optional<PodState> pod = pods_.find(run_id);
    const std::shared_ptr<PodRun> run = find(run_id);
    if (!run) {
      if (!pod || pod->is_gone) return drop(run_id);
      events_->found(adopt(*pod));
      return Duration(0);
    }
    if (!pod) {
      if (run->reported_at != Time{}) return run->is_forgotten ? drop(run_id) : std::nullopt;
      return create(*run, stop);
    }
    run->manifest.reset();
    const Next next =
        run->reported_at == Time{} ? follow(*run, *pod, stop) : clean_up(*run, *pod, stop);
    if (pod->is_gone || pods_.is_watched(run_id)) return next;
    if (os::now() - pod->seen_at >= watch_patience) check_existence(*pod, stop);
    return std::min(next.value_or(watch_patience), watch_patience);
  }

  Next create(PodRun& run, const std::stop_token& stop) {
    const Created created = try_to_create({.kind = "pod",
                                           .resource = kube::pods,
                                           .pods = {&*run.manifest, 1},
                                           .body = [&] { return pod_json(*run.manifest); },
                                           .since = run.since,
                                           .must_stop = run.must_stop},
                                          run.is_in_doubt, stop);
    if (created.verdict) return conclude(run, *created.verdict, stop);
    if (!created.object) {
      raise(created.run_in_the_way, &PodRun::must_clear);
      return created.pause;
    }
    pods_.add_if_new(created.object->root());
    return Duration(0);
  }

  Next follow(PodRun& run, const PodState& pod, const std::stop_token& stop) {
    const bool is_ending = run.verdict || run.must_stop;
    if (!run.has_network && !pod.outcome && !is_ending) {
      const Status made = make_network(run, pod, stop);
      run.has_network = made.has_value();
      if (!made) run.verdict = judge_refusal(pod.run_id, made.error(), options_.impersonate);
    }
    report_progress(pod);
    if (pod.outcome) return conclude(run, pod, stop);
    const bool must_go = pod.deletion_due != Time{} || pod.runs_on_after_failure;
    if ((!pod.has_started || pod.stranded_since) && !is_ending && !must_go) {
      Patience patience = patience_for(pod, start_limits());
      if (os::now() < patience.until && !run.verdict) {
        return run.has_network ? std::min(patience.until - os::now(), options_.pending_timeout)
                               : retry_pause;
      }
      if (!run.verdict) add_warnings(pod, run.verdict.emplace(std::move(patience.verdict)), stop);
    }
    if (!run.verdict && !run.must_stop && !must_go) {
      return run.has_network ? std::nullopt : Next(retry_pause);
    }
    if (!std::exchange(run.is_log_followed, true)) tails_.follow_to_end(pod, stop);
    // Only a finalizer can keep a pod after it was forced, and nothing of it runs by then.
    if (run.forced_at != Time{} && os::now() - run.forced_at >= options_.terminating_timeout) {
      PodState gone = pod;
      mark_gone(gone);
      return conclude(run, gone, stop);
    }
    return delete_pod(run, pod, stop);
  }

  Next conclude(PodRun& run, const PodState& pod, const std::stop_token& stop) {
    const bool was_cut_short = run.deleted_at != Time{} && (run.must_stop || run.verdict);
    std::optional<v1::RunReport> report = run.verdict;
    if (!was_cut_short) {
      report = review_.outcome_of(pod, stop);
    } else if (run.must_stop) {
      report = make_report(pod.run_id, v1::RunReport::STOPPED, {});
    }
    if (!report) return retry_pause;
    return conclude(run, std::move(*report), stop);
  }

  Next conclude(PodRun& run, v1::RunReport report, const std::stop_token& stop) {
    report_end(std::move(report), stop);
    run.reported_at = os::now();
    return std::nullopt;
  }

  // Asks once, and then forces a pod that outstays its grace period or has lost its node.
  Next delete_pod(PodRun& run, const PodState& pod, const std::stop_token& stop) {
    const Time now = os::now();
    const Time force_at = std::max(pod.deletion_due, run.deleted_at) + options_.terminating_timeout;
    const bool must_force =
        (pod.deletion_due != Time{} && run.deleted_at != Time{} && now >= force_at) ||
        !nodes_.has_node(pod.node);
    if (run.deleted_at == Time{} || (must_force && run.forced_at == Time{})) {
      const Result<bool> gone =
          remove(kube::pods.path(pod.name_space, pod.name), pod.uid, must_force, stop);
      if (!gone) return retry_pause * 2;
      run.deleted_at = now;
      if (must_force) run.forced_at = now;
      if (*gone) pods_.remove(pod.uid);
      if (*gone) return Duration(0);
    }
    return std::clamp<Duration>(force_at - now, retry_pause, std::chrono::seconds(5));
  }

  // A finished pod stays a while for people and for Airflow, who read its log from Kubernetes.
  Next clean_up(PodRun& run, const PodState& pod, const std::stop_token& stop) {
    if (!run.is_forgotten) return std::nullopt;
    if (pod.is_gone) return remove_network(pod, stop) ? drop(pod.run_id) : retry_pause * 2;
    const Duration left = run.reported_at + options_.finished_pod_ttl - os::now();
    if (left <= Duration(0) || run.must_clear || run.deleted_at != Time{})
      return delete_pod(run, pod, stop);
    if (!std::exchange(run.is_kept, true)) keep(pod.run_id);
    return left;
  }

  void keep(const std::string& run_id) {
    std::unique_lock lock(mutex_);
    kept_.push_back(run_id);
    if (kept_.size() <= most_finished_pods) return;
    const std::string oldest = std::move(kept_.front());
    kept_.pop_front();
    lock.unlock();
    raise(oldest, &PodRun::must_clear);
  }

  void check_existence(const PodState& pod, const std::stop_token& stop) {
    const auto found =
        client_.call({.path = kube::pods.path(pod.name_space, pod.name), .stop = stop});
    if (found ? kube::metadata_of(found->root(), "uid") == pod.uid
              : found.error().code != ErrorCode::not_found) {
      return;
    }
    pods_.remove(pod.uid);
    work_.poke(pod.run_id);
  }

  Status make_network(const PodRun& run, const PodState& pod, const std::stop_token& stop) {
    for (const NetworkObject& object : read_network(pod.network)) {
      const kube::Resource& resource = resource_of(object);
      const auto made = client_.call({.method = "POST",
                                      .path = resource.path(pod.name_space),
                                      .body = network_json(object, pod.name, pod.uid),
                                      .act_as = run.submitter,
                                      .stop = stop});
      if (made) continue;
      if (made.error().code != ErrorCode::already_exists) return fail(made.error());
      const std::string path = resource.path(pod.name_space, object.objectmeta().name());
      const Result<kube::Object> namesake = client_.call({.path = path, .stop = stop});
      if (!namesake) return fail(ErrorCode::unavailable, "{}", namesake.error().message);
      const kube::Value other = namesake->root();
      const std::string its_run = kube::label_of(other, spec::label::run_id);
      if (its_run == pod.run_id) continue;
      const std::optional<PodState> its_pod = pods_.find(its_run);
      const bool is_in_use = its_pod && !its_pod->outcome && its_pod->deletion_due == Time{} &&
                             !is_being_stopped(its_run);
      if (!is_ours(other) || is_in_use) return invalid("{}", made.error().message);
      BERTH_TRY(remove(path, kube::metadata_of(other, "uid"), false, stop));
      return fail(made.error());
    }
    return {};
  }

  // Kubernetes would collect them with their pod, but not always before a retry needs their names.
  bool remove_network(const PodState& pod, const std::stop_token& stop) {
    return std::ranges::all_of(read_network(pod.network), [&](const NetworkObject& object) {
      const std::string path = resource_of(object).path(pod.name_space, object.objectmeta().name());
      const Result<kube::Object> found = client_.call({.path = path, .stop = stop});
      if (!found) return found.error().code == ErrorCode::not_found;
      return !is_ours(found->root()) ||
             kube::label_of(found->root(), spec::label::run_id) != pod.run_id ||
             remove(path, kube::metadata_of(found->root(), "uid"), false, stop).has_value();
    });
  }

  bool is_being_stopped(const std::string& run_id) {
    const std::shared_ptr<PodRun> run = find(run_id);
    return run && run->must_stop;
  }

  void add(const std::string& run_id, const std::shared_ptr<PodRun>& run) {
    const std::lock_guard lock(mutex_);
    runs_.try_emplace(run_id, run);
  }

  std::shared_ptr<PodRun> find(const std::string& run_id) {
    const std::lock_guard lock(mutex_);
    const auto run = runs_.find(run_id);
    return run == runs_.end() ? nullptr : run->second;
  }

  void raise(const std::string& run_id, std::atomic<bool> PodRun::* flag) {
    const std::shared_ptr<PodRun> run = find(run_id);
    if (run && !((*run).*flag).exchange(true)) work_.poke(run_id);
  }

  Next drop(const std::string& run_id) {
    drop_pod(run_id);
    const std::lock_guard lock(mutex_);
    runs_.erase(run_id);
    return std::nullopt;
  }

  std::mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<PodRun>> runs_;
  // The runs whose finished pods were kept, oldest first.
  std::deque<std::string> kept_;
};

}  // namespace

std::unique_ptr<Backend> make_kubernetes_backend(KubeOptions options) {
  return std::make_unique<PodBackend>(std::move(options));
}

}  // namespace berth::executor
