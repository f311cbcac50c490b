#include "server/executors/node_templates.h"

#include <algorithm>

#include "model/node_template.h"
#include "server/messages/conversions.h"
#include "spec/wire/wire_values.h"

namespace berth::server {
namespace {

Result<NodeTemplate> read_node_template(const v1::NodeTemplate& given,
                                        std::string_view fallback_pool) {
  BERTH_ASSIGN(spec::ReportedNode node, spec::to_node(given.node(), fallback_pool));
  BERTH_TRY(check_name("its name", node.shape.name));
  BERTH_TRY(check_name("its pool", node.shape.pool));
  if (node.shape.labels.empty()) return invalid("it has no labels; give those of its nodes");
  if (given.max_nodes() == 0 || given.max_nodes() > most_nodes_per_template) {
    return invalid("max_nodes is {}; give from 1 to {}", given.max_nodes(),
                   most_nodes_per_template);
  }
  if (given.gpu_sharing() == v1::GPU_SHARING_ANY) node.shape.gpu_sharing = GpuSharing::any;
  if (given.gpu_sharing() == v1::GPU_SHARING_WITHIN_NAMESPACE) {
    node.shape.gpu_sharing = GpuSharing::within_namespace;
  }
  NodeTemplate kind{std::move(node.shape), given.max_nodes()};
  if (given.timeout_seconds() > 0) kind.timeout = std::chrono::seconds(given.timeout_seconds());
  if (given.pause_seconds() > 0) kind.pause = std::chrono::seconds(given.pause_seconds());
  return kind;
}

}  // namespace

Result<std::vector<NodeTemplate>> read_node_templates(const v1::Hello& hello) {
  if (std::cmp_greater(hello.node_templates_size(), most_node_templates)) {
    return invalid("hello.node_templates has {} entries; give at most {}",
                   hello.node_templates_size(), most_node_templates);
  }
  std::vector<NodeTemplate> templates;
  for (const v1::NodeTemplate& given : hello.node_templates()) {
    Result<NodeTemplate> kind = read_node_template(given, hello.pool());
    const auto is_namesake = [&](const NodeTemplate& other) {
      return other.node.name == given.node().name();
    };
    if (std::ranges::any_of(templates, is_namesake)) kind = invalid("its name is taken; rename it");
    if (!kind) {
      return invalid("hello.node_templates[{}]: {}", templates.size(), kind.error().message);
    }
    templates.push_back(std::move(*kind));
  }
  return templates;
}

v1::NodeDemand to_message(const NodeDemand& demand) {
  v1::NodeDemand message;
  for (const TemplateDemand& each : demand.templates) {
    v1::NodeDemand::Template& added = *message.add_templates();
    added.set_name(each.name);
    added.set_target_nodes(each.target_nodes);
    for (const GangDemand& gang : each.gangs) {
      v1::NodeDemand::Gang& added_gang = *added.add_gangs();
      added_gang.set_id(to_text(gang.id));
      added_gang.set_nodes(gang.nodes);
    }
  }
  return message;
}

}  // namespace berth::server
