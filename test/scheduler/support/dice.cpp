#include "scheduler/support/dice.h"

#include <cstdlib>
#include <numeric>

#include <fmt/ranges.h>

#include "scheduler/support/rig.h"

namespace berth::property {
namespace {

using rig::gibibyte;

bool is_constrained(Dice& dice, Variety variety) {
  return variety != Variety::one_plain_pool &&
         dice.one_in(variety == Variety::many_constraints ? 5 : 14);
}

TaintEffect random_effect(Dice& dice) {
  return dice.pick({TaintEffect::no_schedule, TaintEffect::no_schedule, TaintEffect::no_execute,
                    TaintEffect::prefer_no_schedule});
}

AffinityTerm random_term(Dice& dice) {
  AffinityTerm term;
  for (int left = dice.pick({0, 1, 1, 1, 1, 2}); left > 0; --left) {
    const auto op = static_cast<Operator>(dice.roll(0, 5));
    Expression expression{.key = dice.pick({"rack", "zone"}), .op = op};
    if (op != Operator::exists && op != Operator::does_not_exist) {
      expression.values = {std::to_string(dice.roll(1, 2))};
    }
    term.on_labels.push_back(std::move(expression));
  }
  if (dice.one_in(5)) {
    term.on_name = {{"metadata.name", dice.pick({Operator::in, Operator::not_in}), {"n1"}}};
  }
  return term;
}

Toleration random_toleration(Dice& dice) {
  if (dice.one_in(4)) return {.any_value = true};
  Toleration toleration{.key = "reserved", .any_value = dice.one_in(2)};
  if (!toleration.any_value) toleration.value = dice.pick({"x", "y"});
  if (dice.one_in(2)) toleration.effect = random_effect(dice);
  return toleration;
}

std::string show_amounts(const ResourceList& amounts) {
  std::string text;
  for (const auto& [name, amount] : amounts) text += " " + name + "=" + format_amount(name, amount);
  return text;
}

}  // namespace

NodeShape random_node(Dice& dice, Variety variety, std::string name) {
  NodeShape node{.name = std::move(name),
                 .pool = variety == Variety::one_plain_pool ? "a" : dice.pick({"a", "a", "b", "c"}),
                 .allocatable = {{"cpu", dice.pick({4000, 8000, 8000, 16'000})},
                                 {"memory", dice.pick({16, 32}) * gibibyte},
                                 {"nvidia.com/gpu", dice.pick({0, 0, 2000, 4000})},
                                 {"pods", dice.pick({0, 3000, 110'000})}}};
  for (const auto* label : {"rack", "zone"}) {
    if (!dice.one_in(5)) node.labels[label] = std::to_string(dice.roll(1, 2));
  }
  if (is_constrained(dice, variety)) {
    node.taints = {{"reserved", dice.pick({"x", "y"}), random_effect(dice)}};
  }
  return node;
}

ExecutorShape random_executor(Dice& dice, Variety variety, std::string name) {
  ExecutorShape executor{.name = std::move(name)};
  if (is_constrained(dice, variety)) {
    executor.minimum_job_size = {{dice.pick({"cpu", "cpu", "nvidia.com/gpu"}), 2000}};
  }
  if (is_constrained(dice, variety)) executor.namespaces = {dice.pick({"default", "other"})};
  if (is_constrained(dice, variety)) executor.max_pod_sets = 2;
  for (int i = 1, count = dice.roll(1, 5); i <= count; ++i) {
    executor.nodes.push_back(random_node(dice, variety, fmt::format("n{}", i)));
  }
  return executor;
}

NodeConditions random_conditions(Dice& dice, const ExecutorShape& executor) {
  NodeConditions conditions;
  for (const NodeShape& node : executor.nodes) {
    if (!dice.one_in(5)) continue;
    NodeCondition& condition = conditions[node.name];
    condition.unschedulable = dice.one_in(3);
    condition.foreign_use = {{"cpu", dice.pick({500, 3000})}, {"pods", 1000}};
  }
  return conditions;
}

KeyPtr random_key(Dice& dice, Variety variety, std::string priority_class) {
  SchedulingKey key{.request = {{"cpu", dice.pick({500, 1000, 1000, 2000, 2000, 3000, 4000, 8000})},
                                {"memory", dice.pick({1, 2, 4, 12}) * gibibyte},
                                {"nvidia.com/gpu", dice.pick({0, 0, 0, 0, 1000, 2000})}},
                    .priority_class = std::move(priority_class),
                    .pod_namespace = is_constrained(dice, variety) ? "other" : "default"};
  if (is_constrained(dice, variety)) key.node_selector = {{"zone", dice.pick({"1", "2"})}};
  if (is_constrained(dice, variety)) {
    key.affinity = {random_term(dice)};
    if (dice.one_in(3)) key.affinity->push_back(random_term(dice));
  }
  if (is_constrained(dice, variety)) key.tolerations = {random_toleration(dice)};
  if (is_constrained(dice, variety)) key.pools = {"a", dice.pick({"a", "b", "c"})};
  if (is_constrained(dice, variety)) key.clusters = {dice.pick({"e1", "e2"})};
  normalize(key);
  return std::make_shared<const SchedulingKey>(std::move(key));
}

std::string show(const SchedulingKey& key) {
  return fmt::format("{}{} in {}, selector {}, {} terms, {} tolerations, pools {}, clusters {}",
                     key.priority_class, show_amounts(key.request), key.pod_namespace,
                     key.node_selector, key.affinity ? key.affinity->size() : 0,
                     key.tolerations.size(), key.pools, key.clusters);
}

std::string show(const ExecutorRecord& executor) {
  const ExecutorShape& shape = *executor.shape;
  std::string text =
      fmt::format("{}: minimum{}, namespaces {}, pod sets {}\n", shape.name,
                  show_amounts(shape.minimum_job_size), shape.namespaces, shape.max_pod_sets);
  for (const NodeShape& node : shape.nodes) {
    text += fmt::format("  {} in {}:{} {}, {} taints", node.name, node.pool,
                        show_amounts(node.allocatable), node.labels, node.taints.size());
    if (const auto found = executor.conditions->find(node.name);
        found != executor.conditions->end()) {
      text += ", foreign" + show_amounts(found->second.foreign_use);
      if (found->second.unschedulable) text += ", unschedulable";
    }
    text += "\n";
  }
  return text;
}

}  // namespace berth::property
