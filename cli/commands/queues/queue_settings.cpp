#include "cli/commands/queues/queue_settings.h"

#include <algorithm>

#include "cli/client/format.h"
#include "model/period.h"
#include "model/text.h"
#include "spec/documents/scalars.h"

namespace berth::cli {
namespace {

using Limits = google::protobuf::RepeatedPtrField<v1::QueueDefinition::Limit>;

Status apply_amount(const std::string& text, const std::string& pool, std::string_view noun,
                    Limits& limits) {
  BERTH_ASSIGN(const auto parts, split_assignment(text));
  const std::string& resource = parts.first;
  const auto old = std::ranges::find_if(limits, [&](const v1::QueueDefinition::Limit& limit) {
    return limit.resource() == resource && limit.pool() == pool;
  });
  if (parts.second == "none") {
    if (old == limits.end()) {
      return invalid("the queue has no {} on {} {}", noun, resource,
                     pool.empty() ? "over all pools; name its --pool" : "in pool " + pool);
    }
    limits.erase(old);
    return {};
  }
  BERTH_ASSIGN(const Amount amount, spec::parse_typed_amount(resource, parts.second));
  v1::QueueDefinition::Limit& limit = old == limits.end() ? *limits.Add() : *old;
  limit.set_resource(resource);
  limit.set_pool(pool);
  limit.set_amount(format_amount(resource, amount));
  return {};
}

// RESOURCE=HOURS/PERIOD. In place of the hours, `none` lifts that period's budget, or alone all.
Status apply_budget(const std::string& text, v1::QueueDefinition& queue) {
  BERTH_ASSIGN(const auto parts, split_assignment(text));
  const std::vector<std::string> words = split_list(parts.second, '/');
  const bool lifts = !words.empty() && words.front() == "none";
  const std::optional<double> hours =
      words.empty() ? std::nullopt : to_number<double>(words.front());
  if (parts.second != "none" &&
      (words.size() != 2 || !parse_period(words.back()) || !(lifts || hours))) {
    return invalid("{} is not hours for a day, a week or a month; write it as 5000/month",
                   spec::quote(parts.second));
  }
  auto& budgets = *queue.mutable_budgets();
  const auto replaced = std::remove_if(budgets.begin(), budgets.end(), [&](const auto& budget) {
    return budget.resource() == parts.first && (words.size() == 1 || budget.per() == words.back());
  });
  if (lifts && replaced == budgets.end())
    return invalid("the queue has no such budget of {}", parts.first);
  budgets.erase(replaced, budgets.end());
  if (lifts) return {};
  v1::QueueDefinition::Budget& budget = *budgets.Add();
  budget.set_resource(parts.first);
  budget.set_hours(*hours);
  budget.set_per(words.back());
  return {};
}

Status apply_label(const std::string& text, TextMap& labels) {
  BERTH_ASSIGN(const auto parts, split_assignment(text));
  if (parts.second.empty()) {
    labels.erase(parts.first);
  } else {
    labels[parts.first] = parts.second;
  }
  return {};
}

void replace_list(const std::optional<std::string>& list,
                  google::protobuf::RepeatedPtrField<std::string>& field) {
  if (!list) return;
  const std::vector<std::string> names = split_list(*list);
  field.Assign(names.begin(), names.end());
}

}  // namespace

void add_queue_settings(Command& command, QueueSettings& settings) {
  command
      .option("--parent", settings.parent, "The queue above it; an empty name moves it to the top")
      .value("NAME");
  command
      .option("--priority-factor", settings.priority_factor,
              "At least 1. A queue with factor 2 gets half the share of a sibling with factor 1")
      .value("N");
  command
      .option("--limit", settings.limits,
              "The most that its jobs may hold together; the amount `none` lifts the limit")
      .value("RESOURCE=AMOUNT");
  command
      .option("--guarantee", settings.guarantees,
              "What it can always have, and lends while it is idle")
      .value("RESOURCE=AMOUNT");
  command.option("--user-limit", settings.user_limits, "The most that one user's jobs may hold")
      .value("RESOURCE=AMOUNT");
  command.option("--pool", settings.pool, "The pool that those three are for")
      .value("NAME")
      .by_default("all together");
  command.option("--budget", settings.budgets, "Hours for each day, week or month; `none` lifts it")
      .value("RESOURCE=HOURS/PERIOD");
  const auto add_sharing = [&](const char* flag, const char* help, bool is_on) {
    command
        .custom(flag, help,
                [&settings, is_on](const std::string&) {
                  settings.share_by_user = is_on;
                  return Status();
                })
        .takes_value = false;
  };
  add_sharing("--share-by-user", "Its users take turns", true);
  add_sharing("--no-share-by-user", "Its jobs stand in one line", false);
  command
      .option("--allowed-classes", settings.allowed_classes,
              "Refuse jobs of any other priority class; an empty list allows all")
      .value("LIST");
  command.option("--owner", settings.owners, "Give this user every right on it").value("USER");
  command.option("--group-owner", settings.group_owners, "Likewise for a group").value("GROUP");
  command.option("--label", settings.labels, "Set a label; an empty value removes it")
      .value("KEY=VALUE");
  command.option("--retry-policies", settings.retry_policies, "Its retry policies, in order")
      .value("LIST");
  command
      .option("--default-namespace", settings.default_namespace, "For jobs that name no namespace")
      .value("NAME");
  command
      .option("--allowed-namespaces", settings.allowed_namespaces,
              "Refuse jobs in any other namespace; an empty list allows all")
      .value("LIST");
}

Status apply_settings(const QueueSettings& settings, v1::QueueDefinition& definition) {
  if (!settings.pool.empty() && settings.limits.empty() && settings.guarantees.empty() &&
      settings.user_limits.empty()) {
    return invalid("--pool needs --limit, --guarantee or --user-limit");
  }
  api::Queue& queue = *definition.mutable_queue();
  for (const auto& [noun, given, limits] :
       {std::tuple{"limit", &settings.limits, definition.mutable_limits()},
        std::tuple{"guarantee", &settings.guarantees, definition.mutable_guarantees()},
        std::tuple{"user-limit", &settings.user_limits, definition.mutable_user_limits()}}) {
    for (const std::string& text : *given) {
      const Status applied = apply_amount(text, settings.pool, noun, *limits);
      if (!applied) return invalid("--{}: {}", noun, applied.error().message);
    }
  }
  for (const std::string& budget : settings.budgets) {
    const Status applied = apply_budget(budget, definition);
    if (!applied) return invalid("--budget: {}", applied.error().message);
  }
  for (const std::string& label : settings.labels) {
    const Status applied = apply_label(label, *queue.mutable_labels());
    if (!applied) return invalid("--label: {}", applied.error().message);
  }
  if (settings.priority_factor) queue.set_priority_factor(*settings.priority_factor);
  if (settings.default_namespace) definition.set_default_namespace(*settings.default_namespace);
  queue.mutable_user_owners()->Add(settings.owners.begin(), settings.owners.end());
  queue.mutable_group_owners()->Add(settings.group_owners.begin(), settings.group_owners.end());
  if (settings.parent) definition.set_parent(*settings.parent);
  if (settings.share_by_user) definition.set_share_by_user(*settings.share_by_user);
  replace_list(settings.allowed_classes, *definition.mutable_allowed_classes());
  replace_list(settings.retry_policies, *queue.mutable_retry_policies());
  replace_list(settings.allowed_namespaces, *definition.mutable_allowed_namespaces());
  return {};
}

}  // namespace berth::cli
