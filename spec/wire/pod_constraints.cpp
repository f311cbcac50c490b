#include "spec/wire/pod_constraints.h"

#include <algorithm>
#include <array>

#include <absl/strings/numbers.h>

#include "spec/documents/field_error.h"
#include "spec/documents/name_checks.h"
#include "spec/documents/scalars.h"

namespace berth::spec {
namespace {

// In the order of their enums.
constexpr std::array<std::string_view, 4> taint_effect_spellings{"", "NoSchedule",
                                                                 "PreferNoSchedule", "NoExecute"};
constexpr std::array<std::string_view, 6> node_operator_spellings{"In",           "NotIn", "Exists",
                                                                  "DoesNotExist", "Gt",    "Lt"};

template <typename Enum>
Result<Enum> from_spelling(std::string_view field, std::string_view text,
                           std::span<const std::string_view> spellings) {
  const auto found = std::ranges::find(spellings, text);
  if (found != spellings.end()) return static_cast<Enum>(found - spellings.begin());
  std::vector<std::string> known(spellings.begin(), spellings.end());
  std::erase(known, "");
  return unknown_name(field, field, text, known);
}

template <typename Requirement>
Status check_operands(Operator op, const Requirement& requirement) {
  const std::string& name = requirement.operator_();
  const auto& values = requirement.values();
  if (op == Operator::in || op == Operator::not_in) {
    if (values.empty()) return invalid("values: {} needs at least one value", name);
  } else if (op == Operator::exists || op == Operator::does_not_exist) {
    if (!values.empty()) return invalid("values: {} takes no values; remove them, or use In", name);
  } else if (std::int64_t bound = 0; values.size() != 1 || !absl::SimpleAtoi(values[0], &bound)) {
    return invalid("values: {} needs exactly one whole number", name);
  }
  return {};
}

template <typename Requirement>
Status add_label_expression(const Requirement& requirement, AffinityTerm& term,
                            std::span<const std::string_view> operators = node_operator_spellings) {
  BERTH_TRY(check_label_key("key", requirement.key()));
  BERTH_ASSIGN(const Operator op,
               from_spelling<Operator>("operator", requirement.operator_(), operators));
  BERTH_TRY(check_operands(op, requirement));
  for (const std::string& value : requirement.values()) {
    BERTH_TRY(check_label_value("values", value));
  }
  term.on_labels.push_back(
      {requirement.key(), op, {requirement.values().begin(), requirement.values().end()}});
  return {};
}

Status add_name_expression(const core::NodeSelectorRequirement& requirement, AffinityTerm& term) {
  if (requirement.key() != "metadata.name") {
    return invalid("key: only metadata.name can be matched here; for a label use matchExpressions");
  }
  BERTH_ASSIGN(const Operator op,
               from_spelling<Operator>("operator", requirement.operator_(),
                                       std::span(node_operator_spellings).first(2)));
  if (requirement.values_size() != 1) {
    return invalid("values: give exactly one node's name, and a term of its own for each other");
  }
  BERTH_TRY(check_plain_name("values", requirement.values(0)));
  term.on_name.push_back({requirement.key(), op, {requirement.values(0)}});
  return {};
}

Status read_term(const core::NodeSelectorTerm& given, AffinityTerm& term) {
  BERTH_TRY(check_each("matchExpressions", given.matchexpressions(),
                       [&](const auto& each) { return add_label_expression(each, term); }));
  return check_each("matchFields", given.matchfields(),
                    [&](const auto& each) { return add_name_expression(each, term); });
}

Result<std::vector<AffinityTerm>> to_affinity(const core::NodeSelector& selector) {
  if (selector.nodeselectorterms().empty()) {
    return invalid("nodeSelectorTerms: is empty; give a term, or remove the affinity");
  }
  std::vector<AffinityTerm> terms;
  BERTH_TRY(check_each("nodeSelectorTerms", selector.nodeselectorterms(),
                       [&](const auto& given) { return read_term(given, terms.emplace_back()); }));
  return terms;
}

Status read_preferences(const core::NodeAffinity& affinity, std::vector<PreferredTerm>& terms) {
  constexpr std::string_view field =
      "affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution";
  const auto& all = affinity.preferredduringschedulingignoredduringexecution();
  if (all.size() > most_preferred_terms) {
    return invalid("{}: has {} terms; give at most {}", field, all.size(), most_preferred_terms);
  }
  return check_each(field, all, [&](const core::PreferredSchedulingTerm& given) -> Status {
    if (given.weight() < 1 || given.weight() > 100) {
      return invalid("weight: give a number from 1 to 100");
    }
    PreferredTerm preferred{given.weight()};
    BERTH_TRY(inside("preference", read_term(given.preference(), preferred.term)));
    // An empty term prefers no node to another.
    if (preferred.term != AffinityTerm()) terms.push_back(std::move(preferred));
    return {};
  });
}

Status add_toleration(const core::Toleration& given, std::vector<Toleration>& tolerations) {
  constexpr std::array<std::string_view, 2> operators{"Equal", "Exists"};
  bool any_value = false;
  if (!given.operator_().empty()) {
    BERTH_ASSIGN(any_value, from_spelling<bool>("operator", given.operator_(), operators));
  }
  BERTH_ASSIGN(const TaintEffect effect,
               from_spelling<TaintEffect>("effect", given.effect(), taint_effect_spellings));
  if (given.key().empty() && !any_value) {
    return invalid("key: is missing; give one, or tolerate every taint with operator: Exists");
  }
  if (!given.key().empty()) {
    BERTH_TRY(check_label_key("key", given.key()));
  }
  if (any_value && !given.value().empty()) {
    return invalid("value: Exists takes no value; remove it, or use operator: Equal");
  }
  BERTH_TRY(check_label_value("value", given.value()));
  tolerations.push_back({given.key(), given.value(), any_value, effect});
  return {};
}

}  // namespace

Status read_constraints(const core::PodSpec& pod, SchedulingKey& key) {
  for (const auto& [name, value] : pod.nodeselector()) {
    BERTH_TRY(check_label("nodeSelector", name, value));
    key.node_selector.emplace(name, value);
  }
  const core::NodeAffinity& affinity = pod.affinity().nodeaffinity();
  if (affinity.has_requiredduringschedulingignoredduringexecution()) {
    BERTH_ASSIGN(key.affinity,
                 inside("affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution",
                        to_affinity(affinity.requiredduringschedulingignoredduringexecution())));
  }
  BERTH_TRY(read_preferences(affinity, key.preferences));
  return check_each("tolerations", pod.tolerations(),
                    [&](const auto& each) { return add_toleration(each, key.tolerations); });
}

Result<std::set<Expression>> to_expressions(
    const k8s::io::apimachinery::pkg::apis::meta::v1::LabelSelector& selector) {
  AffinityTerm term;
  for (const auto& [name, value] : selector.matchlabels()) {
    BERTH_TRY(check_label("matchLabels", name, value));
    term.on_labels.push_back({name, Operator::in, {value}});
  }
  BERTH_TRY(check_each("matchExpressions", selector.matchexpressions(), [&](const auto& each) {
    return add_label_expression(each, term, std::span(node_operator_spellings).first(4));
  }));
  for (Expression& expression : term.on_labels) std::ranges::sort(expression.values);
  return std::set(term.on_labels.begin(), term.on_labels.end());
}

Result<Taint> to_taint(const core::Taint& taint) {
  BERTH_TRY(check_plain_name("key", taint.key(), 317));
  if (!taint.value().empty()) {
    BERTH_TRY(check_plain_name("value", taint.value()));
  }
  BERTH_ASSIGN(const TaintEffect effect,
               from_spelling<TaintEffect>("effect", taint.effect(), taint_effect_spellings));
  if (effect == TaintEffect::any)
    return invalid("effect: is missing; give one, such as NoSchedule");
  return Taint{taint.key(), taint.value(), effect};
}

std::string format_taint(const Taint& taint) {
  return fmt::format("{}{}{}:{}", taint.key, taint.value.empty() ? "" : "=", taint.value,
                     taint_effect_spellings.at(static_cast<std::size_t>(taint.effect)));
}

void append_toleration(core::PodSpec& pod, const Toleration& toleration) {
  core::Toleration& added = *pod.add_tolerations();
  if (!toleration.key.empty()) added.set_key(toleration.key);
  added.set_operator_(toleration.any_value ? "Exists" : "Equal");
  if (!toleration.any_value) added.set_value(toleration.value);
  const std::string_view effect =
      taint_effect_spellings.at(static_cast<std::size_t>(toleration.effect));
  if (!effect.empty()) added.set_effect(effect.data(), effect.size());
}

}  // namespace berth::spec
