// Hours by user, queue, parent, pool, label and time.

#include <cmath>
#include <set>

#include "berth/v1/reports.pb.h"
#include "os/clock.h"
#include "server/api/services.h"
#include "server/messages/conversions.h"

#include "spec/documents/name_checks.h"
#include "spec/wire/report_columns.h"
#include "store/accounts/report.h"

namespace berth::server {
namespace {

constexpr std::size_t most_report_rows = 100'000;
constexpr int most_report_keys = 16;
constexpr std::string_view label_prefix = "label:";
// No run is older, and a range by day must not be endless.
constexpr Time earliest_use = std::chrono::sys_days(std::chrono::year(2020) / 1 / 1);

struct Hours {
  double jobs = 0;
  double cpu = 0;
  double memory = 0;
  double gpu = 0;
  double idle_gpu = 0;

  void add(const std::string& resource, const store::UseSum& sum) {
    const double per_hour = units_per_counted(resource) * 3600;
    jobs += sum.first_runs + sum.carried_runs;
    if (resource == resource::cpu) cpu += sum.amount_seconds / per_hour;
    if (resource == resource::memory) memory += sum.amount_seconds / per_hour;
    if (!is_gpu(resource)) return;
    gpu += sum.amount_seconds / per_hour;
    idle_gpu += sum.idle_seconds / per_hour;
  }
};

Status check_report_keys(const Strings& keys) {
  static const std::vector<std::string> plain{"user", "queue", "parent", "pool",
                                              "day",  "month", "label"};
  if (keys.size() > most_report_keys)
    return invalid("by: has over {} keys; give fewer", most_report_keys);
  std::set<std::string> seen;
  for (const std::string& key : keys) {
    if (key.starts_with(label_prefix)) {
      BERTH_TRY(spec::check_label_key("by", key.substr(label_prefix.size())));
    } else if (std::ranges::count(plain, key) == 0) {
      return invalid(
          "by: \"{}\" is no key; give user, queue, parent, pool, day, month, label or label:KEY",
          printable(clean_text(key, 100)));
    }
    if (!seen.insert(key).second) return invalid("by: has {} twice; keep one", key);
  }
  return {};
}

Result<store::ReportRange> to_range(const v1::ReportRequest& request) {
  const Time now = os::now();
  const Time from =
      request.has_from() ? spec::to_time(request.from()) : start_of(Period::month, now);
  const Time until = request.has_until() ? spec::to_time(request.until()) : Time::max();
  if (until <= from) {
    return invalid("until: {} is not after the start, {}; give an earlier start",
                   format_time(until), format_time(from));
  }
  const Strings& keys = request.by();
  const auto has = [&](std::string_view start) {
    return std::any_of(keys.begin(), keys.end(),
                       [&](const auto& key) { return key.starts_with(start); });
  };
  store::ReportRange range{{std::max(from, earliest_use)}, until, now};
  range.user = clean_text(request.user());
  for (const std::string& key : keys) {
    range.has_all_labels |= key == "label";
    if (key.starts_with(label_prefix)) range.label_keys.push_back(key.substr(label_prefix.size()));
  }
  while (has("day") || has("month")) {
    const Time next = end_of(has("day") ? Period::day : Period::month, range.starts.back());
    if (next >= until || next > now) break;
    range.starts.push_back(next);
  }
  return range;
}

// Stored labels are ",KEY=VALUE,KEY=VALUE,".
std::string label_cell(std::string_view key, const std::string& labels) {
  if (labels.empty()) return "";
  if (!key.starts_with(label_prefix)) return labels.substr(1, labels.size() - 2);
  const std::string entry = fmt::format(",{}=", key.substr(label_prefix.size()));
  const std::size_t found = labels.find(entry);
  if (found == std::string::npos) return "";
  const std::size_t value = found + entry.size();
  return labels.substr(value, labels.find(',', value) - value);
}

// A queue, and then those above it.
using QueuePath = std::vector<std::string_view>;

QueuePath path_of(const store::QueueParents& parents, std::string_view queue) {
  QueuePath path{queue};
  for (auto level = parents.find(queue); level != parents.end() && path.size() <= parents.size();
       level = parents.find(level->second)) {
    path.emplace_back(level->second);
  }
  return path;
}

std::string report_cell(const std::string& key, const store::UseKey& use, const QueuePath& path) {
  if (key == "user") return use.owner;
  if (key == "queue") return use.queue;
  if (key == "parent") return std::string(path.size() > 1 ? path[1] : "");
  if (key == "pool") return use.pool;
  if (key == "day") return format_time(use.start).substr(0, std::size("2000-01-01") - 1);
  if (key == "month") return format_time(use.start).substr(0, std::size("2000-01") - 1);
  return label_cell(key, use.labels);
}

bool is_shown(const v1::ReportRequest& request, const Caller& caller, const store::UseKey& use,
              const QueuePath& path) {
  const auto is_watchable = [&](std::string_view queue) {
    return !caller.watchable_queues ||
           std::ranges::binary_search(*caller.watchable_queues, queue, std::less<>());
  };
  return (request.user().empty() || request.user() == use.owner) &&
         (request.queue().empty() || std::ranges::count(path, request.queue()) > 0) &&
         std::ranges::any_of(path, is_watchable);
}

Result<v1::Report> add_up_report(Services& services, const Caller& caller,
                                 const v1::ReportRequest& request) {
  BERTH_TRY(check_report_keys(request.by()));
  BERTH_ASSIGN(const store::ReportRange range, to_range(request));
  if (range.starts.front() >= std::min(range.until, range.now)) return v1::Report();
  BERTH_ASSIGN(const store::QueueParents parents,
               services.database.read(&store::read_queue_parents));
  BERTH_ASSIGN(const store::UseSums sums, services.history.read([&](store::Connection& database) {
    return store::read_report(database, range);
  }));

  std::map<std::vector<std::string>, Hours> rows;
  for (const auto& [use, sum] : sums) {
    const QueuePath path = path_of(parents, use.queue);
    if (!is_shown(request, caller, use, path)) continue;
    std::vector<std::string> cells;
    for (const std::string& key : request.by()) cells.push_back(report_cell(key, use, path));
    rows[std::move(cells)].add(use.resource, sum);
    if (rows.size() > most_report_rows) {
      return fail(ErrorCode::resource_exhausted,
                  "the report has over {} rows; give fewer keys, or a shorter time",
                  most_report_rows);
    }
  }
  v1::Report report;
  for (const auto& [cells, hours] : rows) {
    if (hours.jobs + hours.cpu + hours.memory + hours.gpu == 0) continue;
    v1::Report::Row& row = *report.add_rows();
    row.mutable_keys()->Add(cells.begin(), cells.end());
    // Hours without a first start are those of a later attempt, or of a job counted in proportion.
    row.set_jobs(std::max(std::llround(hours.jobs), 1LL));
    row.set_cpu_hours(hours.cpu);
    row.set_memory_gib_hours(hours.memory);
    row.set_gpu_hours(hours.gpu);
    row.set_idle_gpu_hours(hours.idle_gpu);
  }
  return report;
}

Result<v1::Report> get_report(Services& services, const Caller& caller,
                              const v1::ReportRequest& request) {
  BERTH_ASSIGN(v1::Report report, add_up_report(services, caller, request));
  if (request.as_csv()) {
    report.set_csv(spec::report_csv(request, report));
    report.clear_rows();
  }
  return report;
}

}  // namespace

void add_report_methods(Router& router) { router.add("berth.v1.Reports.GetReport", get_report); }

}  // namespace berth::server
