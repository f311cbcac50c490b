#include "store/leader/leader_contact.h"

#include "store/postgres/sql.h"

namespace berth::store {

Status publish_contact(Connection& connection, const LeaderContact& contact) {
  Statement statement;
  const std::string sql = fmt::format(
      R"(
    WITH published AS (
      UPDATE leader_contact
      SET epoch = {0}, address = {1}, executor_address = {2}, secret = {3}, certificate = {4}
      WHERE {0} = (SELECT epoch FROM leader) RETURNING 1)
    SELECT pg_notify('berth', '') FROM published)",
      statement.bind(contact.epoch), statement.bind(contact.address),
      statement.bind(contact.executor_address), statement.bind(contact.secret),
      statement.bind(contact.certificate));
  return statement.run(connection, sql);
}

Result<std::optional<LeaderContact>> read_contact(Connection& connection) {
  constexpr const char* sql = R"(
    SELECT current_setting('transaction_read_only') = 'off', contact.epoch = leader.epoch,
           contact.epoch, address, executor_address, secret, certificate
    FROM leader, leader_contact contact)";
  bool writable = false;
  std::optional<LeaderContact> contact;
  BERTH_TRY(Statement().run(connection, sql, [&](Row& row) {
    writable = row.flag();
    if (row.flag()) contact = {row.integer(), row.text(), row.text(), row.text(), row.text()};
  }));
  if (!writable) return fail(ErrorCode::unavailable, "Postgres takes no writes");
  return contact;
}

}  // namespace berth::store
