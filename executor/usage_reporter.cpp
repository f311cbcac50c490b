#include "executor/usage_reporter.h"

#include <algorithm>
#include <cmath>

namespace berth::executor {
namespace {

bool is_credible(double figure) { return figure >= 0 && figure < 1e15; }

std::string usage_quantity(std::string_view resource, double figure) {
  const auto units = static_cast<double>(units_per_whole(resource));
  return format_amount(resource, std::llround(figure * units));
}

}  // namespace

void UsageReporter::add(const std::string& run_id, const UsageSample& sample, Time now) {
  Account& account = accounts_[run_id];
  if (sample.cpu_seconds && is_credible(*sample.cpu_seconds)) {
    account.cpu_seconds = sample.cpu_seconds;
  }
  for (const auto& [resource, figure] : sample.use) {
    if (!is_credible(figure)) continue;
    if (account.tallies.empty()) {
      account.due = now + interval_;
      schedule_.emplace(account.due, run_id);
    }
    Tally& tally = account.tallies[resource];
    tally.peak = std::max(tally.peak, figure);
    tally.sum += figure;
    ++tally.samples;
  }
}

std::vector<v1::UsageReport> UsageReporter::take_due(Time now) {
  std::vector<v1::UsageReport> reports;
  while (!schedule_.empty() && schedule_.begin()->first <= now) {
    const std::string run_id = schedule_.begin()->second;
    reports.push_back(close_interval(run_id, accounts_.at(run_id), now));
  }
  return reports;
}

std::optional<v1::UsageReport> UsageReporter::finish(const std::string& run_id, Time now) {
  auto entry = accounts_.extract(run_id);
  if (!entry || entry.mapped().tallies.empty()) return std::nullopt;
  return close_interval(run_id, entry.mapped(), now);
}

std::optional<Time> UsageReporter::next_due() const {
  if (schedule_.empty()) return std::nullopt;
  return schedule_.begin()->first;
}

v1::UsageReport UsageReporter::close_interval(const std::string& run_id, Account& account,
                                              Time now) {
  schedule_.erase({account.due, run_id});
  // The server takes a second report with the same end for a repeat.
  account.last_end = std::max(now, account.last_end + Duration(1));

  v1::UsageReport report;
  report.set_run_id(run_id);
  report.set_unix_millis(account.last_end.time_since_epoch().count());
  for (const auto& [resource, tally] : std::exchange(account.tallies, {})) {
    report.set_samples(std::max(report.samples(), tally.samples));
    (*report.mutable_peak())[resource].set_string(usage_quantity(resource, tally.peak));
    (*report.mutable_mean())[resource].set_string(
        usage_quantity(resource, tally.sum / tally.samples));
  }
  if (account.cpu_seconds) {
    (*report.mutable_cumulative())[std::string(resource::cpu)].set_string(
        usage_quantity(resource::cpu, *account.cpu_seconds));
  }
  return report;
}

}  // namespace berth::executor
