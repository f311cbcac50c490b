#include "executor/growth/settings.h"

#include <algorithm>

#include "model/node_template.h"
#include "spec/configuration/config_parts.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"
#include "spec/wire/wire_values.h"

namespace berth::executor {
namespace {

// Kubernetes's own default.
constexpr Amount usual_pods_per_node = 110;
constexpr Duration longest_template_time = std::chrono::days(30);

void read_checked_name(const spec::Section& section, std::string_view key, std::string& name,
                       bool (*is_valid)(std::string_view)) {
  if (section.read(key, name) && (name.empty() || !is_valid(name))) {
    section.refuse(key, fmt::format("{} is not a valid name; use lower-case letters, digits and "
                                    "dashes",
                                    spec::quote(name)));
  }
}

void read_template_labels(const spec::Section& entry, NodeShape& node) {
  entry.read("labels", node.labels);
  read_checked_name(entry, "pool", node.pool, spec::is_label_value);
  if (!node.pool.empty() &&
      node.labels.try_emplace(std::string(pool_label), node.pool).first->second != node.pool) {
    entry.refuse("pool", fmt::format("contradicts the label {}; leave one out", pool_label));
  }
  if (node.labels.empty()) {
    entry.refuse("labels",
                 "is missing; give the labels that tell the template's nodes from others");
  }
  for (const auto& [key, value] : node.labels) {
    if (key == spec::label::hostname) {
      entry.refuse("labels", fmt::format("{} names one node; leave it out", key));
    } else if (!spec::is_qualified_name(key) || !spec::is_label_value(value)) {
      entry.refuse("labels", fmt::format("{} is not a valid label; copy it from a node",
                                         spec::quote(key + "=" + value)));
    }
  }
}

void read_template_taints(const spec::Section& entry, NodeShape& node) {
  for (const spec::Section& item : entry.list("taints")) {
    Taint& taint = node.taints.emplace_back();
    item.require("key");
    spec::read_label_key(item, "key", taint.key);
    if (item.read("value", taint.value) && !spec::is_label_value(taint.value)) {
      item.refuse("value", "is not a valid value of a taint; copy it from a node");
    }
    spec::read_taint_effect(item, taint.effect);
  }
}

void read_template_resources(const spec::Section& entry, ResourceList& resources) {
  entry.read("resources", resources);
  if (resources.get(resource::cpu) == 0 || resources.get(resource::memory) == 0) {
    entry.refuse("resources", "needs cpu and memory; give what a new node has left for jobs");
  }
  for (const auto& [name, amount] : resources) {
    if (is_device(name) && amount % units_per_whole(name) != 0) {
      entry.refuse("resources",
                   fmt::format("{} is not a whole number; give all of a node's", name));
    }
  }
  if (resources.get(resource::pods) == 0) {
    resources.set(resource::pods, usual_pods_per_node * units_per_whole(resource::pods));
  }
}

NodeTemplate read_template(const spec::Section& entry) {
  NodeTemplate kind;
  entry.require("name");
  read_checked_name(entry, "name", kind.node.name, spec::is_dns_label);
  read_template_labels(entry, kind.node);
  read_template_taints(entry, kind.node);
  read_template_resources(entry, kind.node.allocatable);
  entry.require("maxNodes");
  entry.read("maxNodes", kind.max_nodes, 1, most_nodes_per_template);
  for (const auto& [key, time] :
       {std::pair("timeout", &kind.timeout), std::pair("pause", &kind.pause)}) {
    if (entry.read(key, *time, std::chrono::seconds(1)) && *time > longest_template_time) {
      entry.refuse(key, "is over 30 days; give less");
    }
  }
  return kind;
}

bool could_share_a_node(const NodeTemplate& a, const NodeTemplate& b) {
  return std::ranges::none_of(a.node.labels, [&](const auto& label) {
    const auto other = b.node.labels.find(label.first);
    return other != b.node.labels.end() && other->second != label.second;
  });
}

}  // namespace

Result<GrowthSettings> GrowthSettings::read(const std::filesystem::path& path) {
  BERTH_ASSIGN(const spec::Section root, spec::Section::open(path));
  GrowthSettings settings;
  read_checked_name(root, "namespace", settings.name_space, spec::is_dns_label);
  read_checked_name(root, "priorityClass", settings.priority_class, spec::is_dns_subdomain);
  read_checked_name(root, "provisioningClass", settings.provisioning_class, spec::is_dns_subdomain);
  if (settings.provisioning_class == "none") settings.provisioning_class.clear();
  if (root.read("image", settings.image)) root.require("image");
  const std::vector<spec::Section> entries = root.list("templates");
  if (entries.empty() || entries.size() > most_node_templates) {
    root.refuse("templates", fmt::format("has {} entries; give from 1 to {}", entries.size(),
                                         most_node_templates));
    BERTH_TRY(root.finish_ignoring_unknown_keys());
  }
  for (const spec::Section& entry : entries) {
    NodeTemplate kind = read_template(entry);
    for (const NodeTemplate& earlier : settings.templates) {
      if (earlier.node.name == kind.node.name) {
        entry.refuse("name", fmt::format("{} is listed twice; rename one", kind.node.name));
      } else if (could_share_a_node(earlier, kind)) {
        entry.refuse("labels", fmt::format("could also be on a node of template {}; give both the "
                                           "same label, with different values",
                                           earlier.node.name));
      }
    }
    settings.templates.push_back(std::move(kind));
  }
  BERTH_TRY(root.finish());
  return settings;
}

v1::NodeTemplate to_message(const NodeTemplate& kind) {
  v1::NodeTemplate message;
  executorapi::NodeInfo& node = *message.mutable_node();
  node.set_name(kind.node.name);
  node.mutable_labels()->insert(kind.node.labels.begin(), kind.node.labels.end());
  spec::set_quantities(*node.mutable_total_resources(), kind.node.allocatable);
  for (const Taint& taint : kind.node.taints) {
    auto& added = *node.add_taints();
    added.set_key(taint.key);
    added.set_value(taint.value);
    added.set_effect(std::string(spelling_of(taint.effect)));
  }
  message.set_max_nodes(kind.max_nodes);
  message.set_timeout_seconds(std::chrono::ceil<std::chrono::seconds>(kind.timeout).count());
  message.set_pause_seconds(std::chrono::ceil<std::chrono::seconds>(kind.pause).count());
  return message;
}

std::string_view spelling_of(TaintEffect effect) {
  if (effect == TaintEffect::prefer_no_schedule) return "PreferNoSchedule";
  return effect == TaintEffect::no_execute ? "NoExecute" : "NoSchedule";
}

}  // namespace berth::executor
