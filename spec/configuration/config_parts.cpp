#include "spec/configuration/config_parts.h"

#include <algorithm>

#include "model/text.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"

namespace berth::spec {
namespace {

bool is_switched_on(Value value) {
  if (value.is_scalar()) return parse_bool(value.text()).value_or(true);
  if (value["enabled"].exists()) return is_switched_on(value["enabled"]);
  for (const Value entry : value) {
    if (entry.is_scalar() || !entry.empty()) return true;
  }
  return false;
}

}  // namespace

KnownNames KnownNames::resources(const SchedulingConfig& config) {
  KnownNames known("resource", "scheduling.supportedResourceTypes");
  known.names_ = config.supported_resources;
  for (const FloatingResource& each : config.floating_resources) known.names_.push_back(each.name);
  return known;
}

KnownNames KnownNames::classes(const SchedulingConfig& config) {
  KnownNames known("priority class", "scheduling.priorityClasses");
  for (const auto& entry : config.priority_classes) known.names_.push_back(entry.first);
  return known;
}

KnownNames KnownNames::node_types(const SchedulingConfig& config) {
  KnownNames known("node type", "scheduling.wellKnownNodeTypes");
  for (const auto& entry : config.well_known_node_types) known.names_.push_back(entry.first);
  return known;
}

KnownNames KnownNames::pools(const SchedulingConfig& config) {
  KnownNames known("pool", "scheduling.pools");
  for (const PoolConfig& pool : config.pools) known.names_.push_back(pool.name);
  known.allows_any_ = config.pools.empty();
  return known;
}

void KnownNames::check(const Section& section, std::string_view key, std::string_view name) const {
  if (allows_any_ || std::ranges::find(names_, name) != names_.end()) return;
  const std::optional<std::string> meant = nearest(name, names_);
  section.refuse(
      key, fmt::format("unknown {} {}; {}add it to {}", kind_, quote(name),
                       meant ? fmt::format("write {}, or ", quote(*meant)) : "", defined_at_));
}

void KnownNames::check_keys(const Section& map) const {
  for (const std::string& name : map.keys()) check(map, name, name);
}

void ignore_keys(const Section& section, std::initializer_list<std::string_view> keys,
                 std::string_view why) {
  for (const std::string_view key : keys) section.ignore(key, why);
}

void refuse_if_on(const Section& section, std::string_view key, std::string_view feature) {
  if (is_switched_on(section.value()[key])) {
    section.refuse(key, fmt::format("Berth does not have {}; remove the key", feature));
  } else {
    section.ignore(key, fmt::format("it is off, and Berth does not have {}", feature));
  }
}

bool read_name_list(const Section& section, std::string_view key, std::vector<std::string>& names,
                    void (*read_rest)(const Section&)) {
  const Value list = section.take(key);
  if (list.is_null()) return false;
  if (!list.is_list()) {
    section.refuse(list, "must be a list, such as [a, b]");
    return false;
  }
  names.clear();
  for (const Value item : list) {
    std::string name(item.text());
    if (!item.is_scalar()) {
      const Section entry = section.item(list, item);
      entry.require("name");
      if (read_rest != nullptr) read_rest(entry);
      if (!entry.read("name", name)) continue;
    }
    if (std::ranges::find(names, name) != names.end()) {
      section.refuse(list, fmt::format("{} is listed twice; keep one", quote(name)));
    }
    names.push_back(std::move(name));
  }
  return true;
}

void read_taint_effect(const Section& section, TaintEffect& effect) {
  std::string text;
  if (!section.read("effect", text) || text.empty()) return;
  if (text == "NoSchedule") {
    effect = TaintEffect::no_schedule;
  } else if (text == "PreferNoSchedule") {
    effect = TaintEffect::prefer_no_schedule;
  } else if (text == "NoExecute") {
    effect = TaintEffect::no_execute;
  } else {
    section.refuse("effect", fmt::format("{} is not an effect; give NoSchedule, PreferNoSchedule "
                                         "or NoExecute",
                                         quote(text)));
  }
}

void read_label_key(const Section& section, std::string_view key, std::string& label) {
  const bool may_be_empty = label.empty();
  if (!section.read(key, label) || (label.empty() && may_be_empty)) return;
  if (!is_qualified_name(label)) {
    section.refuse(key, fmt::format("{} is not a Kubernetes key; write it like example.org/rack",
                                    quote(label)));
  }
}

}  // namespace berth::spec
