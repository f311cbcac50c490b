#include "cli/commands/queues/queue_settings.h"

#include <algorithm>

#include "cli/client/format.h"
#include "model/text.h"
#include "spec/documents/scalars.h"

namespace berth::cli {
namespace {

Status apply_limit(const std::string& text, const std::string& pool, v1::QueueDefinition& queue) {
  BERTH_ASSIGN(const auto parts, split_assignment(text));
  const std::string& resource = parts.first;
  auto& limits = *queue.mutable_limits();
  const auto old = std::ranges::find_if(limits, [&](const v1::QueueDefinition::Limit& limit) {
    return limit.resource() == resource && limit.pool() == pool;
  });
  if (parts.second == "none") {
    if (old == limits.end()) {
      return invalid("the queue has no limit on {} {}", resource,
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
      .option("--priority-factor", settings.priority_factor,
              "At least 1. A queue with factor 2 gets half the share of one with factor 1")
      .value("N");
  command
      .option("--limit", settings.limits,
              "The most that its jobs may hold together; the amount `none` lifts the limit")
      .value("RESOURCE=AMOUNT");
  command.option("--pool", settings.pool, "The pool that --limit is for")
      .value("NAME")
      .by_default("all together");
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
  if (!settings.pool.empty() && settings.limits.empty()) return invalid("--pool needs --limit");
  api::Queue& queue = *definition.mutable_queue();
  for (const std::string& limit : settings.limits) {
    const Status applied = apply_limit(limit, settings.pool, definition);
    if (!applied) return invalid("--limit: {}", applied.error().message);
  }
  for (const std::string& label : settings.labels) {
    const Status applied = apply_label(label, *queue.mutable_labels());
    if (!applied) return invalid("--label: {}", applied.error().message);
  }
  if (settings.priority_factor) queue.set_priority_factor(*settings.priority_factor);
  if (settings.default_namespace) definition.set_default_namespace(*settings.default_namespace);
  queue.mutable_user_owners()->Add(settings.owners.begin(), settings.owners.end());
  queue.mutable_group_owners()->Add(settings.group_owners.begin(), settings.group_owners.end());
  replace_list(settings.retry_policies, *queue.mutable_retry_policies());
  replace_list(settings.allowed_namespaces, *definition.mutable_allowed_namespaces());
  return {};
}

}  // namespace berth::cli
