#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "nodedb/node.h"

namespace berth::nodedb {

// What groups know of a label.
enum class Tracking : std::uint8_t {
  // No node has it, so it tells none apart.
  absent,
  // Nothing: a job that mentions it must be matched node by node.
  none,
  // It has few values, such as a zone, and there is a group for each.
  coarse,
  // It has many, such as the hostname. Groups record only whether it is there, and the nodes that
  // a job names are looked up by value.
  fine,
};

// The labels that split nodes into groups.
class LabelIndex {
 public:
  static constexpr std::size_t most_coarse_values = 64;

  void add(Node& node);
  void remove(Node& node);

  [[nodiscard]] Tracking tracking(std::string_view label) const;
  [[nodiscard]] std::vector<std::string> tracked() const;
  // `nodes` are all that have been added.
  void track(const std::string& label, std::span<Node* const> nodes);
  void untrack(const std::string& label) { tracked_.erase(label); }

  // Returns whether a label has become fine, so that nodes must be grouped anew.
  bool reclassify();

  // The label must be fine.
  void append_nodes_with(const std::string& label, const std::string& value,
                         std::vector<Node*>& nodes) const;
  void append_signature(const Node& node, std::string& signature) const;

 private:
  struct Tracked {
    bool fine = false;
    absl::flat_hash_map<std::string, absl::flat_hash_set<Node*>> nodes_by_value;
  };

  std::map<std::string, Tracked, std::less<>> tracked_;
  absl::flat_hash_map<std::string, std::size_t> nodes_with_label_;
};

// Appends `text` so that no two sequences of texts give one signature.
void append_field(std::string& signature, std::string_view text);

}  // namespace berth::nodedb
