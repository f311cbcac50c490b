#include "store/accounts/report.h"

#include <algorithm>
#include <set>

namespace berth::store {
namespace {

using std::chrono::days;
using std::chrono::hours;

constexpr std::size_t most_report_sums = 500'000;

class ReportReader {
 public:
  ReportReader(Connection& connection, const ReportRange& range)
      : connection_(connection),
        range_(range),
        from_(range.starts.front()),
        // Nothing is stored of the future, so a range up to now may as well have the whole day.
        until_(range.until >= range.now ? std::chrono::floor<days>(range.now) + one_day
                                        : range.until) {}

  Result<UseSums> read() && {
    BERTH_TRY(connection_.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"));
    BERTH_TRY(plan_for_lookups(connection_));
    // The planner takes each run for a group of its own, and would sort them all.
    BERTH_TRY(connection_.run("SET LOCAL enable_sort = off"));
    BERTH_TRY(add_whole_sums());
    for (const Time hour :
         std::set<Time>{std::chrono::floor<hours>(from_), std::chrono::floor<hours>(until_)}) {
      BERTH_TRY(add_cut_sums(hour));
    }
    const Measurement how{one_day, from_, std::min(range_.until, range_.now + Duration(1)),
                          range_.has_labels()};
    BERTH_ASSIGN(const UseSums unsummed,
                 measure_runs(connection_, {}, select_unsummed_runs("true"), how));
    for (const auto& [key, sum] : unsummed) add(key, sum);
    BERTH_ASSIGN(const UseSums running, measure_running_runs(connection_, how));
    for (const auto& [key, sum] : running) add(key, sum);
    return std::move(report_);
  }

 private:
  // The sum's carried runs ran at its start, or at the range's if that is later.
  void add(UseKey key, UseSum sum) {
    const Time at = std::max(key.start, from_);
    key.start = *std::prev(std::ranges::upper_bound(range_.starts, at));
    if (key.start != at) sum.carried_runs = 0;
    if (!range_.has_labels()) key.labels.clear();
    report_[key].add(sum);
  }

  Status add_whole_sums() {
    const Time first_day = std::chrono::ceil<days>(from_);
    const Time after_days = range_.has_labels() ? first_day : std::chrono::floor<days>(until_);
    if (first_day >= after_days) return add_whole_sums("hourly_use", from_, until_);
    BERTH_TRY(add_whole_sums("hourly_use", from_, first_day));
    BERTH_TRY(add_whole_sums("daily_use", first_day, after_days));
    return add_whole_sums("hourly_use", after_days, until_);
  }

  Status add_whole_sums(std::string_view table, Time from, Time until) {
    if (from >= until) return {};
    Statement statement;
    const std::string first_hour = statement.bind<Time>(std::chrono::floor<hours>(from));
    const std::string first = statement.bind(from);
    std::string condition = fmt::format(
        "start >= {0} AND start < {2} AND first_at >= {1} AND first_at < {2} AND last_at <= {2}",
        first_hour, first, statement.bind(until));
    const std::string start = fmt::format("({0})[greatest(width_bucket(start, {0}), 1)]",
                                          statement.bind_all(range_.starts));
    if (!range_.user.empty()) condition += " AND owner = " + statement.bind(range_.user);
    const std::string labels = select_labels(statement);
    return read_sums(connection_, statement, {table, condition, start, labels, most_report_sums},
                     [&](const UseKey& key, const UseSum& sum) { add(key, sum); });
  }

  std::string select_labels(Statement& statement) const {
    if (range_.has_all_labels) return "labels";
    std::string entries = "''::text";
    for (const std::string& key : range_.label_keys) {
      entries += fmt::format(" || {0} || split_part(split_part(labels, {0}, 2), ',', 1)",
                             statement.bind("," + key + "="));
    }
    return entries;
  }

  Status add_cut_sums(Time hour) {
    Statement statement;
    const std::string start = statement.bind(hour);
    const std::string from = statement.bind(from_);
    const std::string condition = fmt::format(
        "start = {0} AND first_at < {2} AND last_at >= {1} AND (first_at < {1} OR last_at > {2})",
        start, from, statement.bind(until_));
    UseSums cut;
    BERTH_TRY(read_sums(connection_, statement, {"hourly_use", condition, "start", "labels"},
                        [&](const UseKey& key, const UseSum& sum) { cut[key] = sum; }));
    if (cut.empty()) return {};

    const Time end = hour + one_hour;
    BERTH_ASSIGN(UseSums stored, measure_summed_runs(hour, end));
    BERTH_ASSIGN(UseSums inside, measure_summed_runs(std::max(hour, from_), std::min(end, until_)));
    for (const auto& [key, sum] : cut) {
      UseSum deleted = sum;
      deleted.add(stored[key], -1);
      if (hour < from_) deleted.carried_runs = 0;
      const Duration overlap = std::min(sum.last_at, until_) - std::max(sum.first_at, from_);
      // What is left of a sum whose runs are all there is rounding.
      if (deleted.amount_seconds > 1e-9 * sum.amount_seconds) {
        inside[key].add(deleted,
                        std::chrono::duration<double>(overlap) / (sum.last_at - sum.first_at));
      }
      add(key, inside[key]);
    }
    return {};
  }

  Result<UseSums> measure_summed_runs(Time from, Time until) {
    Statement statement;
    // An id begins with the time at which it was made. The hours allow for executors' clocks.
    const std::string later_job = statement.bind(
        JobId{static_cast<std::uint64_t>((until + one_hour).time_since_epoch().count()) << 16U});
    const std::string runs = fmt::format(R"(
      SELECT r.* FROM job_packs p,
      LATERAL (SELECT * FROM runs WHERE job BETWEEN first_job AND last_job OFFSET 0) r
      WHERE first_job < {0} AND (p.ended_at IS NULL OR p.ended_at >= {1} - interval '1 hour')
      AND r.started_at IS NOT NULL AND r.ended_at >= {1}
      AND NOT EXISTS (SELECT FROM (SELECT unnest(runs) AS run FROM unsummed_runs) u WHERE u.run = r.id))",
                                         later_job, statement.bind(from));
    return measure_runs(connection_, std::move(statement), runs, {one_hour, from, until});
  }

  Connection& connection_;
  const ReportRange& range_;
  const Time from_;
  const Time until_;
  UseSums report_;
};

}  // namespace

Result<UseSums> read_report(Connection& connection, const ReportRange& range) {
  BERTH_TRY(connection.begin());
  Result<UseSums> report = ReportReader(connection, range).read();
  connection.roll_back();
  return report;
}

}  // namespace berth::store
