#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "model/time.h"
#include "store/connection.h"

namespace berth::store {

constexpr Duration leader_lease = std::chrono::seconds(10);

// The right to write, and the counters that only its holder moves.
struct Term {
  std::int64_t epoch = 0;
  std::int64_t next_event_position = 0;
  std::int64_t next_spec_pack = 0;
  std::int64_t first_unjudged_pack = 0;
};

// Starts a new term if the last leader's lease has run out or its session has ended. A mistake
// about that is safe: the old leader's next commit fails its epoch check.
[[nodiscard]] Result<std::optional<Term>> try_to_lead(Connection& connection);

// Opens a transaction that holds the leader's row. Fails if the term is over.
[[nodiscard]] Status begin_as_leader(Connection& connection, const Term& term);

struct Announcements {
  bool catalog_changed = false;
  bool executors_changed = false;
};

// Stores the counters, renews the lease, tells the standbys, and commits.
[[nodiscard]] Status commit_as_leader(Connection& connection, const Term& term,
                                      Announcements announcements);

// Lets a standby take over at once.
[[nodiscard]] Status resign(Connection& connection, const Term& term);

// Makes `await_notification` return when the leader announces a change or resigns.
[[nodiscard]] Status listen_to_leader(Connection& connection);
[[nodiscard]] Result<std::int64_t> read_catalog_version(Connection& connection);

}  // namespace berth::store
