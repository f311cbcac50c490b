// Gauges of queued and running jobs.

#include <algorithm>
#include <limits>

#include "server/metrics/snapshot.h"

namespace berth::server {
namespace {

// Values that each stand for some number of jobs.
class Spread {
 public:
  void add(double value, std::uint64_t jobs) { add(value, value, value, value, jobs); }
  void add(double least, double median, double most, double mean, std::uint64_t jobs) {
    least_ = std::min(least_, least);
    most_ = std::max(most_, most);
    sum_ += mean * static_cast<double>(jobs);
    jobs_ += jobs;
    medians_[median] += jobs;
  }

  void report_range(const std::string& name, std::string_view help, const MetricLabels& labels,
                    Samples& samples) const {
    samples.gauge(name + "_min", help, labels, least_);
    samples.gauge(name + "_max", help, labels, most_);
    samples.gauge(name + "_median", help, labels, median());
  }

  void report_as_amount(const std::string& name, std::string_view help, const MetricLabels& labels,
                        Samples& samples) const {
    report_range(name, help, labels, samples);
    samples.gauge(name, help, labels, sum_);
    samples.gauge(name + "_count", help, labels, static_cast<double>(jobs_));
  }

  // Buckets would take a walk over every job, so the histogram has only its count and sum.
  void report_as_time(const std::string& name, std::string_view help, const MetricLabels& labels,
                      Samples& samples) const {
    report_range(name, help, labels, samples);
    samples.histogram(name, help, labels, {.sample_count = jobs_, .sample_sum = sum_});
  }

 private:
  [[nodiscard]] double median() const {
    std::uint64_t passed = 0;
    for (const auto& [value, jobs] : medians_) {
      passed += jobs;
      if (2 * passed >= jobs_) return value;
    }
    return 0;
  }

  double least_ = std::numeric_limits<double>::infinity();
  double most_ = 0;
  double sum_ = 0;
  std::uint64_t jobs_ = 0;
  std::map<double, std::uint64_t> medians_;
};

double seconds_before(const Snapshot& snapshot, Time time) {
  return std::chrono::duration<double>(std::max(snapshot.taken_at - time, Duration(0))).count();
}

MetricLabels queue_in_pool(std::string_view queue, std::string_view pool) {
  return {{"queueName", std::string(queue)},
          {"queue", std::string(queue)},
          {"pool", std::string(pool)}};
}

const std::string& primary_pool(const QueuedGroup& group, std::span<const std::string> order) {
  const auto preferred = std::ranges::find_first_of(order, group.pools);
  return preferred == order.end() ? group.pools.front() : *preferred;
}

std::string pod_phase(RunState state) {
  if (state == RunState::leased) return "Leased";
  return state == RunState::pending ? "Pending" : "Running";
}

// The runs of one queue and class in one pool of one cluster.
struct RunGroup {
  ResourceTotals allocated;
  std::map<std::string, double> used;
  std::map<RunState, double> by_state;
};

}  // namespace

void report_queued_jobs(const Snapshot& snapshot, std::span<const std::string> primary_pool_order,
                        Samples& samples) {
  struct Waiting {
    Spread seconds;
    std::map<std::string, Spread> by_resource;
  };
  std::map<MetricLabels, Waiting> waiting;
  for (const QueuedGroup& group : snapshot.queued) {
    if (group.is_guaranteed) {
      samples.gauge("berth_queue_guaranteed_jobs_waiting",
                    "Queued jobs of which a guarantee has room for any one.",
                    {{"queue", group.queue}}, static_cast<double>(group.jobs));
    }
    for (const std::string& pool : group.pools) {
      const bool primary = pool == primary_pool(group, primary_pool_order);
      Waiting& entry =
          waiting[queue_in_pool(group.queue, pool) +
                  MetricLabels{{"priorityClass", group.key->priority_class},
                               {"accounting_role", primary ? "primary" : "secondary"}}];
      entry.seconds.add(
          seconds_before(snapshot, group.newest), seconds_before(snapshot, group.median),
          seconds_before(snapshot, group.oldest), seconds_before(snapshot, group.mean), group.jobs);
      for (const auto& [resource, amount] : group.key->request) {
        entry.by_resource[resource].add(to_whole_units(resource, amount), group.jobs);
      }
    }
  }
  for (const auto& [labels, entry] : waiting) {
    entry.seconds.report_as_time("armada_job_queued_seconds",
                                 "Time since queued jobs were submitted.", labels, samples);
    for (const auto& [resource, amounts] : entry.by_resource) {
      amounts.report_as_amount(
          "armada_queue_resource_queued", "What queued jobs request, in every pool that they fit.",
          labels + MetricLabels{{"priceBand", "None"}, {"resourceType", resource}}, samples);
    }
  }
}

void report_runs(const Snapshot& snapshot, const RunUse& use, Samples& samples) {
  using Key = std::array<std::string_view, 5>;
  std::map<Key, RunGroup> groups;
  std::map<std::array<std::string_view, 3>, Spread> run_times;
  for (const auto& [run, job_set, physical_pool] : snapshot.runs) {
    const Placement& placement = *run.placement;
    run_times[{job_set->queue, placement.pool, run.key->priority_class}].add(
        seconds_before(snapshot, run.leased_at), 1);
    RunGroup& group = groups[{job_set->queue, placement.pool, run.key->priority_class,
                              placement.address.executor, physical_pool}];
    add_to(group.allocated, run.key->request);
    ++group.by_state[run.state];
    if (const auto used = use.find(run.id); used != use.end()) {
      for (const auto& [resource, amount] : used->second) group.used[resource] += amount;
    }
  }

  for (const auto& [key, seconds] : run_times) {
    const auto& [queue, pool, priority_class] = key;
    seconds.report_as_time(
        "armada_job_run_time_seconds", "Time since live runs were leased.",
        queue_in_pool(queue, pool) + MetricLabels{{"priorityClass", std::string(priority_class)}},
        samples);
  }
  for (const auto& [key, group] : groups) {
    const auto& [queue, pool, priority_class, cluster, physical_pool] = key;
    const MetricLabels where =
        queue_in_pool(queue, pool) +
        MetricLabels{{"cluster", std::string(cluster)}, {"reservation", "none"}};
    const auto of = [&where, on = std::string(physical_pool)](const std::string& resource) {
      return where + MetricLabels{{"physical_pool", on}, {"resourceType", resource}};
    };
    for (const auto& [state, runs] : group.by_state) {
      samples.gauge("armada_queue_leased_pod_count", "Live runs by phase.",
                    where + MetricLabels{{"phase", pod_phase(state)}}, runs);
    }
    for (const auto& [resource, amount] : group.used) {
      samples.gauge("armada_queue_resource_used", "What live runs last reported using.",
                    of(resource), amount);
    }
    for (const auto& [resource, amount] : group.allocated) {
      samples.gauge("armada_queue_resource_allocated", "What live runs request.",
                    of(resource) + MetricLabels{{"priorityClass", std::string(priority_class)},
                                                {"priceBand", "None"}},
                    to_whole_units(resource, amount));
    }
  }
}

}  // namespace berth::server
