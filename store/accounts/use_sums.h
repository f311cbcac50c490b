#pragma once

#include <functional>
#include <map>
#include <string>

#include "store/postgres/sql.h"

// What runs have held, as the tables hourly_use and daily_use have it.

namespace berth::store {

constexpr Duration one_hour = std::chrono::hours(1);
constexpr Duration one_day = std::chrono::days(1);

struct UseKey {
  Time start;
  std::string queue;
  std::string owner;
  std::string pool;
  std::string labels;
  std::string resource;

  auto operator<=>(const UseKey&) const = default;
};

struct UseSum {
  Time first_at = Time::max();
  Time last_at;
  double amount_seconds = 0;
  double idle_seconds = 0;
  double first_runs = 0;
  double carried_runs = 0;

  void add(const UseSum& other, double times = 1);
};

using UseSums = std::map<UseKey, UseSum>;

// Which part of some runs to measure, and how finely.
struct Measurement {
  // An hour or a day.
  Duration step = one_hour;
  Time from;
  // A run that has not ended lasts until then.
  Time until = Time::max();
  bool has_labels = true;
};

// `runs` is a query for rows of `runs` that have started, with its parameters in `statement`.
[[nodiscard]] Result<UseSums> measure_runs(Connection& connection, Statement statement,
                                           const std::string& runs, const Measurement& how);
// Within a transaction, and last in it, since it restricts the planner. Requires an `until`.
[[nodiscard]] Result<UseSums> measure_running_runs(Connection& connection, const Measurement& how);
// The query for the runs in those rows of unsummed_runs that meet the condition.
[[nodiscard]] std::string select_unsummed_runs(const std::string& condition);

// The rows of one of the two tables that meet a condition, added up by time and by the texts.
struct SumQuery {
  std::string_view table;
  std::string condition;
  // Expressions. Only rows at the very `start` give their carried runs.
  std::string start = "start";
  std::string labels = "''::text";
  // More give RESOURCE_EXHAUSTED.
  std::optional<std::size_t> most_sums;
};

[[nodiscard]] Status read_sums(Connection& connection, const Statement& statement,
                               const SumQuery& query,
                               const std::function<void(const UseKey&, const UseSum&)>& take);

// Within a transaction. The planner's guesses for these queries make compiling them look worth it.
[[nodiscard]] Status plan_for_lookups(Connection& connection);

}  // namespace berth::store
