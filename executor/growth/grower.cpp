#include "executor/growth/grower.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "model/node_template.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/pause.h"
#include "spec/documents/names.h"
#include "spec/wire/wire_values.h"

namespace berth::executor {
namespace {

// A failover is over well within this.
constexpr Duration demand_outlives_server = std::chrono::minutes(2);
// kube-scheduler's longest back-off is ten seconds.
constexpr Duration real_pods_head_start = std::chrono::seconds(15);
constexpr Duration growth_look_period = std::chrono::seconds(1);
constexpr Duration least_time_between_looks{50};
// Cluster Autoscaler adds no node for a pod below this.
constexpr std::int64_t least_placeholder_priority = -10;
constexpr kube::Resource priority_classes{"scheduling.k8s.io/v1", "priorityclasses"};

bool has_room_for_placeholder(const spec::ReportedNode& node, const NodeTemplate& kind) {
  return std::ranges::all_of(kind.node.allocatable, [&](const auto& entry) {
    const auto& [name, amount] = entry;
    return name == resource::pods ||
           node.shape.allocatable.get(name) - node.condition.foreign_use.get(name) >= amount;
  });
}

}  // namespace

Grower::Grower(GrowthSettings settings, std::string executor, bool shares_gpus,
               const kube::Client& client)
    : settings_(std::move(settings)), executor_(std::move(executor)), client_(client) {
  for (const NodeTemplate& kind : settings_.templates) {
    kinds_.push_back({kind, Placeholders(settings_, kind, executor_, !shares_gpus)});
  }
  if (kinds_.empty()) demand_.emplace();
  demand_holds_until_ = os::now() + demand_outlives_server;
}

Status Grower::check(std::vector<kube::Permission>& needed) {
  if (kinds_.empty()) return {};
  BERTH_TRY(check_priority_class());
  const auto need = [&](const kube::Resource& resource, const std::string& name_space,
                        std::initializer_list<std::string_view> verbs) {
    for (const std::string_view verb : verbs) {
      needed.push_back({verb, resource.group(), resource.plural, name_space});
    }
  };
  need(kube::pods, "", {"list", "watch"});
  need(kube::pods, settings_.name_space, {"create", "delete"});
  if (settings_.provisioning_class.empty()) return {};
  const Result<kube::Object> served =
      client_.call({.path = fmt::format("/apis/{}", provisioning_requests.api_version)});
  if (!served) return served.error().code == ErrorCode::not_found ? Status() : fail(served.error());
  for (const kube::Value resource : (*served)["resources"]) {
    has_requests_api_ |= resource["name"].text() == provisioning_requests.plural;
  }
  if (!has_requests_api_) return {};
  for (const kube::Resource& resource : {provisioning_requests, pod_templates}) {
    need(resource, settings_.name_space, {"list", "watch", "create", "delete"});
  }
  return {};
}

Status Grower::check_priority_class() const {
  const Result<kube::Object> found =
      client_.call({.path = priority_classes.path({}, settings_.priority_class)});
  if (!found) {
    return fail(ErrorCode::failed_precondition,
                "--node-templates: cannot read the PriorityClass {} ({}); create it with the value "
                "-10, and allow get on it",
                settings_.priority_class, found.error().message);
  }
  const std::int64_t value = kube::integer_of((*found)["value"]);
  if (value >= least_placeholder_priority && value < 0) return {};
  return fail(
      ErrorCode::failed_precondition,
      "--node-templates: the PriorityClass {} has the value {}; give it one from -10 to -1, "
      "so that placeholders bring nodes and displace no pod",
      settings_.priority_class, value);
}

Status Grower::start(BackendEvents& events) {
  events_ = &events;
  for (const DemandKind kind : {DemandKind::request, DemandKind::pod_template}) {
    if (!has_requests_api_) break;
    watchers_.push_back(std::make_unique<kube::Watcher>(
        client_,
        kube::Selection{resource_of(kind).path(settings_.name_space),
                        fmt::format("{}={}", placeholder_owner_label, executor_)},
        kube::Watcher::Handlers{[this, kind](kube::Value object) { put(kind, object); },
                                [this](const std::string& uid) { object_removed(uid); }}));
    BERTH_TRY(watchers_.back()->start());
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { keep_in_step(stop); });
  return {};
}

void Grower::stop() {
  thread_ = {};
  watchers_.clear();
}

void Grower::wake() {
  has_news_ = true;
  changed_.notify_one();
}

void Grower::want(std::optional<v1::NodeDemand> demand) {
  const std::lock_guard lock(mutex_);
  demand_holds_until_ =
      demand ? Time::max() : std::min(demand_holds_until_, os::now() + demand_outlives_server);
  if (demand) demand_ = std::move(demand);
  wake();
}

// A node that is not up when we start may have been down for long, so it counts towards the most.
void Grower::nodes_changed(const v1::NodeChanges& changes) {
  if (kinds_.empty()) return;
  const std::lock_guard lock(mutex_);
  for (const std::string& name : changes.removed()) nodes_.erase(name);
  for (const executorapi::NodeInfo& info : changes.changed()) {
    const Result<spec::ReportedNode> node = spec::to_node(info, {});
    const auto kind = std::ranges::find_if(
        kinds_, [&](const Kind& each) { return node && belongs_to(node->shape, each.spec); });
    if (kind == kinds_.end()) {
      nodes_.erase(info.name());
      continue;
    }
    const Time new_until = events_ == nullptr ? Time{} : os::now() + kind->spec.timeout;
    KnownNode& known =
        nodes_.try_emplace(info.name(), KnownNode{.new_until = new_until}).first->second;
    known.kind = &*kind;
    known.is_up = is_up(node->shape, node->condition, kind->spec);
    known.has_room = has_room_for_placeholder(*node, kind->spec);
    if (known.is_up) known.new_until = {};
  }
  wake();
}

bool Grower::pod_changed(kube::Value pod) {
  const bool is_placeholder = kube::label_of(pod, placeholder_owner_label) == executor_ &&
                              kube::label_of(pod, spec::label::run_id).empty();
  if (is_placeholder) put(DemandKind::placeholder, pod);
  return is_placeholder;
}

void Grower::put(DemandKind kind, kube::Value object) {
  DemandObject read = read_demand_object(kind, object);
  const std::string uid = read.uid;
  const std::lock_guard lock(mutex_);
  objects_[uid] = std::move(read);
  wake();
}

void Grower::object_removed(const std::string& uid) {
  const std::lock_guard lock(mutex_);
  if (objects_.erase(uid) > 0) wake();
}

void Grower::run_moved(const std::string& run_id, const std::string& node, bool is_bound) {
  if (kinds_.empty()) return;
  const std::lock_guard lock(mutex_);
  RunPlace& place = runs_.try_emplace(run_id, RunPlace{.since = os::now()}).first->second;
  // An unbound pod tells only its node's host name, which may not be the name in the lease.
  if (is_bound || place.node.empty()) place.node = node;
  place.is_bound = is_bound;
  if (!objects_.empty()) wake();
}

void Grower::run_ended(const std::string& run_id) {
  const std::lock_guard lock(mutex_);
  runs_.erase(run_id);
}

void Grower::keep_in_step(const std::stop_token& stop) {
  do {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, stop, growth_look_period, [this] { return has_news_; });
    has_news_ = false;
    DemandSteps steps = find_steps(os::now());
    lock.unlock();
    take(steps, stop);
    tell(steps, os::now());
  } while (os::pause(least_time_between_looks, stop));
}

DemandSteps Grower::find_steps(Time now) {
  DemandSteps steps;
  if (now >= demand_holds_until_) demand_.emplace();
  if (objects_.empty() && (!demand_ || demand_->templates().empty())) return steps;
  absl::flat_hash_set<std::string> leased_nodes;
  for (const auto& [run_id, place] : runs_) {
    if (!place.is_bound) leased_nodes.insert(place.node);
  }
  std::vector<const DemandObject*> others;
  for (const auto& [uid, object] : objects_) {
    if (!object.node.empty() && leased_nodes.contains(object.node)) {
      steps.deletions.push_back(object);
    } else {
      others.push_back(&object);
    }
  }
  if (!demand_) return steps;
  for (const v1::NodeDemand::Template& demand : demand_->templates()) {
    const auto kind = std::ranges::find_if(
        kinds_, [&](const Kind& each) { return each.spec.node.name == demand.name(); });
    if (kind == kinds_.end()) continue;
    const auto own = std::ranges::partition(others, [&](const DemandObject* object) {
      return object->name_space != settings_.name_space ||
             !object->name.starts_with(kind->writer.prefix());
    });
    add_steps_for(*kind, demand, {own.begin(), own.end()}, now, steps);
    others.erase(own.begin(), own.end());
  }
  for (const DemandObject* unwanted : others) steps.deletions.push_back(*unwanted);
  return steps;
}

void Grower::add_steps_for(const Kind& kind, const v1::NodeDemand::Template& demand,
                           std::vector<const DemandObject*> objects, Time now,
                           DemandSteps& steps) const {
  std::ranges::sort(objects, {}, &DemandObject::name);
  TemplateView view{kind.spec, kind.writer, demand, {}, std::move(objects), has_requests_api_};
  for (const auto& [name, node] : nodes_) {
    if (node.kind != &kind) continue;
    view.nodes[name] = {node.is_up, !node.is_up && now >= node.new_until, node.has_room};
  }
  absl::flat_hash_set<std::string> occupied;
  std::vector<std::string> contested;
  for (const auto& [run_id, place] : runs_) {
    const auto node = view.nodes.find(place.node);
    if (node == view.nodes.end()) continue;
    node->second.is_empty = false;
    if (place.is_bound) {
      occupied.insert(place.node);
    } else if (now < place.since + real_pods_head_start) {
      contested.push_back(place.node);
    }
  }
  // A new placeholder could take an empty node that a real pod has yet to be bound to.
  view.may_add_placeholders = std::ranges::all_of(
      contested, [&](const std::string& node) { return occupied.contains(node); });
  add_steps(view, steps);
}

void Grower::take(DemandSteps& steps, const std::stop_token& stop) const {
  if (steps.deletions.size() > most_demand_steps) steps.deletions.resize(most_demand_steps);
  bool is_troubled = false;
  for (const DemandObject& object : steps.deletions) {
    const Result<kube::Object> deleted = client_.call(
        {.method = "DELETE",
         .path = resource_of(object.kind).path(object.name_space, object.name),
         .body = fmt::format(R"({{"gracePeriodSeconds":0,"preconditions":{{"uid":{}}}}})",
                             kube::json_string(object.uid)),
         .stop = stop});
    if (deleted || deleted.error().code == ErrorCode::not_found ||
        deleted.error().code == ErrorCode::aborted || std::exchange(is_troubled, true)) {
      continue;
    }
    log::warning("cannot withdraw a request for nodes; will keep trying",
                 {{"name", object.name}, {"cause", deleted.error().message}});
  }
  for (const DemandSteps::Creation& creation : steps.creations) {
    if (steps.failures.contains(creation.node_template)) continue;
    const kube::Resource& resource = resource_of(creation.kind);
    const Result<kube::Object> made = client_.call({.method = "POST",
                                                    .path = resource.path(settings_.name_space),
                                                    .body = creation.body,
                                                    .stop = stop});
    if (made || made.error().code == ErrorCode::already_exists) continue;
    const ErrorCode code = made.error().code;
    if (code != ErrorCode::invalid_argument && code != ErrorCode::permission_denied &&
        code != ErrorCode::not_found) {
      is_troubled = true;
      break;
    }
    steps.failures[creation.node_template] =
        fmt::format("Kubernetes refuses its {}: {}", resource.plural, made.error().message);
  }
  if (is_troubled) os::pause(growth_look_period, stop);
}

// It is told again for as long as the demand stands, since a stream may lose it.
void Grower::tell(const DemandSteps& steps, Time now) {
  for (Kind& kind : kinds_) {
    const auto failure = steps.failures.find(kind.spec.node.name);
    if (failure == steps.failures.end() || now < kind.failure_told_at + growth_look_period)
      continue;
    kind.failure_told_at = now;
    log::warning("a request for nodes has failed",
                 {{"template", failure->first}, {"cause", failure->second}});
    v1::GrowthFailure message;
    message.set_node_template(failure->first);
    message.set_reason(clean_text(failure->second));
    events_->growth_failed(std::move(message));
  }
}

}  // namespace berth::executor
