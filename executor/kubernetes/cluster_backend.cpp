#include "executor/kubernetes/cluster_backend.h"

#include <algorithm>

#include "executor/gpus/dra_claims.h"
#include "executor/kubernetes/usage_sampler.h"
#include "executor/pods/pod_polling.h"
#include "executor/pods/pod_warnings.h"
#include "executor/pods/wording.h"
#include "executor/reports.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/pause.h"
#include "spec/documents/names.h"

namespace berth::executor {
namespace {

constexpr Duration node_report_period{50};
// An API server that restarts is back sooner, and leases can wait that long.
constexpr Duration outage_patience = std::chrono::seconds(30);
constexpr std::size_t most_errands = 256;
constexpr std::size_t most_warnings = 3;
// Most pods start sooner.
constexpr Duration first_look_at_warnings = std::chrono::seconds(3);
// Before a kubelet is likely to rotate the log, which it considers every ten seconds.
constexpr Duration first_copy_of_log = std::chrono::seconds(1);
constexpr kube::Resource runtime_classes{"node.k8s.io/v1", "runtimeclasses"};

}  // namespace

ClusterBackend::ClusterBackend(KubeOptions options)
    : options_(std::move(options)),
      client_(options_.access, {.max_in_flight = options_.max_requests}),
      work_([this](const std::string& key, const std::stop_token& stop) {
        return look(key, stop);
      }) {}

Result<Inventory> ClusterBackend::open(BackendEvents& events) {
  events_ = &events;
  BERTH_TRY(kube::check_connection(client_));
  std::vector<kube::Permission> needed{{"list", "", "nodes"}, {"watch", "", "nodes"}};
  need_in_our_namespaces(needed, kube::pods, {"list", "watch"});
  need_in_our_namespaces(needed, {"v1", "pods/log"}, {"get"});
  BERTH_TRY(check(needed));
  BERTH_TRY(grower_.check(needed));
  if (options_.impersonate) BERTH_TRY(check_impersonation(needed));
  BERTH_ASSIGN(const bool uses_dra, check_dra(needed));
  BERTH_TRY(kube::require_permissions(client_, needed));
  if (options_.gpu_sharing == GpuSource::dra) BERTH_TRY(check_device_class());

  BERTH_TRY(
      watch({kube::nodes.path()}, {[this](kube::Value node) { nodes_.node_changed(node); },
                                   [this](const std::string& uid) { nodes_.node_removed(uid); }}));
  BERTH_TRY(watch_runtime_classes());
  if (uses_dra) BERTH_TRY(watch_dra());
  BERTH_TRY(watch_pods());
  Inventory inventory{.namespaces = options_.namespaces};
  BERTH_TRY(recover(inventory));
  const v1::NodeChanges nodes = nodes_.take_changes();
  inventory.nodes.assign(nodes.changed().begin(), nodes.changed().end());
  for (const auto& [name, sharing] : nodes.gpu_sharing()) inventory.gpu_sharing[name] = sharing;
  for (const auto& [name, problems] : nodes.problems()) inventory.problems[name] = problems;
  if (nodes.has_runtime_classes()) inventory.runtime_classes = nodes.runtime_classes();

  add_node_templates(inventory);
  grower_.nodes_changed(nodes);
  BERTH_TRY(grower_.start(events));

  work_.start(options_.max_requests);
  if (uses_dra) gpus_.start();
  routines_.emplace_back([this](const std::stop_token& stop) { keep_reporting_nodes(stop); });
  routines_.emplace_back([this](const std::stop_token& stop) { keep_reading_warnings(stop); });
  routines_.emplace_back([this](const std::stop_token& stop) { keep_copying_logs(stop); });
  routines_.emplace_back([this](const std::stop_token& stop) {
    UsageSampler sampler(options_, client_, pods_);
    while (os::pause(options_.sample_interval, stop)) sampler.sample(*events_, stop);
  });
  return inventory;
}

void ClusterBackend::add_node_templates(Inventory& inventory) const {
  for (const NodeTemplate& kind : options_.growth.templates) {
    v1::NodeTemplate& added = inventory.node_templates.emplace_back(to_message(kind));
    if (!options_.gpu_sharing) continue;
    added.set_gpu_sharing(options_.gpu_sharing == GpuSource::dra ? v1::GPU_SHARING_WITHIN_NAMESPACE
                                                                 : v1::GPU_SHARING_ANY);
  }
}

// Roles that were written for an earlier release lack some rights, and must go on working.
Status ClusterBackend::check_impersonation(std::vector<kube::Permission>& needed) const {
  needed.insert(needed.end(), {{"impersonate", "", "users"}, {"impersonate", "", "groups"}});
  BERTH_ASSIGN(const bool is_allowed,
               kube::is_allowed(client_, {"impersonate", "", "serviceaccounts"}));
  if (!is_allowed) {
    log::warning(
        "jobs that service accounts submit may not start; allow impersonate on serviceaccounts");
  }
  return {};
}

Status ClusterBackend::watch_runtime_classes() {
  for (const std::string_view verb : {"list", "watch"}) {
    BERTH_ASSIGN(const bool is_allowed, kube::is_allowed(client_, {verb, runtime_classes.group(),
                                                                   runtime_classes.plural}));
    if (is_allowed) continue;
    log::warning(
        "RuntimeClasses cannot be seen, so their overhead, selectors and tolerations do not count; "
        "allow list and watch on runtimeclasses.node.k8s.io");
    return {};
  }
  nodes_.expect_runtime_classes();
  return watch({runtime_classes.path()},
               {[this](kube::Value given) { nodes_.runtime_class_changed(given); },
                [this](const std::string& uid) { nodes_.runtime_class_removed(uid); }});
}

// Whole GPUs are used wherever the cluster and the role allow it. Sharing insists on both.
Result<bool> ClusterBackend::check_dra(std::vector<kube::Permission>& needed) const {
  const bool is_required = options_.gpu_sharing == GpuSource::dra;
  const Result<kube::Object> served =
      client_.call({.path = fmt::format("/apis/{}", resource_claims.api_version)});
  if (!served && served.error().code != ErrorCode::not_found) return fail(served.error());
  if (!served && !is_required) return false;
  if (!served) {
    return fail(ErrorCode::failed_precondition,
                "{}: --gpu-sharing dra needs {}, which the cluster does not serve; upgrade it to "
                "Kubernetes 1.34, or use --gpu-sharing hami",
                options_.access.origin, resource_claims.api_version);
  }
  std::vector<kube::Permission> rights;
  for (const kube::Resource& resource : {resource_slices, resource_claims}) {
    for (const std::string_view verb : {"list", "watch"}) {
      rights.push_back({verb, resource.group(), resource.plural});
    }
  }
  need_in_our_namespaces(rights, resource_claims, {"create", "delete"});
  if (is_required) {
    needed.insert(needed.end(), rights.begin(), rights.end());
    needed.push_back({"get", device_classes.group(), device_classes.plural});
    return true;
  }
  for (const kube::Permission& right : rights) {
    BERTH_ASSIGN(const bool is_allowed, kube::is_allowed(client_, right));
    if (is_allowed) continue;
    log::warning(
        "GPUs that nodes offer only through DRA do not count; allow list and watch on "
        "resourceslices and resourceclaims, and create and delete on resourceclaims");
    return false;
  }
  return true;
}

Status ClusterBackend::check_device_class() const {
  const Result<kube::Object> found =
      client_.call({.path = device_classes.path({}, options_.dra_device_class)});
  if (found) return {};
  if (found.error().code != ErrorCode::not_found) return fail(found.error());
  return fail(ErrorCode::failed_precondition,
              "{}: the cluster has no DeviceClass {}; install the GPUs' DRA driver, or name its "
              "class with --dra-device-class",
              options_.access.origin, options_.dra_device_class);
}

Status ClusterBackend::watch_dra() {
  BERTH_TRY(watch({.path = resource_slices.path(), .fields = "spec.driver=" + options_.dra_driver},
                  {[this](kube::Value slice) { nodes_.slice_changed(slice); },
                   [this](const std::string& uid) { nodes_.slice_removed(uid); }}));
  const auto changed = [this](kube::Value claim) {
    const bool is_own =
        kube::label_of(claim, executor_label) == options_.name && is_in_our_namespaces(claim);
    is_own ? gpus_.own_claim_changed(claim) : nodes_.foreign_claim_changed(claim);
  };
  const auto removed = [this](const std::string& uid) {
    gpus_.claim_removed(uid);
    nodes_.foreign_claim_removed(uid);
  };
  return watch({resource_claims.path()}, {changed, removed});
}

Status ClusterBackend::watch(kube::Selection selection, kube::Watcher::Handlers handlers) {
  const std::string path = selection.path;
  watchers_.push_back(
      std::make_unique<kube::Watcher>(client_, std::move(selection), std::move(handlers)));
  const Status started = watchers_.back()->start();
  if (started) return {};
  return fail(started.error().code, "{}: cannot list {}: {}", options_.access.origin, path,
              started.error().message);
}

Status ClusterBackend::watch_ours(const kube::Resource& resource, const std::string& labels,
                                  const kube::Watcher::Handlers& handlers) {
  if (options_.namespaces.empty()) return watch({resource.path(), labels}, handlers);
  for (const std::string& name : options_.namespaces) {
    BERTH_TRY(watch({resource.path(name), labels}, handlers));
  }
  return {};
}

Status ClusterBackend::watch_pods() {
  const auto changed = [this](kube::Value pod) {
    if (grower_.pod_changed(pod)) return;
    if (!is_ours(pod)) return nodes_.foreign_pod_changed(pod);
    if (const auto run_id = pods_.update(pod)) follow_own_pod(*run_id);
  };
  const auto removed = [this](const std::string& uid) {
    nodes_.foreign_pod_removed(uid);
    grower_.object_removed(uid);
    if (const auto run_id = pods_.remove(uid)) follow_own_pod(*run_id);
  };
  for (const std::string_view verb : {"list", "watch"}) {
    BERTH_ASSIGN(const bool sees_all, kube::is_allowed(client_, {verb, "", "pods"}));
    if (sees_all) continue;
    log::warning(
        "pods outside our namespaces cannot be seen, so nodes may look emptier than they are; "
        "allow list and watch on pods in the whole cluster");
    return watch_ours(kube::pods, "", {changed, removed});
  }
  return watch({kube::pods.path()}, {changed, removed});
}

void ClusterBackend::follow_own_pod(const std::string& run_id) {
  if (!options_.growth.templates.empty()) {
    const std::optional<PodState> pod = pods_.find(run_id);
    if (pod && !pod->outcome && !pod->is_gone) {
      grower_.run_moved(run_id, pod->node, pod->is_bound);
    } else {
      grower_.run_ended(run_id);
    }
  }
  pod_changed(run_id);
}

void ClusterBackend::need_in_our_namespaces(std::vector<kube::Permission>& needed,
                                            const kube::Resource& resource,
                                            std::initializer_list<std::string_view> verbs) const {
  for (const std::string& name :
       options_.namespaces.empty() ? std::vector<std::string>{""} : options_.namespaces) {
    for (const std::string_view verb : verbs) {
      needed.push_back({verb, resource.group(), resource.plural, name});
    }
  }
}

bool ClusterBackend::is_ours(kube::Value object) const {
  const std::string owner = kube::label_of(object, executor_label);
  return (owner == options_.name || (owner.empty() && options_.adopt_armada_pods)) &&
         parse_run_id(kube::label_of(object, spec::label::run_id)) && is_in_our_namespaces(object);
}

bool ClusterBackend::is_in_our_namespaces(kube::Value object) const {
  return options_.namespaces.empty() ||
         std::ranges::count(options_.namespaces, kube::metadata_of(object, "namespace")) > 0;
}

std::vector<PodManifest> ClusterBackend::manifests_of(std::vector<v1::RunLease> leases) {
  std::vector<PodManifest> pods =
      make_manifests(std::move(leases), options_,
                     [this](const std::string& node) { return nodes_.hostname_of(node); });
  for (PodManifest& pod : pods) {
    gpus_.assign(pod, nodes_.gpus_of(pod.node));
    grower_.run_moved(pod.run_id, pod.node, /*is_bound=*/false);
  }
  return pods;
}

std::optional<ClusterBackend::Created> ClusterBackend::provide_gpus(
    const Creation& creation, bool is_overdue, const std::stop_token& stop) const {
  const std::string& run_id = creation.pods.front().run_id;
  const auto give_back = [&](const std::string& why) {
    return Created{.verdict = make_report(run_id, v1::RunReport::RETURNED, {}, why)};
  };
  for (const PodManifest& pod : creation.pods) {
    if (!pod.obstacle.empty()) return give_back(pod.obstacle);
    const Status made = gpus_.create_claim(pod, stop);
    if (made) continue;
    if (auto refusal = judge_refusal(run_id, made.error(), /*as_submitter=*/false)) {
      return Created{.verdict = std::move(refusal)};
    }
    if (!is_overdue) return Created{};
    return give_back("the ResourceClaim could not be created: " + made.error().message);
  }
  return std::nullopt;
}

ClusterBackend::Created ClusterBackend::try_to_create(const Creation& creation, bool& is_in_doubt,
                                                      const std::stop_token& stop) const {
  const PodManifest& pod = creation.pods.front();
  const bool is_overdue = os::now() - creation.since >= options_.pending_timeout;
  if (creation.must_stop && (!is_in_doubt || is_overdue)) {
    return {.verdict = make_report(pod.run_id, v1::RunReport::STOPPED, {})};
  }
  if (creation.must_stop) return look_for_namesake(creation, is_in_doubt, stop);
  if (!is_in_doubt) {
    if (auto setback = provide_gpus(creation, is_overdue, stop)) return std::move(*setback);
  }
  Result<kube::Object> made =
      client_.call({.method = "POST",
                    .path = creation.resource.path(pod.metadata.namespace_()),
                    .body = creation.body(),
                    .act_as = pod.submitter,
                    .stop = stop});
  if (made) return {.object = std::move(*made)};
  const Error& error = made.error();
  if (auto refusal = judge_refusal(pod.run_id, error, options_.impersonate)) {
    return {.verdict = std::move(refusal)};
  }
  if (is_overdue) {
    const auto why = fmt::format("the {} could not be created: {}", creation.kind, error.message);
    return {.verdict = make_report(pod.run_id, v1::RunReport::RETURNED, {}, why)};
  }
  if (error.code == ErrorCode::already_exists)
    return look_for_namesake(creation, is_in_doubt, stop);
  if (!std::exchange(is_in_doubt, true) && !stop.stop_requested()) {
    log::warning(fmt::format("cannot create the {}; will keep trying", creation.kind),
                 {{"name", pod.metadata.name()}, {"cause", error.message}});
  }
  return {};
}

// The object with our name is this run's after all, an earlier attempt's, or somebody else's.
ClusterBackend::Created ClusterBackend::look_for_namesake(const Creation& creation,
                                                          bool& is_in_doubt,
                                                          const std::stop_token& stop) const {
  const PodManifest& pod = creation.pods.front();
  const ObjectMeta& wanted = pod.metadata;
  Result<kube::Object> namesake = client_.call(
      {.path = creation.resource.path(wanted.namespace_(), wanted.name()), .stop = stop});
  if (!namesake && namesake.error().code != ErrorCode::not_found) return {};
  is_in_doubt = false;
  if (!namesake) return {.pause = Duration(0)};
  if (!is_ours(namesake->root())) {
    const auto why = fmt::format("the {} {} exists in namespace {}, and is not this executor's",
                                 creation.kind, wanted.name(), wanted.namespace_());
    return {.verdict = make_report(pod.run_id, v1::RunReport::RETURNED, {}, why)};
  }
  std::string its_run = kube::label_of(namesake->root(), spec::label::run_id);
  if (its_run == pod.run_id) return {.object = std::move(*namesake)};
  return {.run_in_the_way = std::move(its_run), .pause = retry_pause};
}

Result<bool> ClusterBackend::remove(const std::string& path, const std::string& uid, bool at_once,
                                    const std::stop_token& stop) const {
  const Result<kube::Object> answer = client_.call(
      {.method = "DELETE",
       .path = path,
       .body = fmt::format(R"({{"propagationPolicy":"Background","preconditions":{{"uid":{}}}{}}})",
                           kube::json_string(uid), at_once ? R"(,"gracePeriodSeconds":0)" : ""),
       .stop = stop});
  if (answer) return false;
  const ErrorCode code = answer.error().code;
  if (code == ErrorCode::not_found || code == ErrorCode::aborted) return true;
  return fail(answer.error());
}

void ClusterBackend::report_progress(const PodState& pod) const {
  v1::RunReport report =
      make_report(pod.run_id, v1::RunReport::PENDING, pod.created_at, obstacle_of(pod));
  report.set_pod_uid(pod.uid);
  events_->report(std::move(report));
  if (!pod.has_started) return;
  report = make_report(pod.run_id, v1::RunReport::RUNNING, pod.started_at);
  report.set_pod_uid(pod.uid);
  add_addresses(read_network(pod.network), report);
  events_->report(std::move(report));
}

void ClusterBackend::add_warnings(const PodState& pod, v1::RunReport& report,
                                  const std::stop_token& stop) const {
  const std::vector<PodWarning> warnings =
      read_warnings(client_, pod, stop).value_or(std::vector<PodWarning>());
  std::string& message = *report.mutable_failure()->mutable_message();
  for (const PodWarning& warning :
       std::span(warnings).last(std::min(warnings.size(), most_warnings))) {
    if (message.find(warning.message) != std::string::npos) continue;
    message += "; Kubernetes warned: " + warning.message;
    if (waits_silently(pod) && tells_of_missing_object(warning.message))
      report.set_concerns_cluster(true);
  }
}

void ClusterBackend::report_end(v1::RunReport report, const std::stop_token& stop) {
  const std::string run_id = report.run_id();
  const std::optional<PodState> pod = pods_.find(run_id);
  if (pod) report.set_pod_uid(pod->uid);
  if (pod && pod->has_started) {
    *report.mutable_log_tail() = tails_.final_tail(*pod, stop);
    report.mutable_log_tail()->set_container(clean_text(pod->telling_container));
  }
  gpus_.release(run_id);
  grower_.run_ended(run_id);
  events_->report(std::move(report));
  pods_.mark_reported(run_id);
}

void ClusterBackend::drop_pod(const std::string& run_id) {
  pods_.drop(run_id);
  tails_.drop(run_id);
}

void ClusterBackend::keep_reading_warnings(const std::stop_token& stop) {
  const auto first_due = [](const PodState& pod) -> std::optional<Time> {
    if (!pod.is_bound || !waits_silently(pod)) return std::nullopt;
    return pod.seen_at + first_look_at_warnings;
  };
  const auto read = [&](const PodState& pod) {
    const std::vector<PodWarning> warnings =
        read_warnings(client_, pod, stop).value_or(std::vector<PodWarning>());
    if (warnings.empty()) return;
    pods_.set_warning(pod.run_id, warnings.back().message);
    pod_changed(pod.run_id);
  };
  poll_pods(pods_, first_due, read, stop);
}

void ClusterBackend::keep_copying_logs(const std::stop_token& stop) {
  const auto first_due = [](const PodState& pod) -> std::optional<Time> {
    if (!pod.has_started || pod.outcome) return std::nullopt;
    return pod.started_at + first_copy_of_log;
  };
  const auto copy = [&](const PodState& pod) {
    tails_.refresh(pod, stop);
    if (!pods_.find(pod.run_id)) tails_.drop(pod.run_id);
  };
  poll_pods(pods_, first_due, copy, stop);
}

void ClusterBackend::keep_reporting_nodes(const std::stop_token& stop) {
  while (os::pause(node_report_period, stop)) {
    nodes_.set_reachable(std::ranges::none_of(watchers_, [](const auto& watcher) {
      const Time since = watcher->failing_since();
      return since != Time{} && os::now() - since > outage_patience;
    }));
    v1::NodeChanges changes = nodes_.take_changes();
    if (changes.changed_size() + changes.removed_size() > 0 || changes.has_runtime_classes()) {
      grower_.nodes_changed(changes);
      events_->nodes_changed(std::move(changes));
    }
  }
}

void ClusterBackend::read_log(v1::LogOrder order) {
  const std::uint64_t number = order.order();
  run_errand(number, [this, order = std::move(order)](const std::stop_token& stop) {
    return logs_.answer(order, *events_, stop);
  });
}

void ClusterBackend::cordon(v1::CordonOrder order) {
  run_errand(order.order(), [this, node = order.node()](const std::stop_token& stop) -> Status {
    BERTH_TRY(client_.call({.method = "PATCH",
                            .path = kube::nodes.path({}, node),
                            .body = R"({"spec":{"unschedulable":true}})",
                            .stop = stop}));
    return {};
  });
}

Status ClusterBackend::tunnel(const v1::TunnelOrder& order) {
  return tunnels_.take(
      order, *events_,
      [this](const v1::TunnelOrder& first, Tunnel& tunnel, const std::stop_token& stop) {
        return serve_pod_tunnel(client_, pods_, first, tunnel, stop);
      });
}

void ClusterBackend::abandon(std::uint64_t order) {
  tunnels_.abandon(order);
  const auto errand = errands_.find(order);
  if (errand != errands_.end()) errand->second.thread.request_stop();
}

void ClusterBackend::run_errand(std::uint64_t order,
                                std::function<Status(const std::stop_token&)> errand) {
  std::erase_if(errands_, [](const auto& entry) { return entry.second.is_done.load(); });
  if (errands_.size() >= most_errands) {
    return events_->reply(
        make_last_reply(order, fail(ErrorCode::resource_exhausted,
                                    "cluster {} is already serving {} logs; try again shortly",
                                    options_.name, most_errands)));
  }
  Errand& entry = errands_[order];
  entry.thread =
      std::jthread([this, order, &entry, errand = std::move(errand)](const std::stop_token& stop) {
        events_->reply(make_last_reply(order, errand(stop)));
        entry.is_done = true;
      });
}

void ClusterBackend::shut_down() {
  routines_.clear();
  errands_.clear();
  tunnels_.clear();
  watchers_.clear();
  grower_.stop();
  work_.stop();
  gpus_.stop();
}

}  // namespace berth::executor
