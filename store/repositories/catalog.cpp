#include "store/repositories/catalog.h"

#include <fmt/ranges.h>

#include "model/text.h"
#include "store/schema/codec.h"

namespace berth::store {
namespace {

template <typename Message>
using Definitions = std::map<std::string, std::shared_ptr<const Message>, std::less<>>;

template <typename Message>
Status read_definitions(Connection& connection, std::string_view table,
                        Definitions<Message>& definitions) {
  Status parsed;
  const std::string sql = fmt::format("SELECT name, definition FROM {}", table);
  BERTH_TRY(Statement().run(connection, sql, [&](Row& row) {
    auto definition = std::make_shared<Message>();
    definitions[row.text()] = definition;
    if (parsed) parsed = parse(row.bytes(), *definition);
  }));
  return parsed;
}

template <typename Message>
Status write_definitions(Connection& connection, const std::string& table,
                         const Definitions<Message>& edits) {
  Rows<std::string> deleted;
  Rows<std::string, Bytes> put;
  for (const auto& [name, definition] : edits) {
    if (definition) {
      put.add(name, Bytes{definition->SerializeAsString()});
    } else {
      deleted.add(name);
    }
  }
  BERTH_TRY(deleted.run(connection, "DELETE FROM " + table + " WHERE name IN ({rows})"));
  return put.run(connection,
                 "INSERT INTO " + table +
                     " {rows} ON CONFLICT (name) DO UPDATE SET definition = excluded.definition");
}

Status write_parents(Connection& connection, const spec::QueuesByName& edits) {
  Rows<std::string> put;
  Rows<std::string, std::string> children;
  for (const auto& [name, queue] : edits) {
    if (queue) put.add(name);
    if (queue && !queue->parent().empty()) children.add(name, queue->parent());
  }
  BERTH_TRY(put.run(connection, "DELETE FROM queue_parents WHERE name IN ({rows})"));
  return children.run(connection, "INSERT INTO queue_parents {rows}");
}

Status read_health(Connection& connection, HealthRecords& records) {
  const std::string sql = R"(
    SELECT executor, node, stage, millis(stage_began), pause_millis, failures, overlooked
    FROM node_health)";
  return Statement().run(connection, sql, [&](Row& row) {
    const NodeAddress address{row.text(), row.text()};
    records[address] = HealthRecord{.stage = static_cast<HealthRecord::Stage>(row.integer()),
                                    .stage_began = row.time(),
                                    .pause = Duration(row.integer()),
                                    .failures = static_cast<std::uint32_t>(row.integer()),
                                    .overlooked = split_list(row.view())};
  });
}

Status write_health(Connection& connection, const HealthRecords& edits) {
  Rows<std::string, std::string> edited;
  Rows<std::string, std::string, std::int32_t, Time, std::int64_t, std::int32_t, std::string> put;
  for (const auto& [address, record] : edits) {
    edited.add(address.executor, address.node);
    if (!record) continue;
    put.add(address.executor, address.node, static_cast<std::int32_t>(record->stage),
            record->stage_began, record->pause.count(), static_cast<std::int32_t>(record->failures),
            fmt::format("{}", fmt::join(record->overlooked, ",")));
  }
  BERTH_TRY(edited.run(connection, "DELETE FROM node_health WHERE (executor, node) IN ({rows})"));
  return put.run(connection, "INSERT INTO node_health {rows}");
}

}  // namespace

Result<QueueParents> read_queue_parents(Connection& connection) {
  QueueParents parents;
  BERTH_TRY(Statement().run(connection, "SELECT name, parent FROM queue_parents",
                            [&](Row& row) { parents.insert({row.text(), row.text()}); }));
  return parents;
}

Result<std::vector<std::string>> find_queues_below(Connection& connection, std::string_view name) {
  Statement statement;
  const std::string sql = fmt::format(R"(
    WITH RECURSIVE below AS (
      SELECT name FROM queue_parents WHERE parent = {}
      UNION SELECT q.name FROM below JOIN queue_parents q ON q.parent = below.name)
    SELECT name FROM below)",
                                      statement.bind(name));
  std::vector<std::string> names;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) { names.push_back(row.text()); }));
  return names;
}

Result<Catalog> read_catalog(Connection& connection) {
  Catalog catalog;
  BERTH_TRY(read_definitions(connection, "queues", catalog.queues));
  BERTH_ASSIGN(catalog.last_parents, read_queue_parents(connection));
  std::erase_if(catalog.last_parents,
                [&](const auto& each) { return catalog.queues.contains(each.first); });
  BERTH_TRY(read_definitions(connection, "retry_policies", catalog.retry_policies));
  BERTH_TRY(read_definitions(connection, "maintenance_windows", catalog.windows));
  BERTH_TRY(read_health(connection, catalog.health));
  BERTH_TRY(Statement().run(
      connection, "SELECT executor, node, reason, set_by FROM cordons", [&](Row& row) {
        const Cordon cordon{{row.text(), row.text()}, row.text(), row.text()};
        catalog.cordons[cordon.address] = std::make_shared<const Cordon>(cordon);
      }));
  return catalog;
}

Result<QueuePtr> read_queue(Connection& connection, std::string_view name) {
  Statement statement;
  const std::string sql = "SELECT definition FROM queues WHERE name = " + statement.bind(name);
  std::optional<std::string> bytes;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) { bytes = row.bytes(); }));
  if (!bytes) return nullptr;
  auto queue = std::make_shared<v1::QueueDefinition>();
  BERTH_TRY(parse(*bytes, *queue));
  return queue;
}

Status write_catalog_edits(Connection& connection, const Catalog& edits) {
  BERTH_TRY(write_definitions(connection, "queues", edits.queues));
  BERTH_TRY(write_parents(connection, edits.queues));
  BERTH_TRY(write_definitions(connection, "retry_policies", edits.retry_policies));
  BERTH_TRY(write_definitions(connection, "maintenance_windows", edits.windows));
  BERTH_TRY(write_health(connection, edits.health));

  Rows<std::string, std::string> edited;
  Rows<std::string, std::string, std::string, std::string> put;
  for (const auto& [address, cordon] : edits.cordons) {
    edited.add(address.executor, address.node);
    if (cordon) put.add(address.executor, address.node, cordon->reason, cordon->user);
  }
  BERTH_TRY(edited.run(connection, "DELETE FROM cordons WHERE (executor, node) IN ({rows})"));
  return put.run(connection, "INSERT INTO cordons {rows}");
}

}  // namespace berth::store
