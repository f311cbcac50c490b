#pragma once

#include <cstdint>
#include <optional>

#include "store/postgres/connection.h"

namespace berth::store {

// The right to write, and the counters that only its holder moves.
struct Term {
  std::int64_t epoch = 0;
  std::int64_t next_event_position = 0;
  std::int64_t next_pack = 0;
  std::int64_t first_unjudged_pack = 0;
};

struct Announcements {
  bool catalog_changed = false;
  bool executors_changed = false;
};

// The leader's row, through one connection.
class Leadership {
 public:
  Leadership(Connection& connection, Duration lease) : connection_(connection), lease_(lease) {}

  // Starts a new term if the last leader's lease has run out, its session has ended, or its epoch
  // is `own_epoch`. A mistake about that is safe: the old leader's next commit finds a new epoch.
  [[nodiscard]] Result<std::optional<Term>> try_to_lead(std::int64_t own_epoch);

  // Fails if the term is over.
  [[nodiscard]] Status renew(const Term& term);

  // Opens a transaction that holds the row, and gives its epoch.
  [[nodiscard]] Result<std::int64_t> lock();

  // Stores the counters, renews the lease, tells the standbys, and commits.
  [[nodiscard]] Status commit(const Term& term, Announcements announcements);

  // Lets a standby take over at once.
  [[nodiscard]] Status resign(const Term& term);

  // Makes `await_notification` return when the leader announces a change or resigns.
  [[nodiscard]] Status listen();

  [[nodiscard]] Result<std::int64_t> read_catalog_version();

 private:
  [[nodiscard]] std::string renewal() const;

  Connection& connection_;
  const Duration lease_;
};

}  // namespace berth::store
