#include "cli/commands/queues/queue_view.h"

#include <fmt/ranges.h>

#include "cli/client/budget_words.h"
#include "cli/client/format.h"
#include "cli/framework/json_list.h"
#include "spec/wire/wire_values.h"

namespace berth::cli {
namespace {

std::string amount_text(const v1::QueueDefinition::Limit& limit) {
  return fmt::format("{}={}{}{}", limit.resource(), limit.amount(),
                     limit.pool().empty() ? "" : " in ", limit.pool());
}

template <typename Limits>
std::string limits_text(const Limits& limits) {
  std::vector<std::string> parts;
  for (const auto& limit : limits) parts.push_back(amount_text(limit));
  return comma_list(parts);
}

std::string guarantees_text(const v1::QueueStatus& status) {
  std::vector<std::string> parts;
  for (const v1::QueueStatus::Guarantee& guarantee : status.guarantees()) {
    parts.push_back(amount_text(guarantee.stated()));
    if (guarantee.in_force() != guarantee.stated().amount()) {
      const std::string& name = guarantee.stated().resource();
      parts.back() +=
          fmt::format(" (shrunk to {})",
                      describe_amount(name, parse_amount(name, guarantee.in_force()).value_or(0)));
    }
  }
  return comma_list(parts);
}

std::string own_budgets_text(const v1::QueueStatus& status) {
  std::vector<std::string> parts;
  for (const v1::QueueStatus::Budget& budget : status.budgets()) {
    if (budget.queue() == status.definition().queue().name())
      parts.push_back(spending_text(budget));
  }
  return comma_list(parts);
}

// Parents stand above their children. The last two columns are there only if a queue has use for
// them.
class QueueTable {
 public:
  explicit QueueTable(const v1::QueueList& list) {
    for (const v1::QueueStatus& queue : list.queues()) {
      children_[queue.definition().parent()].push_back(&queue);
      has_guarantees_ |= !queue.guarantees().empty();
      has_budgets_ |= !queue.budgets().empty();
    }
  }

  void print() {
    Table table(with_extras({"QUEUE", "FACTOR", "POOL", "RUNNING", "QUEUED", "SHARE", "ENTITLEMENT",
                             "DEMAND", "LIMITS"},
                            "GUARANTEES", "BUDGETS"));
    for (const v1::QueueStatus* queue : children_[""]) add_subtree(table, *queue, "", "");
    table.print();
  }

 private:
  [[nodiscard]] std::vector<std::string> with_extras(std::vector<std::string> cells,
                                                     std::string guarantees,
                                                     std::string budgets) const {
    if (has_guarantees_) cells.push_back(std::move(guarantees));
    if (has_budgets_) cells.push_back(std::move(budgets));
    return cells;
  }

  void add_subtree(Table& table, const v1::QueueStatus& queue, const std::string& branch,
                   const std::string& trunk) {
    add_rows(table, queue, branch);
    const std::vector<const v1::QueueStatus*>& children =
        children_[queue.definition().queue().name()];
    for (const v1::QueueStatus* child : children) {
      const bool is_last = child == children.back();
      add_subtree(table, *child, trunk + (is_last ? "└─ " : "├─ "),
                  trunk + (is_last ? "   " : "│  "));
    }
  }

  void add_rows(Table& table, const v1::QueueStatus& status, const std::string& branch) const {
    const api::Queue& queue = status.definition().queue();
    const std::string name = branch + queue.name() + (queue.cordoned() ? " (cordoned)" : "");
    const auto add = [&](std::vector<std::string> figures) {
      figures.insert(figures.begin(), {name, fmt::format("{:g}", queue.priority_factor())});
      figures.push_back(limits_text(status.definition().limits()));
      table.add(with_extras(std::move(figures), guarantees_text(status), own_budgets_text(status)));
    };
    bool has_row = false;
    for (const v1::QueueShare& pool : status.pools()) {
      if (pool.queued_jobs() + pool.running_jobs() == 0) continue;
      add({pool.pool(), with_commas(pool.running_jobs()), with_commas(pool.queued_jobs()),
           percent(pool.share()), percent(pool.entitlement()), percent(pool.demand())});
      has_row = true;
    }
    if (!has_row)
      add({"", with_commas(status.running_jobs()), with_commas(status.queued_jobs()), "", "", ""});
  }

  std::map<std::string, std::vector<const v1::QueueStatus*>> children_;
  bool has_guarantees_ = false;
  bool has_budgets_ = false;
};

void print_team_settings(const v1::QueueStatus& status) {
  const v1::QueueDefinition& definition = status.definition();
  print_field("Guarantees", guarantees_text(status));
  print_field("User limits", limits_text(definition.user_limits()));
  if (definition.share_by_user()) print_field("Users", "take turns");
  for (const v1::QueueStatus::Budget& budget : status.budgets()) {
    const bool is_own = budget.queue() == definition.queue().name();
    print_field("Budget", fmt::format("{}{}; it renews at {}", spending_text(budget),
                                      is_own ? "" : ", in queue " + budget.queue(),
                                      format_time(spec::to_time(budget.renews_at()))));
  }
  print_field("Classes", comma_list(definition.allowed_classes()));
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

Json guarantee_json(const v1::QueueStatus::Guarantee& guarantee) {
  Json fields = limit_json(guarantee.stated());
  fields.update({{"in_force", guarantee.in_force()}, {"held", guarantee.held()}});
  return fields;
}

Json budget_json(const v1::QueueStatus::Budget& budget) {
  return {{"queue", budget.queue()},
          {"resource", budget.stated().resource()},
          {"hours", budget.stated().hours()},
          {"per", budget.stated().per()},
          {"spent_hours", budget.spent_hours()},
          {"renews_at", time_json(budget.renews_at())}};
}

Json share_json(const v1::QueueShare& share) {
  return {{"pool", share.pool()},
          {"share", share.share()},
          {"fair_share", share.fair_share()},
          {"entitlement", share.entitlement()},
          {"demand", share.demand()},
          {"past_share", share.past_share()},
          {"running_jobs", share.running_jobs()},
          {"queued_jobs", share.queued_jobs()},
          {"allocated", amounts_json(share.allocated())}};
}

}  // namespace

void print_queue_table(const v1::QueueList& list) { QueueTable(list).print(); }

void print_queue(const v1::QueueStatus& status) {
  const v1::QueueDefinition& definition = status.definition();
  const api::Queue& queue = definition.queue();
  print_field("Queue", queue.name());
  if (queue.cordoned()) print_field("State", "cordoned; none of its jobs will start");
  if (!queue.cordoned() && !status.cordoned_above().empty()) {
    print_field("State", fmt::format("queue {} above it is cordoned", status.cordoned_above()));
  }
  print_field("Parent", definition.parent());
  print_field("Priority factor", fmt::format("{:g}", queue.priority_factor()));
  print_field("Jobs", fmt::format("{} running, {} queued", with_commas(status.running_jobs()),
                                  with_commas(status.queued_jobs())));
  print_field("Limits", limits_text(definition.limits()));
  print_class_caps(queue);
  print_team_settings(status);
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
          {"parent", text_json(definition.parent())},
          {"has_children", status.has_children()},
          {"priority_factor", queue.priority_factor()},
          {"cordoned", queue.cordoned()},
          {"cordoned_above", text_json(status.cordoned_above())},
          {"running_jobs", status.running_jobs()},
          {"queued_jobs", status.queued_jobs()},
          {"pools", json_list(status.pools(), share_json)},
          {"limits", json_list(definition.limits(), limit_json)},
          {"class_caps", class_caps},
          {"guarantees", json_list(status.guarantees(), guarantee_json)},
          {"user_limits", json_list(definition.user_limits(), limit_json)},
          {"share_by_user", definition.share_by_user()},
          {"budgets", json_list(status.budgets(), budget_json)},
          {"allowed_classes", json_list(definition.allowed_classes())},
          {"retry_policies", json_list(queue.retry_policies())},
          {"default_namespace", text_json(definition.default_namespace())},
          {"allowed_namespaces", json_list(definition.allowed_namespaces())},
          {"labels", sorted(queue.labels())},
          {"permissions", json_list(queue.permissions(), message_json)}};
}

}  // namespace berth::cli
