#include "nodedb/label_index.h"

namespace berth::nodedb {

void append_field(std::string& signature, std::string_view text) {
  signature.append(std::to_string(text.size())).append(":").append(text);
}

void LabelIndex::add(Node& node) {
  for (const auto& [label, value] : node.shape->labels) ++nodes_with_label_[label];
  for (auto& [label, tracked] : tracked_) {
    if (const std::string* value = node.label(label)) tracked.nodes_by_value[*value].insert(&node);
  }
}

void LabelIndex::remove(Node& node) {
  for (const auto& [label, value] : node.shape->labels) {
    if (--nodes_with_label_[label] == 0) nodes_with_label_.erase(label);
  }
  for (auto& [label, tracked] : tracked_) {
    const std::string* value = node.label(label);
    if (value == nullptr) continue;
    const auto entry = tracked.nodes_by_value.find(*value);
    entry->second.erase(&node);
    if (entry->second.empty()) tracked.nodes_by_value.erase(entry);
  }
}

Tracking LabelIndex::tracking(std::string_view label) const {
  const auto found = tracked_.find(label);
  if (found != tracked_.end()) return found->second.fine ? Tracking::fine : Tracking::coarse;
  return nodes_with_label_.contains(lookup_key(label)) ? Tracking::none : Tracking::absent;
}

std::vector<std::string> LabelIndex::tracked() const {
  std::vector<std::string> labels;
  for (const auto& [label, tracked] : tracked_) labels.push_back(label);
  return labels;
}

void LabelIndex::track(const std::string& label, std::span<Node* const> nodes) {
  Tracked& tracked = tracked_[label];
  for (Node* node : nodes) {
    if (const std::string* value = node->label(label)) tracked.nodes_by_value[*value].insert(node);
  }
  tracked.fine = tracked.nodes_by_value.size() > most_coarse_values;
}

bool LabelIndex::reclassify() {
  bool changed = false;
  for (auto& [label, tracked] : tracked_) {
    if (tracked.fine || tracked.nodes_by_value.size() <= most_coarse_values) continue;
    tracked.fine = changed = true;
  }
  return changed;
}

void LabelIndex::append_nodes_with(const std::string& label, const std::string& value,
                                   std::vector<Node*>& nodes) const {
  const auto& nodes_by_value = tracked_.at(label).nodes_by_value;
  const auto found = nodes_by_value.find(value);
  if (found == nodes_by_value.end()) return;
  nodes.insert(nodes.end(), found->second.begin(), found->second.end());
}

void LabelIndex::append_signature(const Node& node, std::string& signature) const {
  for (const auto& [label, tracked] : tracked_) {
    const std::string* value = node.label(label);
    signature += value == nullptr ? '-' : '+';
    if (value != nullptr && !tracked.fine) append_field(signature, *value);
  }
}

}  // namespace berth::nodedb
