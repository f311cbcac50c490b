#include "store/accounts/bookkeeping.h"

#include "os/clock.h"
#include "store/schema/codec.h"

namespace berth::store {
namespace {

// As the column `weight` counts. Summing that much takes about as long as a full batch does.
constexpr std::int64_t weight_per_step = 1000;
// For fewer, two more statements in each commit would cost more than they save.
constexpr std::size_t fewest_runs_to_sum_at_once = 100;

// The first rows of unsummed_runs that meet a condition, up to a step's weight.
struct Step {
  std::vector<std::int64_t> ids;
  bool has_more = false;
};

Result<Step> next_step(Connection& connection, const std::string& condition) {
  constexpr std::size_t most_rows = 500;
  Step step;
  std::int64_t weight = 0;
  const std::string sql =
      fmt::format("SELECT id, weight FROM unsummed_runs WHERE {} ORDER BY id LIMIT {}", condition,
                  most_rows + 1);
  BERTH_TRY(Statement().run(connection, sql, [&](Row& row) {
    step.has_more = weight >= weight_per_step || step.ids.size() == most_rows;
    if (step.has_more) return;
    step.ids.push_back(row.integer());
    weight += row.integer();
  }));
  return step;
}

Result<UseSums> measure_step(Connection& connection, const Step& step, const Measurement& how) {
  BERTH_TRY(plan_for_lookups(connection));
  Statement statement;
  const std::string runs = select_unsummed_runs("id = ANY (" + statement.bind_all(step.ids) + ")");
  return measure_runs(connection, std::move(statement), runs, how);
}

UseSums by_day(const UseSums& by_hour) {
  UseSums days;
  for (const auto& [hour, of_hour] : by_hour) {
    UseKey day = hour;
    day.start = std::chrono::floor<std::chrono::days>(hour.start);
    day.labels.clear();
    UseSum sum = of_hour;
    if (day.start != hour.start) sum.carried_runs = 0;
    days[day].add(sum);
  }
  return days;
}

Status add_sums(Connection& connection, std::string_view table, const UseSums& sums) {
  using std::int64_t;
  using std::string;
  Rows<Time, Digest, Time, Time, double, double, int64_t, int64_t, string, string, string, string,
       string>
      rows;
  for (const auto& [key, sum] : sums) {
    const auto& [start, queue, owner, pool, labels, resource] = key;
    const std::string names = queue + '\0' + owner + '\0' + pool + '\0' + labels + '\0' + resource;
    rows.add(start, digest_of(names), sum.first_at, sum.last_at, sum.amount_seconds,
             sum.idle_seconds, static_cast<int64_t>(sum.first_runs),
             static_cast<int64_t>(sum.carried_runs), queue, owner, pool, labels, resource);
  }
  return rows.run(connection, fmt::format(R"(
    INSERT INTO {} AS u {{rows}} ON CONFLICT (start, id) DO UPDATE
    SET first_at = least(u.first_at, excluded.first_at), last_at = greatest(u.last_at, excluded.last_at),
        amount_seconds = u.amount_seconds + excluded.amount_seconds,
        idle_seconds = u.idle_seconds + excluded.idle_seconds,
        first_runs = u.first_runs + excluded.first_runs,
        carried_runs = u.carried_runs + excluded.carried_runs)",
                                          table));
}

Status add_sums(Connection& connection, const UseSums& by_hour) {
  BERTH_TRY(add_sums(connection, "hourly_use", by_hour));
  return add_sums(connection, "daily_use", by_day(by_hour));
}

// The use of GPUs may be reported after a run's end.
bool needs_no_lookup(const RunUpdate* update) {
  const Run& run = update->run;
  return update->is_first_and_unlabelled && run.key->request.get(resource::gpu) == 0 &&
         std::chrono::floor<std::chrono::hours>(run.started_at) + one_hour > run.ended_at;
}

// As `measure_runs` does, for runs that need no lookup.
UseSums measure_at_once(std::span<const RunUpdate* const> updates) {
  using Kind =
      std::tuple<Time, std::string_view, std::string_view, std::string_view, const SchedulingKey*>;
  std::map<Kind, UseSum> times_by_kind;
  for (const RunUpdate* update : updates) {
    const Run& run = update->run;
    const Time hour = std::chrono::floor<std::chrono::hours>(run.started_at);
    times_by_kind[{hour, update->job_set->queue, *update->owner, run.placement->pool,
                   run.key.get()}]
        .add(
            {.first_at = run.started_at,
             .last_at = run.ended_at,
             .amount_seconds = std::chrono::duration<double>(run.ended_at - run.started_at).count(),
             .first_runs = 1});
  }
  UseSums sums;
  for (const auto& [kind, times] : times_by_kind) {
    const auto& [hour, queue, owner, pool, key] = kind;
    ResourceList request = key->request;
    request.set(resource::pods, units_per_whole(resource::pods));
    for (const auto& [name, amount] : request) {
      UseSum sum = times;
      sum.amount_seconds *= static_cast<double>(amount);
      if (name != resource::pods) sum.first_runs = 0;
      sums[{hour, std::string(queue), std::string(owner), std::string(pool), "", name}].add(sum);
    }
  }
  return sums;
}

}  // namespace

Status account_for_ended_runs(Connection& connection, std::span<const RunUpdate> updates) {
  std::vector<const RunUpdate*> ended;
  for (const RunUpdate& update : updates) {
    if (is_final(update.run.state) && update.run.started_at != Time{}) ended.push_back(&update);
  }
  const auto known = std::ranges::stable_partition(ended, std::not_fn(needs_no_lookup));
  if (known.size() >= fewest_runs_to_sum_at_once) {
    BERTH_TRY(add_sums(connection, measure_at_once(known)));
    ended.erase(known.begin(), known.end());
  }

  Rows<std::int64_t, RunId, std::int64_t> rows;
  std::int64_t weight_before = 0;
  for (const RunUpdate* update : ended) {
    const Run& run = update->run;
    const std::int64_t weight = 1 + (run.ended_at - run.started_at) / one_hour;
    rows.add(weight_before / weight_per_step, run.id, weight);
    weight_before += weight;
  }
  return rows.run(connection, R"(
    INSERT INTO unsummed_runs (weight, runs)
    SELECT sum(weight), array_agg(run) FROM ({rows}) u (part, run, weight) GROUP BY part)");
}

Result<bool> sum_ended_runs(Connection& connection, Duration age) {
  BERTH_ASSIGN(
      const Step step,
      next_step(connection, fmt::format("stored_at <= now() - {} * interval '1 ms'", age.count())));
  if (step.ids.empty()) return false;
  BERTH_ASSIGN(const UseSums by_hour, measure_step(connection, step, {}));
  BERTH_TRY(add_sums(connection, by_hour));
  Statement statement;
  const std::string sql =
      "DELETE FROM unsummed_runs WHERE id = ANY (" + statement.bind_all(step.ids) + ")";
  BERTH_TRY(statement.run(connection, sql));
  return step.has_more;
}

Status read_past_use(Connection& connection, Duration span,
                     const std::function<void(const PastUse&)>& take,
                     const std::function<Status()>& between_pages) {
  const auto pass_on = [&](const UseKey& key, const UseSum& sum) {
    if (key.resource == resource::pods) return;
    take({key.queue, key.owner, key.pool, key.resource, sum.first_at, sum.last_at,
          sum.amount_seconds});
  };
  const Time now = os::now();
  const Time first_day = std::chrono::floor<std::chrono::days>(now - span);
  const Time yesterday = std::chrono::floor<std::chrono::days>(now) - one_day;
  // The latest use counts most, so it is read by the hour.
  for (Time start = first_day; start <= now;) {
    const bool is_recent = start >= yesterday;
    const Time end = is_recent ? start + 4 * one_hour : std::min(start + 4 * one_day, yesterday);
    Statement statement;
    const std::string from = statement.bind(start);
    const std::string condition =
        fmt::format("start >= {} AND start < {}", from, statement.bind(end));
    BERTH_TRY(read_sums(connection, statement, {is_recent ? "hourly_use" : "daily_use", condition},
                        pass_on));
    BERTH_TRY(between_pages());
    start = end;
  }
  for (std::int64_t after = 0;;) {
    BERTH_TRY(between_pages());
    BERTH_ASSIGN(const Step step, next_step(connection, fmt::format("id > {}", after)));
    if (step.ids.empty()) return {};
    after = step.ids.back();
    BERTH_TRY(connection.begin());
    BERTH_ASSIGN(
        const UseSums sums,
        measure_step(connection, step, {.step = one_day, .from = first_day, .has_labels = false}));
    BERTH_TRY(connection.commit());
    for (const auto& [key, sum] : sums) pass_on(key, sum);
  }
}

}  // namespace berth::store
