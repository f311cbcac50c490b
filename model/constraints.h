#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

// Where a pod may go, with the meaning that Kubernetes gives it.

namespace berth {

using Labels = std::map<std::string, std::string, std::less<>>;

// `any` appears only in tolerations.
enum class TaintEffect : std::uint8_t { any, no_schedule, prefer_no_schedule, no_execute };

struct Taint {
  std::string key;
  std::string value;
  TaintEffect effect = TaintEffect::no_schedule;

  auto operator<=>(const Taint&) const = default;
};

struct Toleration {
  std::string key;  // Empty, with `any_value`, tolerates every key.
  std::string value;
  bool any_value = false;  // The operator Exists.
  TaintEffect effect = TaintEffect::any;

  auto operator<=>(const Toleration&) const = default;
};

enum class Operator : std::uint8_t { in, not_in, exists, does_not_exist, greater, less };

struct Expression {
  std::string key;
  Operator op = Operator::in;
  std::vector<std::string> values;

  auto operator<=>(const Expression&) const = default;
};

// A node must meet every expression. A term without any matches no node.
struct AffinityTerm {
  std::vector<Expression> on_labels;
  std::vector<Expression> on_name;  // matchFields, whose only key is metadata.name.

  auto operator<=>(const AffinityTerm&) const = default;
};

// A term of preferred node affinity.
struct PreferredTerm {
  std::int32_t weight = 1;
  AffinityTerm term;

  auto operator<=>(const PreferredTerm&) const = default;
};

// How close together a gang's members are to be. A level is one of the node labels in
// `SchedulingConfig::topology_levels`, or empty for none.
struct TopologyRequest {
  // All members are in one domain of this level.
  std::string required;
  // The same if there is room, and otherwise in as few as there is room in.
  std::string preferred;
  // For so long after it joins the line, it takes `preferred` as required.
  std::uint32_t wait_seconds = 0;
  // Each `segment_size` members, in the order of their ranks, are in one domain of this level.
  std::string segment_level;
  std::uint32_t segment_size = 0;

  [[nodiscard]] bool empty() const {
    return required.empty() && preferred.empty() && segment_level.empty();
  }
  auto operator<=>(const TopologyRequest&) const = default;
};

// Required pod anti-affinity by host name among a gang's members. Each entry is the text of a
// term's selector. Two members never share a node if one avoids what the other matches.
struct Spreading {
  std::vector<std::string> avoids;
  std::vector<std::string> matches;

  auto operator<=>(const Spreading&) const = default;
};

[[nodiscard]] bool tolerates(const Toleration& toleration, const Taint& taint);

// `value` is the node's value for the expression's key, or null if it has none.
[[nodiscard]] bool matches(const Expression& expression, const std::string* value);

}  // namespace berth
