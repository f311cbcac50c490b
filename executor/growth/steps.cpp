#include "executor/growth/steps.h"

#include <algorithm>
#include <set>

#include "model/text.h"

namespace berth::executor {
namespace {

// Cluster Autoscaler would try again later, but another pool may do better meanwhile.
std::string find_request_failure(kube::Value request) {
  kube::Value found = kube::true_condition(request, "Failed");
  if (found.is_null()) found = kube::true_condition(request, "CapacityRevoked");
  if (found.is_null()) {
    found = kube::condition_of(request, "Provisioned");
    if (found["status"].text() != "False" || found["reason"].text() != "CapacityIsNotFound") {
      return {};
    }
  }
  return fmt::format("its ProvisioningRequest says {}: {}", found["reason"].text(),
                     found["message"].text());
}

class Stepper {
 public:
  Stepper(const TemplateView& view, DemandSteps& steps) : view_(view), steps_(steps) {
    std::int64_t up = 0;
    std::int64_t down = 0;
    for (const auto& [name, node] : view.nodes) {
      up += node.is_up ? 1 : 0;
      down += node.is_down ? 1 : 0;
    }
    const std::int64_t target =
        std::min<std::int64_t>(view.demand.target_nodes(), view.kind.max_nodes - down);
    lacking_ = std::max<std::int64_t>(target - up, 0);
  }

  void run() {
    for (const v1::NodeDemand::Gang& gang : view_.demand.gangs()) {
      if (view_.has_requests_api) follow_gang(gang);
    }
    for (const DemandObject* object : view_.objects) {
      if (object->kind != DemandKind::placeholder && !wanted_names_.contains(object->name)) {
        steps_.deletions.push_back(*object);
      }
    }
    follow_placeholders();
  }

 private:
  [[nodiscard]] const DemandObject* find(DemandKind kind, const std::string& name) const {
    for (const DemandObject* object :
         std::ranges::equal_range(view_.objects, name, {}, &DemandObject::name)) {
      if (object->kind == kind) return object;
    }
    return nullptr;
  }

  [[nodiscard]] bool is_full() const { return steps_.creations.size() >= most_demand_steps; }

  void create(DemandKind kind, std::string body) {
    steps_.creations.push_back({kind, view_.kind.node.name, std::move(body)});
  }

  // A request cannot change. It stays until its gang's nodes are up, whatever `Provisioned` says,
  // and placeholders ask for what it does not cover.
  void follow_gang(const v1::NodeDemand::Gang& gang) {
    const std::string name = view_.writer.prefix() + gang.id();
    const bool is_first = wanted_names_.empty();
    wanted_names_.insert(name);
    auto nodes = static_cast<std::uint32_t>(std::min<std::int64_t>(gang.nodes(), lacking_));
    if (const DemandObject* request = find(DemandKind::request, name)) {
      if (!request->failure.empty()) steps_.failures[view_.kind.node.name] = request->failure;
      nodes = request->is_spent ? 0 : std::min(nodes, request->new_nodes);
    } else if (nodes > 0 && !is_full()) {
      if (find(DemandKind::pod_template, name) == nullptr) {
        create(DemandKind::pod_template, view_.writer.pod_template(name));
      }
      create(DemandKind::request,
             view_.writer.request(name, nodes, nodes + (is_first ? count_empty_nodes() : 0)));
    }
    lacking_ -= nodes;
  }

  // Cluster Autoscaler fills these first, and adds nodes only for the pods that are left.
  [[nodiscard]] std::uint32_t count_empty_nodes() const {
    std::set<std::string_view> empty;
    for (const auto& [name, node] : view_.nodes) {
      if (node.is_up && node.is_empty) empty.insert(name);
    }
    for (const DemandObject* object : view_.objects) empty.erase(object->node);
    return static_cast<std::uint32_t>(empty.size());
  }

  // One on a node that is up asks for nothing. It keeps that node until the rest have come.
  void follow_placeholders() {
    for (const DemandObject* object : view_.objects) {
      if (object->kind != DemandKind::placeholder || object->node.empty()) continue;
      const auto node = view_.nodes.find(object->node);
      if (object->is_spent) {
        steps_.deletions.push_back(*object);
      } else if (node == view_.nodes.end() || !(node->second.is_up || node->second.is_down)) {
        --lacking_;
      }
    }
    for (const DemandObject* object : view_.objects) {
      if (object->kind != DemandKind::placeholder || !object->node.empty()) continue;
      if (object->is_spent || lacking_-- <= 0) steps_.deletions.push_back(*object);
    }
    for (int number = 0; lacking_ > 0 && view_.may_add_placeholders && !is_full(); ++number) {
      const std::string name = fmt::format("{}{}", view_.writer.prefix(), number);
      if (find(DemandKind::placeholder, name) != nullptr) continue;
      create(DemandKind::placeholder, view_.writer.pod(name));
      --lacking_;
    }
  }

  const TemplateView& view_;
  DemandSteps& steps_;
  // Nodes that nothing asks for so far.
  std::int64_t lacking_ = 0;
  std::set<std::string> wanted_names_;
};

}  // namespace

const kube::Resource& resource_of(DemandKind kind) {
  if (kind == DemandKind::placeholder) return kube::pods;
  return kind == DemandKind::request ? provisioning_requests : pod_templates;
}

DemandObject read_demand_object(DemandKind kind, kube::Value object) {
  DemandObject read{.kind = kind,
                    .name_space = kube::metadata_of(object, "namespace"),
                    .name = kube::metadata_of(object, "name"),
                    .uid = kube::metadata_of(object, "uid")};
  if (kind == DemandKind::placeholder) {
    const std::string_view phase = object["status"]["phase"].text();
    read.node = kube::text_of(object["spec"]["nodeName"]);
    read.is_spent = phase == "Failed" || phase == "Succeeded";
  } else if (kind == DemandKind::request) {
    read.is_spent = !kube::true_condition(object, "BookingExpired").is_null();
    read.new_nodes =
        to_number<std::uint32_t>(kube::annotation_of(object, new_nodes_annotation)).value_or(0);
    read.failure = find_request_failure(object);
  }
  return read;
}

void add_steps(const TemplateView& view, DemandSteps& steps) { Stepper(view, steps).run(); }

}  // namespace berth::executor
