#pragma once

#include "simulation/history.h"
#include "store/session/session.h"

namespace berth::simulation {

// Stands in for Postgres. Like it, it stores whatever it is given, whoever leads.
class Database {
 public:
  Database(Timeline& timeline, Duration lease)
      : history(timeline), timeline_(timeline), lease_(lease) {}

  [[nodiscard]] Result<std::unique_ptr<store::Session>> connect();

  // Ends every session, and takes no new one for that long.
  void go_down(Duration outage);
  // As when its clock jumps.
  void end_lease_early() { lease_ends_ = Time{}; }

  History history;
  store::Catalog catalog;
  // One commit in so many fails, having been stored or not. Zero spares them.
  std::size_t commits_per_failure = 0;
  std::uint64_t commits_of_unknown_outcome = 0;
  // Is given the name of a session's method, while its caller waits.
  std::function<void(std::string_view)> during_call;

  [[nodiscard]] std::int64_t terms() const { return term_.epoch; }

 private:
  class Session;

  void apply(const store::ExecutorEdits& edits);

  Timeline& timeline_;
  const Duration lease_;
  Time up_from_;
  std::set<std::uint64_t> sessions_;
  std::uint64_t sessions_made_ = 0;
  store::Term term_{.next_pack = 1, .first_unjudged_pack = 1};
  Time lease_ends_;
  std::uint64_t leader_session_ = 0;
  std::map<std::string, ExecutorRecord> executors_;
};

}  // namespace berth::simulation
