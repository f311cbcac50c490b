// The part of spec/wire/wire_values.h that concerns queues and retry policies.

#include <algorithm>
#include <cmath>
#include <set>

#include "spec/documents/field_error.h"
#include "spec/documents/name_checks.h"
#include "spec/documents/scalars.h"
#include "spec/wire/wire_values.h"

namespace berth::spec {
namespace {

using FractionMap = google::protobuf::Map<std::string, double>;
using Limits = google::protobuf::RepeatedPtrField<v1::QueueDefinition::Limit>;

Status check_among(std::string_view field, std::string_view what, const std::string& name,
                   const std::vector<std::string>& known) {
  if (std::ranges::find(known, name) != known.end()) return {};
  return unknown_name(field, what, name, known);
}

Status check_permission(const api::Queue::Permissions& entry) {
  BERTH_TRY(check_each("subjects", entry.subjects(), [](const auto& subject) -> Status {
    BERTH_TRY(check_among("kind", "kind", subject.kind(), {"User", "Group"}));
    return check_plain_name("name", subject.name(), 1024);
  }));
  for (const std::string& verb : entry.verbs()) {
    BERTH_TRY(check_among("verbs", "verb", verb,
                          {"submit", "cancel", "preempt", "reprioritize", "watch", "exec",
                           "cancel_own", "preempt_own", "reprioritize_own"}));
  }
  return {};
}

Status check_queue_namespaces(const v1::QueueDefinition& queue) {
  const auto& allowed = queue.allowed_namespaces();
  for (const std::string& name : allowed) {
    BERTH_TRY(check_dns_label("allowedNamespaces", name));
  }
  const std::string& usual = queue.default_namespace();
  if (usual.empty()) return {};
  BERTH_TRY(check_dns_label("defaultNamespace", usual));
  if (allowed.empty() || std::find(allowed.begin(), allowed.end(), usual) != allowed.end()) {
    return {};
  }
  return invalid("defaultNamespace: {} is not among allowedNamespaces; add it there", usual);
}

// Checks a queue's caps against the names that the site knows.
class CapChecker {
 public:
  CapChecker(const Config& config, std::span<const std::string> reported)
      : for_any_site_(config.submission.for_any_site) {
    const SchedulingConfig& scheduling = config.scheduling;
    std::set<std::string> names(reported.begin(), reported.end());
    names.insert(scheduling.supported_resources.begin(), scheduling.supported_resources.end());
    for (const FloatingResource& each : scheduling.floating_resources) names.insert(each.name);
    resources_.assign(names.begin(), names.end());
    for (const PoolConfig& pool : scheduling.pools) pools_.push_back(pool.name);
    for (const auto& [name, settings] : scheduling.priority_classes) classes_.push_back(name);
  }

  Status check(const v1::QueueDefinition& queue) const {
    BERTH_TRY(check_fractions("resourceLimits", queue.queue().resource_limits()));
    for (const auto& [name, caps] : queue.queue().resource_limits_by_priority_class_name()) {
      BERTH_TRY(check_class_caps(name, caps));
    }
    BERTH_TRY(check_amounts("limits", "limit", queue.limits()));
    BERTH_TRY(check_amounts("guarantees", "guarantee", queue.guarantees()));
    BERTH_TRY(check_amounts("userLimits", "limit", queue.user_limits()));
    for (const std::string& name : queue.allowed_classes()) {
      BERTH_TRY(check_reference("allowedClasses", "priority class", name, classes_));
    }
    std::set<std::pair<std::string, std::string>> budgeted;
    return check_each("budgets", queue.budgets(), [&](const auto& budget) -> Status {
      BERTH_TRY(check_budget(budget));
      if (budgeted.emplace(budget.resource(), budget.per()).second) return {};
      return invalid("resource: {} has a budget for each {} already; keep one",
                     quote(budget.resource()), budget.per());
    });
  }

 private:
  Status check_amounts(std::string_view field, std::string_view noun, const Limits& limits) const {
    std::set<std::pair<std::string, std::string>> named;
    return check_each(field, limits, [&](const auto& limit) -> Status {
      BERTH_TRY(check_amount_cap(limit));
      if (named.emplace(limit.resource(), limit.pool()).second) return {};
      return invalid("resource: {} has a {} already; keep one", quote(limit.resource()), noun);
    });
  }

  Status check_budget(const v1::QueueDefinition::Budget& budget) const {
    BERTH_TRY(check_reference("resource", "resource", budget.resource(), resources_));
    if (budget.resource() == resource::pods)
      return invalid("resource: pods have no budget; limit them");
    if (!(budget.hours() > 0 && budget.hours() <= 1e15)) {
      return invalid(
          "hours: {} is out of range; give more than 0, and at most 1e15. A limit of 0 forbids a "
          "resource",
          budget.hours());
    }
    if (budget.per().empty()) return invalid("per: is missing; give day, week or month");
    return check_among("per", "period", budget.per(), {"day", "week", "month"});
  }

  // Pools need no configuration, so an empty list allows any name.
  Status check_reference(std::string_view field, std::string_view what, const std::string& name,
                         const std::vector<std::string>& known) const {
    BERTH_TRY(check_plain_name(field, name, 317));
    return for_any_site_ || known.empty() ? Status() : check_among(field, what, name, known);
  }

  Status check_fractions(const std::string& field, const FractionMap& fractions) const {
    for (const auto& [name, fraction] : fractions) {
      const std::string entry = field + path_step(name);
      if (!(fraction >= 0 && fraction <= 1)) {
        return invalid("{}: {} is not a fraction of the pool; give a number from 0 to 1", entry,
                       fraction);
      }
      BERTH_TRY(check_reference(entry, "resource", name, resources_));
    }
    return {};
  }

  Status check_class_caps(const std::string& name,
                          const api::PriorityClassResourceLimits& caps) const {
    const std::string field = "resourceLimitsByPriorityClassName" + path_step(name);
    BERTH_TRY(check_reference(field, "priority class", name, classes_));
    BERTH_TRY(
        check_fractions(field + ".maximumResourceFraction", caps.maximum_resource_fraction()));
    for (const auto& [pool, in_pool] : caps.maximum_resource_fraction_by_pool()) {
      const std::string pool_field = field + ".maximumResourceFractionByPool" + path_step(pool);
      BERTH_TRY(check_reference(pool_field, "pool", pool, pools_));
      BERTH_TRY(check_fractions(pool_field + ".maximumResourceFraction",
                                in_pool.maximum_resource_fraction()));
    }
    return {};
  }

  Status check_amount_cap(const v1::QueueDefinition::Limit& limit) const {
    BERTH_TRY(check_reference("resource", "resource", limit.resource(), resources_));
    const Result<Amount> amount = parse_typed_amount(limit.resource(), limit.amount());
    if (!amount) return invalid("amount: {}", amount.error().message);
    return limit.pool().empty() ? Status() : check_reference("pool", "pool", limit.pool(), pools_);
  }

  bool for_any_site_;
  std::vector<std::string> resources_;
  std::vector<std::string> pools_;
  std::vector<std::string> classes_;
};

Fractions to_fractions(const FractionMap& given) {
  Fractions fractions;
  for (const auto& [name, fraction] : given) fractions.emplace(name, fraction);
  return fractions;
}

std::vector<AmountCap> to_amounts(const Limits& limits) {
  std::vector<AmountCap> amounts;
  for (const v1::QueueDefinition::Limit& limit : limits) {
    amounts.push_back({limit.resource(), parse_amount(limit.resource(), limit.amount()).value_or(0),
                       limit.pool()});
  }
  return amounts;
}

Result<bool> means_retry(std::string_view field, api::RetryAction action) {
  if (action == api::RETRY_ACTION_RETRY) return true;
  if (action == api::RETRY_ACTION_FAIL) return false;
  return invalid("{}: is missing; give Retry or Fail", field);
}

Status read_memory_bump(const api::RetryResourceBump& bump, RetryRule& rule) {
  if (bump.static_().empty() == (bump.factor() == 0)) {
    return invalid("memory: give either static or factor");
  }
  if (bump.static_().empty()) {
    rule.memory_factor = bump.factor();
    if (bump.factor() > 1 && std::isfinite(bump.factor())) return {};
    return invalid("memory.factor: {} would not raise it; give a number above 1", bump.factor());
  }
  const Result<Amount> bytes = parse_typed_amount(resource::memory, bump.static_());
  if (!bytes) return invalid("memory.static: {}", bytes.error().message);
  if (*bytes == 0) return invalid("memory.static: is zero; give an amount, such as 512Mi");
  rule.memory_increase = *bytes;
  return {};
}

Status read_retry_rule(const api::RetryRule& given, RetryRule& rule) {
  BERTH_ASSIGN(rule.retry, means_retry("action", given.action()));
  BERTH_TRY(check_plain_name("onCategory", given.on_category()));
  rule.category = given.on_category();
  rule.subcategory = given.on_subcategory();
  rule.avoid_same_node = given.mutate().affinity().avoid_same_node();
  if (!given.mutate().resources().has_memory()) return {};
  return inside("mutate.resources", read_memory_bump(given.mutate().resources().memory(), rule));
}

}  // namespace

Status validate_queue(const v1::QueueDefinition& definition, const Config& config,
                      std::span<const std::string> known_resources) {
  const api::Queue& queue = definition.queue();
  BERTH_TRY(check_plain_name("name", queue.name()));
  if (!(queue.priority_factor() >= 1 && std::isfinite(queue.priority_factor()))) {
    return invalid(
        "priorityFactor: {} is out of range; give 1 or more (the queue's weight is its reciprocal)",
        queue.priority_factor());
  }
  BERTH_TRY(check_each("permissions", queue.permissions(), check_permission));
  for (const auto& [key, value] : queue.labels()) {
    if (key.empty() || value.empty()) {
      return invalid("labels{}: a label needs both a key and a value", path_step(key));
    }
  }
  for (const std::string& policy : queue.retry_policies()) {
    BERTH_TRY(check_dns_label("retryPolicies", policy));
  }
  BERTH_TRY(check_queue_namespaces(definition));
  if (!definition.parent().empty()) BERTH_TRY(check_plain_name("parent", definition.parent()));
  return CapChecker(config, known_resources).check(definition);
}

QueueSpec to_queue(const v1::QueueDefinition& definition) {
  const api::Queue& queue = definition.queue();
  QueueSpec spec{.name = queue.name(),
                 .priority_factor = queue.priority_factor(),
                 .cordoned = queue.cordoned(),
                 .fraction_caps = to_fractions(queue.resource_limits()),
                 .amount_caps = to_amounts(definition.limits()),
                 .retry_policies = {queue.retry_policies().begin(), queue.retry_policies().end()},
                 .parent = definition.parent(),
                 .guarantees = to_amounts(definition.guarantees()),
                 .user_caps = to_amounts(definition.user_limits()),
                 .share_by_user = definition.share_by_user(),
                 .allowed_classes = {definition.allowed_classes().begin(),
                                     definition.allowed_classes().end()}};
  for (const auto& [name, given] : queue.resource_limits_by_priority_class_name()) {
    FractionCaps& caps = spec.caps_by_class[name];
    caps.in_any_pool = to_fractions(given.maximum_resource_fraction());
    for (const auto& [pool, in_pool] : given.maximum_resource_fraction_by_pool()) {
      caps.by_pool[pool] = to_fractions(in_pool.maximum_resource_fraction());
    }
  }
  for (const v1::QueueDefinition::Budget& budget : definition.budgets()) {
    spec.budgets.push_back(
        {budget.resource(), budget.hours(), parse_period(budget.per()).value_or(Period::month)});
  }
  return spec;
}

Result<RetryPolicy> to_retry_policy(const api::RetryPolicy& given) {
  BERTH_TRY(check_dns_label("name", given.name()));
  RetryPolicy policy{.name = given.name(), .retry_limit = given.retry_limit()};
  BERTH_ASSIGN(policy.retry_by_default, means_retry("defaultAction", given.default_action()));
  BERTH_TRY(check_each("rules", given.rules(), [&](const api::RetryRule& rule) {
    return read_retry_rule(rule, policy.rules.emplace_back());
  }));
  return policy;
}

}  // namespace berth::spec
