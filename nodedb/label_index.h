#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "nodedb/node.h"

namespace berth::nodedb {

// Decides which labels split nodes into groups.
//
// Only labels that jobs have asked about count. One with few values, such as a zone, gives a group
// per value. One with many, such as the hostname, would give a group per node, so it is `fine`:
// groups record only whether it is there, and the nodes that a job names are looked up by value.
class LabelIndex {
 public:
  static constexpr std::size_t most_coarse_values = 64;

  void add(Node& node);
  void remove(Node& node);

  // Whether some node has `label`, and no job has asked about it before.
  [[nodiscard]] bool is_new(const std::string& label) const;
  // Call `add_value` for every node afterwards.
  void track(const std::string& label) { tracked_.try_emplace(label); }
  void add_value(const std::string& label, Node& node);

  // Returns whether a label has become fine, so that nodes must be grouped anew.
  bool reclassify();

  [[nodiscard]] bool is_fine(std::string_view label) const;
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
