#include "model/constraints.h"
#include "model/text.h"

#include <algorithm>
#include <optional>

namespace berth {
namespace {

std::optional<std::int64_t> label_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  return to_number<std::int64_t>(text);
}

}  // namespace

bool tolerates(const Toleration& toleration, const Taint& taint) {
  if (toleration.effect != TaintEffect::any && toleration.effect != taint.effect) return false;
  if (!toleration.key.empty() && toleration.key != taint.key) return false;
  return toleration.any_value || toleration.value == taint.value;
}

bool matches(const Expression& expression, const std::string* value) {
  const auto listed = [&] {
    // Only a submitted job has a long list, and `normalize` has sorted that.
    constexpr std::size_t longest_short_list = 32;
    if (value == nullptr) return false;
    return expression.values.size() > longest_short_list
               ? std::ranges::binary_search(expression.values, *value)
               : std::ranges::find(expression.values, *value) != expression.values.end();
  };
  switch (expression.op) {
    case Operator::in:
      return listed();
    case Operator::not_in:
      return !listed();
    case Operator::exists:
      return value != nullptr;
    case Operator::does_not_exist:
      return value == nullptr;
    case Operator::greater:
    case Operator::less:
      break;
  }
  if (value == nullptr || expression.values.size() != 1) return false;
  const auto number = label_number(*value);
  const auto bound = label_number(expression.values.front());
  if (!number || !bound) return false;
  return expression.op == Operator::greater ? *number > *bound : *number < *bound;
}

}  // namespace berth
