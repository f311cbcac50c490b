#include "scheduler/support/oracle.h"

#include <algorithm>
#include <map>

namespace berth::property {
namespace {

constexpr Amount one_pod = 1000;

template <typename T>
bool is_among(const T& value, const std::vector<T>& values) {
  return std::ranges::find(values, value) != values.end();
}

bool is_allowed(const std::string& value, const std::vector<std::string>& allowed) {
  return allowed.empty() || is_among(value, allowed);
}

// Labels that are compared as numbers are always numbers in these tests.
bool holds(const Expression& expression, const Labels& labels) {
  const auto label = labels.find(expression.key);
  const bool present = label != labels.end();
  switch (expression.op) {
    case Operator::in:
      return present && is_among(label->second, expression.values);
    case Operator::not_in:
      return !present || !is_among(label->second, expression.values);
    case Operator::exists:
      return present;
    case Operator::does_not_exist:
      return !present;
    case Operator::greater:
      return present && std::stoi(label->second) > std::stoi(expression.values[0]);
    case Operator::less:
      return present && std::stoi(label->second) < std::stoi(expression.values[0]);
  }
  return false;
}

bool meets_term(const AffinityTerm& term, const NodeShape& node) {
  const Labels fields{{"metadata.name", node.name}};
  return !(term.on_labels.empty() && term.on_name.empty()) &&
         std::ranges::all_of(term.on_labels, [&](auto& e) { return holds(e, node.labels); }) &&
         std::ranges::all_of(term.on_name, [&](auto& e) { return holds(e, fields); });
}

bool is_kept_off(const SchedulingKey& key, const Taint& taint) {
  return taint.effect != TaintEffect::prefer_no_schedule &&
         std::ranges::none_of(key.tolerations, [&](const Toleration& each) {
           return (each.effect == TaintEffect::any || each.effect == taint.effect) &&
                  (each.key.empty() || each.key == taint.key) &&
                  (each.any_value || each.value == taint.value);
         });
}

// NOLINTNEXTLINE(misc-no-recursion)
bool can_pack(std::span<const KeyPtr> members, std::vector<Slot>& slots) {
  if (members.empty()) return true;
  const SchedulingKey& key = *members.front();
  for (Slot& slot : slots) {
    if (!slot.has_room_for(key) || !may_use(key, slot)) continue;
    slot.take(key);
    const bool packed = can_pack(members.subspan(1), slots);
    slot.take(key, -1);
    if (packed) return true;
  }
  return false;
}

}  // namespace

bool Slot::has_room_for(const SchedulingKey& key) const {
  return (node->allocatable.get("pods") == 0 || room.get("pods") >= one_pod) &&
         std::ranges::all_of(key.request, [&](auto& r) { return room.get(r.first) >= r.second; });
}

void Slot::take(const SchedulingKey& key, int times) {
  add_to(room, key.request, -times);
  if (node->allocatable.get("pods") > 0) add_to(room, ResourceList{{"pods", one_pod}}, -times);
}

std::vector<Slot> empty_slots(const ExecutorShape& executor) {
  std::vector<Slot> slots;
  for (const NodeShape& node : executor.nodes) {
    add_to(slots.emplace_back(Slot{&executor, &node}).room, node.allocatable);
  }
  return slots;
}

bool may_use(const SchedulingKey& key, const Slot& slot) {
  const NodeShape& node = *slot.node;
  const ExecutorShape& executor = *slot.executor;
  const auto is_large_enough = [&](const auto& least) {
    return key.request.get(least.first) >= least.second;
  };
  return is_allowed(node.pool, key.pools) && is_allowed(executor.name, key.clusters) &&
         is_allowed(key.pod_namespace, executor.namespaces) &&
         std::ranges::all_of(executor.minimum_job_size, is_large_enough) &&
         std::ranges::includes(node.labels, key.node_selector) &&
         (!key.affinity ||
          std::ranges::any_of(*key.affinity, [&](auto& term) { return meets_term(term, node); })) &&
         std::ranges::none_of(node.taints, [&](auto& taint) { return is_kept_off(key, taint); }) &&
         !is_among(slot.address(), key.avoided_nodes);
}

bool gang_fits(std::span<const KeyPtr> members, const std::string& uniformity_label,
               const std::string& pool, const std::vector<Slot>& slots) {
  std::map<std::pair<std::string, std::string>, std::vector<Slot>> domains;
  for (const Slot& slot : slots) {
    const std::uint32_t most = slot.executor->max_pod_sets;
    if (slot.node->pool != pool || (most != 0 && members.size() > most)) continue;
    if (uniformity_label.empty()) {
      domains[{slot.executor->name, ""}].push_back(slot);
    } else if (slot.node->labels.contains(uniformity_label)) {
      domains[{slot.executor->name, slot.node->labels.at(uniformity_label)}].push_back(slot);
    }
  }
  return std::ranges::any_of(domains, [&](auto& each) { return can_pack(members, each.second); });
}

std::vector<double> fill_by_weight(double total, const std::vector<double>& weights,
                                   const std::vector<double>& demands) {
  std::vector<double> shares(weights.size());
  double low = 0;
  double high = 1e6;
  for (int halving = 0; halving < 80; ++halving) {
    const double level = (low + high) / 2;
    double sum = 0;
    for (std::size_t i = 0; i < shares.size(); ++i) {
      sum += shares[i] = std::min(demands[i], level * weights[i]);
    }
    (sum > total ? high : low) = level;
  }
  return shares;
}

}  // namespace berth::property
