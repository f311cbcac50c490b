// The backend `appwrapper`: one AppWrapper for each job or gang. A member's state comes from its
// pod where that says something, since a pod says more and sooner, and otherwise from the wrapper.

#include <algorithm>

#include "executor/appwrapper/capacity_metric.h"
#include "executor/appwrapper/wrapper.h"
#include "executor/kubernetes/cluster_backend.h"
#include "executor/pods/pod_outcome.h"
#include "executor/reports.h"
#include "os/clock.h"
#include "os/log.h"
#include "spec/documents/names.h"

namespace berth::executor {
namespace {

constexpr Duration last_status_patience = std::chrono::seconds(2);

class WrapperBackend final : public ClusterBackend {
 public:
  using ClusterBackend::ClusterBackend;
  ~WrapperBackend() override {
    capacity_reader_ = {};
    shut_down();
  }

  void start(std::vector<v1::RunLease> leases) override {
    auto dispatch = std::make_shared<Dispatch>();
    dispatch->manifests = manifests_of(std::move(leases));
    for (const PodManifest& pod : dispatch->manifests)
      dispatch->members.push_back({{pod.run_id, pod.node}});
    const std::lock_guard lock(mutex_);
    add(dispatch);
  }

  void stop(const std::string& run_id) override {
    change(run_id, [](Dispatch& dispatch) { dispatch.must_stop = true; });
  }
  void forget(const std::string& run_id) override {
    change(run_id, [](Dispatch& dispatch) { ++dispatch.forgotten; });
  }

 private:
  using Phase = WrapperState::Phase;
  using Next = std::optional<Duration>;

  struct Member : WrapperMember {
    bool has_started = false;
    bool is_reported = false;
    bool is_log_followed = false;
  };

  struct Dispatch {
    // Under the mutex.
    std::optional<WrapperState> wrapper;
    bool is_watched = false;

    std::atomic<bool> must_stop = false;
    std::atomic<bool> must_clear = false;
    std::atomic<std::size_t> forgotten = 0;

    // The rest belongs to `look`, except for the members' ids, which never change.
    std::vector<Member> members;
    std::vector<PodManifest> manifests;
    const Time since = os::now();
    bool is_in_doubt = false;
    // What all members come to once the wrapper, which we are deleting, has gone.
    std::optional<v1::RunReport> verdict;
    Time ended_since;
    Time finished_at;
    Time deleted_at;

    [[nodiscard]] const std::string& key() const { return members.front().run_id; }
  };
  using DispatchPtr = std::shared_ptr<Dispatch>;

  Status check(std::vector<kube::Permission>& needed) override {
    BERTH_ASSIGN(version_, discover_wrapper_version(client_));
    log::info("dispatching AppWrappers",
              {{"cluster", options_.name}, {"version", version_.resource.api_version}});
    need_in_our_namespaces(needed, version_.resource, {"get", "list", "watch", "create", "delete"});
    return {};
  }

  Status recover(Inventory& inventory) override {
    BERTH_TRY(watch_ours(version_.resource, dispatched_selector,
                         {[this](kube::Value wrapper) { record(wrapper, /*is_watched=*/true); },
                          [this](const std::string& uid) { record_removal(uid); }}));
    inventory.max_pod_sets = version_.max_pod_sets();
    const std::lock_guard lock(mutex_);
    inventory.runs = *std::exchange(recovered_, std::nullopt);
    capacity_reader_ = std::jthread(
        [this](const std::stop_token& stop) { follow_capacity_metric(client_, *events_, stop); });
    return {};
  }

  void pod_changed(const std::string& run_id) override {
    const std::lock_guard lock(mutex_);
    const auto known = by_run_.find(run_id);
    work_.poke(known == by_run_.end() ? run_id : known->second->key());
  }

  void record(kube::Value object, bool is_watched) {
    WrapperState wrapper = read_wrapper(version_, object);
    if (!is_ours(object) || wrapper.members.empty()) return;
    const std::lock_guard lock(mutex_);
    const auto known = by_run_.find(wrapper.members.front().run_id);
    const DispatchPtr dispatch = known == by_run_.end() ? adopt(wrapper) : known->second;
    const std::optional<WrapperState>& earlier = dispatch->wrapper;
    if (earlier && (!is_watched || earlier->uid != wrapper.uid || earlier->is_gone)) return;
    by_uid_[wrapper.uid] = dispatch;
    dispatch->wrapper = std::move(wrapper);
    dispatch->is_watched = is_watched;
    work_.poke(dispatch->key());
  }

  void record_removal(const std::string& uid) {
    const std::lock_guard lock(mutex_);
    if (const auto entry = by_uid_.extract(uid)) {
      entry.mapped()->wrapper->is_gone = true;
      work_.poke(entry.mapped()->key());
    }
  }

  // These two require the mutex.
  DispatchPtr adopt(const WrapperState& wrapper) {
    auto dispatch = std::make_shared<Dispatch>();
    const bool is_over = wrapper.phase == Phase::succeeded || wrapper.phase == Phase::failed;
    for (const WrapperMember& member : wrapper.members) {
      dispatch->members.push_back({member});
      const std::optional<PodState> pod = pods_.find(member.run_id);
      if (pod ? !pod->outcome : !is_over) gpus_.adopt(member.run_id, pod ? pod->gpus : member.gpus);
      FoundRun run{member.run_id, is_over ? "" : member.node};
      recovered_ ? recovered_->push_back(std::move(run)) : events_->found(std::move(run));
    }
    add(dispatch);
    return dispatch;
  }

  void add(const DispatchPtr& dispatch) {
    for (const Member& member : dispatch->members) by_run_.try_emplace(member.run_id, dispatch);
    work_.poke(dispatch->key());
  }

  template <typename Change>
  void change(const std::string& run_id, const Change& apply) {
    const std::lock_guard lock(mutex_);
    const auto known = by_run_.find(run_id);
    if (known == by_run_.end()) return;
    apply(*known->second);
    work_.poke(known->second->key());
  }

  Next look(const std::string& key, const std::stop_token& stop) override {
    std::unique_lock lock(mutex_);
    const auto known = by_run_.find(key);
    if (known == by_run_.end()) {
      // A pod that has outlived its wrapper.
      if (const auto pod = pods_.find(key); pod && pod->is_gone) drop_pod(key);
      return std::nullopt;
    }
    const DispatchPtr dispatch = known->second;
    // A member's pod was seen before its wrapper.
    if (dispatch->key() != key) return std::nullopt;
    const std::optional<WrapperState> wrapper = dispatch->wrapper;
    const bool is_watched = dispatch->is_watched;
    lock.unlock();

    if (dispatch->finished_at != Time{}) return clean_up(*dispatch, wrapper, stop);
    if (!wrapper) return create(*dispatch, stop);
    dispatch->manifests.clear();
    const Next next = follow(*dispatch, *wrapper, stop);
    if (is_watched || wrapper->is_gone) return next;
    // It may come and go within one gap of the watch.
    const auto found = client_.call({.path = wrapper->path, .stop = stop});
    if (!found && found.error().code == ErrorCode::not_found) record_removal(wrapper->uid);
    return std::min<Duration>(next.value_or(Duration::max()), std::chrono::seconds(15));
  }

  Next create(Dispatch& dispatch, const std::stop_token& stop) {
    const PodManifest& first = dispatch.manifests.front();
    const std::string& name_space = first.metadata.namespace_();
    const auto is_elsewhere = [&](const PodManifest& pod) {
      return pod.metadata.namespace_() != name_space;
    };
    if (std::ranges::any_of(dispatch.manifests, is_elsewhere)) {
      return conclude_all(dispatch, v1::RunReport::FAILED,
                          "an AppWrapper has one namespace, and the gang's members have several");
    }
    const auto body = [&] {
      return wrapper_json(version_, dispatch.manifests, options_.pending_timeout);
    };
    const Created created = try_to_create({.kind = "AppWrapper",
                                           .resource = version_.resource,
                                           .pods = dispatch.manifests,
                                           .body = body,
                                           .since = dispatch.since,
                                           .must_stop = dispatch.must_stop},
                                          dispatch.is_in_doubt, stop);
    if (created.verdict) return conclude_all(dispatch, *created.verdict);
    if (created.object) {
      record(created.object->root(), /*is_watched=*/false);
    } else {
      change(created.run_in_the_way, [](Dispatch& earlier) { earlier.must_clear = true; });
    }
    return created.pause;
  }

  Next follow(Dispatch& dispatch, const WrapperState& wrapper, const std::stop_token& stop) {
    const Time now = os::now();
    if (wrapper.phase >= Phase::succeeded && dispatch.ended_since == Time{})
      dispatch.ended_since = now;
    if (dispatch.must_stop) dispatch.verdict = make_report("", v1::RunReport::STOPPED, {});
    const v1::RunReport failure = failure_of(dispatch, wrapper);
    Time next = Time::max();
    for (Member& member : dispatch.members) {
      if (member.is_reported) continue;
      next = std::min(next, follow_member(dispatch, wrapper, failure, member, stop));
    }
    if (std::ranges::all_of(dispatch.members, &Member::is_reported)) {
      dispatch.finished_at = now;
      return std::nullopt;
    }
    if (!dispatch.verdict && (wrapper.is_deleted || wrapper.is_gone)) {
      dispatch.verdict =
          make_attempt_report("", "the AppWrapper was deleted by somebody other than Berth");
    }
    if (dispatch.verdict) return withdraw(dispatch, wrapper, stop);
    return next == Time::max() ? std::nullopt : Next(std::max(next - now, Duration(0)));
  }

  // To its controller, a pod that its node has ended is a failed pod like any other.
  v1::RunReport failure_of(const Dispatch& dispatch, const WrapperState& wrapper) const {
    for (const Member& member : dispatch.members) {
      const std::optional<PodState> pod = pods_.find(member.run_id);
      if (pod && pod->is_disrupted && pod->outcome && !pod->own_result) return *pod->outcome;
    }
    return judge_failure(wrapper);
  }

  // Returns when the member's patience runs out.
  Time follow_member(Dispatch& dispatch, const WrapperState& wrapper, const v1::RunReport& failure,
                     Member& member, const std::stop_token& stop) {
    const std::optional<PodState> pod = pods_.find(member.run_id);
    const bool has_run = wrapper.phase == Phase::running || wrapper.phase == Phase::succeeded;
    member.has_started = member.has_started || (pod ? pod->has_started : has_run);
    PodState progress = pod.value_or(PodState{.run_id = member.run_id});
    progress.has_started = member.has_started;
    report_progress(progress);
    if (dispatch.verdict) return Time::max();

    const bool has_failed = wrapper.phase == Phase::failing || wrapper.phase == Phase::failed;
    // The operator deletes the pods of a wrapper that has failed, which is no reason to try again.
    const bool has_own_end =
        pod && pod->outcome &&
        (!has_failed || pod->is_disrupted || pod->outcome->kind() != v1::RunReport::RETURNED);
    if (has_own_end) {
      const std::optional<v1::RunReport> outcome = review_.outcome_of(*pod, stop);
      if (!outcome) return os::now() + retry_pause;
      conclude(member, *outcome, stop);
    } else if (pod && pod->runs_on_after_failure) {
      dispatch.verdict = make_report("", v1::RunReport::FAILED, {},
                                     "a container of another member of the gang failed");
    } else if (wrapper.phase == Phase::succeeded) {
      return follow_success(dispatch, wrapper, member, pod, stop);
    } else if (wrapper.phase == Phase::failed && (!pod || pod->outcome)) {
      conclude(member, failure, stop);
    } else if (has_failed) {
      return expire_at(dispatch,
                       wrapper.phase == Phase::failed
                           ? Time{}
                           : dispatch.ended_since + options_.terminating_timeout,
                       failure);
    } else if (pod && (!member.has_started || pod->stranded_since)) {
      Patience patience = patience_for(*pod, start_limits());
      if (os::now() >= patience.until) add_warnings(*pod, patience.verdict, stop);
      return expire_at(dispatch, patience.until, patience.verdict);
    } else if (!member.has_started) {
      const auto text = fmt::format("the AppWrapper did not start within {}: {}",
                                    format_duration(options_.pending_timeout), wrapper.message);
      return expire_at(dispatch, dispatch.since + options_.pending_timeout,
                       wrapper.reason == "CreateFailed" ? failure : make_attempt_report("", text));
    }
    return Time::max();
  }

  // To its controller, a pod that was told to stop and exited with zero has succeeded too.
  Time follow_success(const Dispatch& dispatch, const WrapperState& wrapper, Member& member,
                      const std::optional<PodState>& pod, const std::stop_token& stop) {
    if (pod && (pod->if_gone || pod->is_disrupted)) return Time::max();
    // The pod's last status comes by another watch.
    const Time patience = dispatch.ended_since + last_status_patience;
    if ((pod || wrapper.keeps_its_pods) && os::now() < patience) return patience;
    conclude(member,
             !pod && wrapper.keeps_its_pods ? make_deletion_report("")
                                            : make_report("", v1::RunReport::SUCCEEDED, {}),
             stop);
    return Time::max();
  }

  static Time expire_at(Dispatch& dispatch, Time deadline, const v1::RunReport& verdict) {
    if (os::now() >= deadline) dispatch.verdict = verdict;
    return deadline;
  }

  // Deletes the wrapper, and gives its verdict once the pods have let go of their room.
  Next withdraw(Dispatch& dispatch, const WrapperState& wrapper, const std::stop_token& stop) {
    bool has_pods = false;
    Time last_due = dispatch.deleted_at;
    for (Member& member : dispatch.members) {
      const std::optional<PodState> pod = pods_.find(member.run_id);
      if (!pod || member.is_reported) continue;
      if (!std::exchange(member.is_log_followed, true)) tails_.follow_to_end(*pod, stop);
      has_pods = has_pods || !pod->outcome;
      last_due = std::max(last_due, pod->deletion_due);
    }
    if (dispatch.deleted_at == Time{}) return delete_wrapper(dispatch, wrapper, stop);
    const bool is_stuck = os::now() >= last_due + options_.terminating_timeout;
    if ((has_pods || !wrapper.is_gone) && !is_stuck) return retry_pause * 4;
    // The server takes the first failure in a gang for the cause of the others.
    for (Member& member : dispatch.members) {
      std::optional<PodState> pod = pods_.find(member.run_id);
      if (member.is_reported || dispatch.must_stop || !pod || !pod->own_result) continue;
      mark_gone(*pod);
      conclude(member, *pod->outcome, stop);
    }
    return conclude_all(dispatch, *dispatch.verdict);
  }

  Next delete_wrapper(Dispatch& dispatch, const WrapperState& wrapper,
                      const std::stop_token& stop) {
    const Result<bool> gone =
        wrapper.is_gone ? true : remove(wrapper.path, wrapper.uid, false, stop);
    if (!gone) return retry_pause * 2;
    if (*gone) record_removal(wrapper.uid);
    dispatch.deleted_at = os::now();
    return Duration(0);
  }

  void conclude(Member& member, v1::RunReport report, const std::stop_token& stop) {
    report.set_run_id(member.run_id);
    member.is_reported = true;
    report_end(std::move(report), stop);
  }

  Next conclude_all(Dispatch& dispatch, const v1::RunReport& report) {
    for (Member& member : dispatch.members) {
      if (!member.is_reported) conclude(member, report, {});
    }
    dispatch.finished_at = os::now();
    return std::nullopt;
  }

  Next conclude_all(Dispatch& dispatch, v1::RunReport::Kind kind, std::string_view message) {
    return conclude_all(dispatch, make_report("", kind, {}, message));
  }

  Next clean_up(Dispatch& dispatch, const std::optional<WrapperState>& wrapper,
                const std::stop_token& stop) {
    if (dispatch.forgotten < dispatch.members.size()) return std::nullopt;
    if (wrapper && !wrapper->is_gone) {
      if (dispatch.deleted_at != Time{}) return std::nullopt;
      // One that its controller thinks unfinished may yet make its pods again.
      const bool is_at_rest = wrapper->phase == Phase::succeeded ||
                              wrapper->phase == Phase::failed ||
                              std::ranges::all_of(dispatch.members, [&](const Member& member) {
                                const std::optional<PodState> pod = pods_.find(member.run_id);
                                return pod && pod->outcome && !pod->is_gone;
                              });
      const Duration left = dispatch.finished_at + options_.finished_pod_ttl - os::now();
      if (is_at_rest && left > Duration(0) && !dispatch.must_clear) return left;
      return delete_wrapper(dispatch, *wrapper, stop);
    }
    for (const Member& member : dispatch.members) drop_pod(member.run_id);
    const std::lock_guard lock(mutex_);
    for (const Member& member : dispatch.members) by_run_.erase(member.run_id);
    return std::nullopt;
  }

  WrapperVersion version_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, DispatchPtr> by_run_;
  absl::flat_hash_map<std::string, DispatchPtr> by_uid_;
  // Set only while the backend opens.
  std::optional<std::vector<FoundRun>> recovered_{std::in_place};
  std::jthread capacity_reader_;
};

}  // namespace

std::unique_ptr<Backend> make_appwrapper_backend(KubeOptions options) {
  return std::make_unique<WrapperBackend>(std::move(options));
}

}  // namespace berth::executor
