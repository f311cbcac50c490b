#include "simulator/results/figures.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace berth::simulator {
namespace {

// Keeps very short jobs from swamping the mean. It is the usual bound in the literature.
constexpr double slowdown_bound_seconds = 10;

double in_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

void count_finished(const SimulatedJob& job, const JobHistory& history, Figures& figures) {
  const double wait = in_seconds(history.started - job.arrival);
  const double run = in_seconds(history.ended - history.started);
  const double slowdown = std::max(1.0, (wait + run) / std::max(slowdown_bound_seconds, run));
  const auto count = static_cast<double>(++figures.finished);
  figures.mean_wait_seconds += (wait - figures.mean_wait_seconds) / count;
  figures.mean_bounded_slowdown += (slowdown - figures.mean_bounded_slowdown) / count;
  figures.max_wait_seconds = std::max(figures.max_wait_seconds, wait);
}

void count_job(const SimulatedJob& job, const JobHistory& history, Figures& figures) {
  ++figures.jobs;
  figures.preemptions += history.preemptions;
  switch (history.fate) {
    case Fate::failed:
      ++figures.failed;
      [[fallthrough]];
    case Fate::succeeded:
      count_finished(job, history, figures);
      break;
    case Fate::preempted:
      ++figures.preempted;
      break;
    case Fate::rejected:
      ++figures.rejected;
      break;
    case Fate::stuck:
      ++figures.stuck;
      break;
    case Fate::unfinished:
      ++figures.unfinished;
      break;
  }
}

std::uint64_t size_class(const SimulatedJob& job, std::string_view name) {
  if (name == resource::gpu && job.traits.key->gpu_memory > 0) return 1;
  const Wide amount = Wide{job.traits.key->request.get(name)} * job.members;
  const double size = std::min(std::ceil(to_whole_units(name, amount)), 0x1p62);
  return size == 0 ? 0 : std::bit_ceil(static_cast<std::uint64_t>(size));
}

// Adds `share` to the slices between `from` and `to`, which count in slices.
void spread_share(double share, double from, double to, std::vector<double>& slices) {
  for (auto i = static_cast<std::size_t>(from); i < slices.size(); ++i) {
    const auto start = static_cast<double>(i);
    if (start >= to) break;
    slices[i] += share * (std::min(to, start + 1) - std::max(from, start));
  }
}

// Shares are parts of the cluster at its largest, but a node that is not there is not idle.
double largest_to_mean_capacity(const History& history) {
  if (!history.growth) return 1;
  const double mean = static_cast<double>(history.capacity - history.growth->most_capacity) +
                      history.growth->mean_capacity;
  return mean > 0 ? static_cast<double>(history.capacity) / mean : 1;
}

}  // namespace

std::vector<std::vector<double>> shares_over_time(const History& history, std::size_t queues,
                                                  std::size_t slices) {
  std::vector<std::vector<double>> shares(queues, std::vector<double>(slices));
  if (history.capacity == 0 || history.length == Duration(0)) return shares;
  struct Holding {
    Wide amount = 0;
    double since = 0;
  };
  std::vector<Holding> holdings(queues);
  for (const UsageStep& step : history.usage) {
    Holding& held = holdings[step.queue];
    const double at =
        in_seconds(step.at) / in_seconds(history.length) * static_cast<double>(slices);
    const double share = static_cast<double>(held.amount) / static_cast<double>(history.capacity);
    spread_share(share, held.since, at, shares[step.queue]);
    held = {held.amount + step.change, at};
  }
  return shares;
}

std::vector<double> sorted_waits(const Scenario& scenario, const History& history) {
  std::vector<double> waits;
  for (std::size_t i = 0; i < scenario.jobs.size(); ++i) {
    const JobHistory& job = history.jobs[i];
    if (job.fate != Fate::succeeded && job.fate != Fate::failed) continue;
    waits.push_back(in_seconds(job.started - scenario.jobs[i].arrival));
  }
  std::ranges::sort(waits);
  return waits;
}

std::vector<double> waiting_over_time(const Scenario& scenario, const History& history,
                                      Duration length, std::size_t slices) {
  const auto in_slices = [&](Duration time) {
    return in_seconds(time) / in_seconds(length) * static_cast<double>(slices);
  };
  std::vector<double> waiting(slices);
  for (std::size_t i = 0; i < scenario.jobs.size(); ++i) {
    const JobHistory& job = history.jobs[i];
    const Duration never = job.fate == Fate::rejected ? job.ended : length;
    const Duration arrival = scenario.jobs[i].arrival;
    const Duration until = job.has_started ? job.started : never;
    if (until > arrival) spread_share(1, in_slices(arrival), in_slices(until), waiting);
  }
  return waiting;
}

Summary summarize(const Scenario& scenario, const History& history) {
  Summary summary;
  for (std::size_t i = 0; i < scenario.jobs.size(); ++i) {
    const SimulatedJob& job = scenario.jobs[i];
    count_job(job, history.jobs[i], summary.total);
    if (job.traits.gang || job.members_per_pod > 1) count_job(job, history.jobs[i], summary.gangs);
    count_job(job, history.jobs[i], summary.by_queue[scenario.queues[job.queue].name]);
    count_job(job, history.jobs[i], summary.by_size[size_class(job, history.resource)]);
  }
  const auto shares = shares_over_time(history, scenario.queues.size(), 1);
  const double scale = largest_to_mean_capacity(history);
  for (std::size_t queue = 0; queue < shares.size(); ++queue) {
    summary.by_queue[scenario.queues[queue].name].utilisation = scale * shares[queue][0];
    summary.total.utilisation += scale * shares[queue][0];
  }
  return summary;
}

}  // namespace berth::simulator
