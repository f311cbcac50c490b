#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "executor/growth/placeholders.h"

// What must be created and deleted for the autoscaler to see the demand, and no more. Names are
// fixed, so a step that is repeated before the watch shows its effect does no harm.

namespace berth::executor {

enum class DemandKind : std::uint8_t { placeholder, request, pod_template };

[[nodiscard]] const kube::Resource& resource_of(DemandKind kind);

// One that is ours.
struct DemandObject {
  DemandKind kind = DemandKind::placeholder;
  std::string name_space;
  std::string name;
  std::string uid;
  // Of a placeholder, once it is bound.
  std::string node;
  // A placeholder has ended, or a request's booking has.
  bool is_spent = false;
  // These two are for a request.
  std::uint32_t new_nodes = 0;
  std::string failure;
};

[[nodiscard]] DemandObject read_demand_object(DemandKind kind, kube::Value object);

struct TemplateNode {
  bool is_up = false;
  // It is not up, and has had its time.
  bool is_down = false;
  // A placeholder would fit.
  bool is_empty = false;
};

// All that is known of one template.
struct TemplateView {
  const NodeTemplate& kind;
  const Placeholders& writer;
  const v1::NodeDemand::Template& demand;
  // By name.
  std::map<std::string, TemplateNode> nodes;
  // In order of name.
  std::vector<const DemandObject*> objects;
  bool has_requests_api = false;
  bool may_add_placeholders = true;
};

struct DemandSteps {
  struct Creation {
    DemandKind kind = DemandKind::placeholder;
    std::string node_template;
    std::string body;
  };

  std::vector<DemandObject> deletions;
  std::vector<Creation> creations;
  // By template.
  std::map<std::string, std::string> failures;
};

// The steps are taken so many at a time, so that a lease never waits long for its node.
constexpr std::size_t most_demand_steps = 25;

void add_steps(const TemplateView& view, DemandSteps& steps);

}  // namespace berth::executor
