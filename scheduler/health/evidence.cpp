#include "scheduler/health/evidence.h"

#include <algorithm>
#include <cmath>

namespace berth::scheduler {
namespace {

constexpr std::size_t most_cohorts_per_node = 8;
// A failure counts in full if its fellows fail no more often than this.
constexpr double rare_failure_rate = 0.05;

// A streak must be as unlikely by chance whatever the rate: where half of the jobs fail anywhere,
// it takes 22 failures to count for 5.
double weight_of_failure(double failures, double successes) {
  const double rate = failures / std::max(failures + successes, 1.0);
  return rate <= rare_failure_rate ? 1 : std::log(rate) / std::log(rare_failure_rate);
}

// Once a second node fails them too, the jobs or something that they share may have gone bad.
// It then takes a majority of nodes that do well with jobs of the same time.
bool speaks_against_node(const Testimony& testimony, int awaited_that_do_well) {
  const int well = testimony.well + awaited_that_do_well;
  return testimony.failing == 0 ? well + testimony.well_earlier > 0 : well > testimony.failing + 1;
}

bool speaks_for_node(const Testimony& testimony) {
  const int failing = testimony.failing - testimony.failed_once;
  return (failing > 0 && testimony.well + testimony.awaited <= failing + 1) ||
         testimony.failures > testimony.successes + testimony.awaited;
}

}  // namespace

bool may_blame_node(const RunReport& report) {
  const bool is_failure = report.kind == ReportKind::failed ||
                          (report.kind == ReportKind::returned && report.attempted);
  if (!is_failure || report.concerns_cluster) return false;
  return report.failure == nullptr ||
         (report.failure->cause == Cause::error &&
          std::ranges::count(report.failure->containers, Cause::out_of_memory,
                             &ContainerFailure::cause) == 0);
}

void Evidence::add(const CohortPtr& cohort, const Allocation& run, Time ended) {
  const auto known = std::ranges::find(entries_, cohort, &Entry::cohort);
  if (known != entries_.end()) {
    std::rotate(known, known + 1, entries_.end());
  } else {
    if (entries_.size() == most_cohorts_per_node) {
      entries_.front().cohort->accused.erase(run.node->id);
      entries_.erase(entries_.begin());
    }
    entries_.push_back({cohort});
  }
  entries_.back().streak.add(run.run, ended);
}

std::uint64_t Evidence::failures() const {
  std::uint64_t sum = 0;
  for (const Entry& entry : entries_) sum += entry.streak.failures;
  return sum;
}

void Evidence::set_accused(const Node& node, bool is_accused) {
  for (const Entry& entry : entries_) {
    if (is_accused) {
      entry.cohort->accused.insert(node.id);
    } else {
      entry.cohort->accused.erase(node.id);
    }
  }
}

void Evidence::clear(const Node& node) {
  set_accused(node, false);
  entries_.clear();
}

void Evidence::replace_cohorts(CohortCopies& copies) {
  for (Entry& entry : entries_) entry.cohort = copies.of(entry.cohort);
}

Diagnosis Evidence::diagnose(const Node& node, Runs& runs, const Capacity& capacity,
                             WorkMeter& work) const {
  Diagnosis diagnosis;
  for (const auto& [cohort, streak] : entries_) {
    work.add(Cohort::most_sightings);
    const Testimony heard = cohort->testify(node, streak, runs, capacity);
    diagnosis.is_refuted = diagnosis.is_refuted && speaks_for_node(heard);
    if (speaks_against_node(heard, 0)) {
      diagnosis.proven += streak.failures * weight_of_failure(heard.failures, heard.successes);
      diagnosis.failures += streak.failures;
    } else if (heard.failures == 0) {
      diagnosis.untested += streak.failures;
    }
    if (speaks_against_node(heard, heard.awaited)) {
      diagnosis.feared +=
          streak.failures * weight_of_failure(heard.failures, heard.successes + heard.awaited);
      diagnosis.review_at = std::min(diagnosis.review_at, heard.review_at);
    }
  }
  return diagnosis;
}

}  // namespace berth::scheduler
