#include "cli/commands/queues/queue_view.h"

#include <fmt/ranges.h>

#include "cli/client/format.h"
#include "cli/framework/json_list.h"

namespace berth::cli {
namespace {

std::string limits_text(const v1::QueueDefinition& definition) {
  std::vector<std::string> parts;
  for (const auto& limit : definition.limits()) {
    parts.push_back(fmt::format("{}={}{}{}", limit.resource(), limit.amount(),
                                limit.pool().empty() ? "" : " in ", limit.pool()));
  }
  return comma_list(parts);
}

void add_queue_rows(Table& table, const v1::QueueStatus& status) {
  const api::Queue& queue = status.definition().queue();
  const std::string name = queue.name() + (queue.cordoned() ? " (cordoned)" : "");
  const std::string factor = fmt::format("{:g}", queue.priority_factor());
  const std::string limits = limits_text(status.definition());
  bool has_row = false;
  for (const v1::QueueShare& pool : status.pools()) {
    if (pool.queued_jobs() + pool.running_jobs() == 0) continue;
    table.add({name, factor, pool.pool(), with_commas(pool.running_jobs()),
               with_commas(pool.queued_jobs()), percent(pool.share()), percent(pool.entitlement()),
               percent(pool.demand()), limits});
    has_row = true;
  }
  if (has_row) return;
  table.add({name, factor, "", with_commas(status.running_jobs()),
             with_commas(status.queued_jobs()), "", "", "", limits});
}

void print_class_caps(const api::Queue& queue) {
  const auto print_cap = [](const std::string& scope, const auto& fractions) {
    for (const auto& [resource, fraction] : sorted(fractions)) {
      print_field("Cap", fmt::format("{} of {} for {}", percent(fraction), resource, scope));
    }
  };
  for (const auto& [name, caps] : sorted(queue.resource_limits_by_priority_class_name())) {
    print_cap("class " + name, caps.maximum_resource_fraction());
    for (const auto& [pool, pool_caps] : sorted(caps.maximum_resource_fraction_by_pool())) {
      print_cap(fmt::format("class {} in pool {}", name, pool),
                pool_caps.maximum_resource_fraction());
    }
  }
}

void print_permissions(const api::Queue& queue) {
  for (const api::Queue::Permissions& entry : queue.permissions()) {
    std::vector<std::string> subjects;
    for (const auto& subject : entry.subjects()) {
      subjects.push_back((subject.kind() == "Group" ? "group " : "user ") + subject.name());
    }
    print_field("Permission",
                fmt::format("{} may {}", comma_list(subjects), comma_list(entry.verbs())));
  }
}

Json limit_json(const v1::QueueDefinition::Limit& limit) {
  return {{"resource", limit.resource()},
          {"amount", limit.amount()},
          {"pool", text_json(limit.pool())}};
}

Json share_json(const v1::QueueShare& share) {
  return {{"pool", share.pool()},
          {"share", share.share()},
          {"fair_share", share.fair_share()},
          {"entitlement", share.entitlement()},
          {"demand", share.demand()},
          {"running_jobs", share.running_jobs()},
          {"queued_jobs", share.queued_jobs()},
          {"allocated", amounts_json(share.allocated())}};
}

}  // namespace

void print_queue_table(const v1::QueueList& list) {
  Table table(
      {"QUEUE", "FACTOR", "POOL", "RUNNING", "QUEUED", "SHARE", "ENTITLEMENT", "DEMAND", "LIMITS"});
  for (const v1::QueueStatus& queue : list.queues()) add_queue_rows(table, queue);
  table.print();
}

void print_queue(const v1::QueueStatus& status) {
  const v1::QueueDefinition& definition = status.definition();
  const api::Queue& queue = definition.queue();
  print_field("Queue", queue.name());
  if (queue.cordoned()) print_field("State", "cordoned; none of its jobs will start");
  print_field("Priority factor", fmt::format("{:g}", queue.priority_factor()));
  print_field("Jobs", fmt::format("{} running, {} queued", with_commas(status.running_jobs()),
                                  with_commas(status.queued_jobs())));
  print_field("Limits", limits_text(definition));
  print_class_caps(queue);
  print_field("Retry policies", comma_list(queue.retry_policies()));
  print_field("Default namespace", definition.default_namespace());
  print_field("Namespaces", comma_list(definition.allowed_namespaces()));
  print_field("Labels", amounts_text(queue.labels()));
  print_permissions(queue);

  if (status.pools().empty()) return;
  Table table({"POOL", "RUNNING", "QUEUED", "SHARE", "ENTITLEMENT", "DEMAND", "HOLDS"});
  for (const v1::QueueShare& pool : status.pools()) {
    table.add({pool.pool(), with_commas(pool.running_jobs()), with_commas(pool.queued_jobs()),
               percent(pool.share()), percent(pool.entitlement()), percent(pool.demand()),
               amounts_text(pool.allocated())});
  }
  print_raw("\n" + table.text());
}

Json queue_json(const v1::QueueStatus& status) {
  const v1::QueueDefinition& definition = status.definition();
  const api::Queue& queue = definition.queue();
  Json class_caps = Json::object();
  for (const auto& [name, caps] : sorted(queue.resource_limits_by_priority_class_name())) {
    class_caps[name] = message_json(caps);
  }
  return {{"name", queue.name()},
          {"priority_factor", queue.priority_factor()},
          {"cordoned", queue.cordoned()},
          {"running_jobs", status.running_jobs()},
          {"queued_jobs", status.queued_jobs()},
          {"pools", json_list(status.pools(), share_json)},
          {"limits", json_list(definition.limits(), limit_json)},
          {"class_caps", class_caps},
          {"retry_policies", json_list(queue.retry_policies())},
          {"default_namespace", text_json(definition.default_namespace())},
          {"allowed_namespaces", json_list(definition.allowed_namespaces())},
          {"labels", sorted(queue.labels())},
          {"permissions", json_list(queue.permissions(), message_json)}};
}

}  // namespace berth::cli
