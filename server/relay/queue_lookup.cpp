#include "server/relay/queue_lookup.h"

#include "model/text.h"
#include "store/repositories/catalog.h"

namespace berth::server {

Result<store::QueuePtr> look_up_queue(CommitLoop& loop, store::ConnectionPool& database,
                                      std::string_view name) {
  const bool leads = loop.readiness().has_value();
  Result<store::QueuePtr> held =
      loop.peek([&](Ledger& ledger, Time) { return ledger.queue(name); });
  if (held || leads || held.error().code != ErrorCode::not_found || !is_clean(name)) return held;
  BERTH_ASSIGN(store::QueuePtr stored, database.read([&](store::Connection& connection) {
    return store::read_queue(connection, name);
  }));
  if (!stored) return held;
  return stored;
}

Result<spec::QueuesByName> look_up_queues(CommitLoop& loop) {
  return loop.peek(
      [](Ledger& ledger, Time) -> Result<spec::QueuesByName> { return ledger.catalog().queues; });
}

}  // namespace berth::server
