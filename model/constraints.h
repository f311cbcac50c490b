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

[[nodiscard]] bool tolerates(const Toleration& toleration, const Taint& taint);

// `value` is the node's value for the expression's key, or null if it has none.
[[nodiscard]] bool matches(const Expression& expression, const std::string* value);

}  // namespace berth
