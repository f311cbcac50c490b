// Why a job waits, and Armada's three scheduling reports, which give the same facts as text.

#include <deque>

#include <fmt/ranges.h>

#include "armada/scheduler_reporting.pb.h"
#include "model/text.h"
#include "server/api/questions.h"
#include "server/messages/conversions.h"

namespace berth::server {
namespace {

Explanation explain_finished(const store::JobRecord& job) {
  const bool by_others = job.state != JobState::succeeded && job.state != JobState::failed;
  std::string summary = fmt::format("The job {}{}", by_others ? "was " : "", to_text(job.state));
  if (!job.cancelled_by.empty()) summary += " by " + job.cancelled_by;
  summary += job.reason.empty() ? "." : ": " + job.reason;
  return {.state = job.state, .summary = summary};
}

Result<Explanation> explain_from_history(store::Connection& database, const std::string& id) {
  BERTH_ASSIGN(const store::JobRecord job, find_job_or_task(database, id));
  if (job.id == parse_job_id(id)) {
    // The commit that stored it has only just ended.
    if (!is_final(job.state))
      return Explanation{.summary = "Waiting: it is about to join the line."};
    return explain_finished(job);
  }
  BERTH_ASSIGN(const auto counts, store::count_jobs(database, {.arrays = {job.array}}));
  std::vector<std::string> parts;
  for (const auto& [state, tasks] : counts)
    parts.push_back(fmt::format("{} {}", tasks, to_text(state)));
  const bool has_ended = counts.empty() || is_final(counts.begin()->first);
  const JobState ending = counts.size() > 1 ? JobState::failed : job.state;
  return Explanation{
      .state = has_ended ? ending : JobState::queued,
      .summary = fmt::format("The array {}: {}. `berth jobs --tasks {}` has each task's reason.",
                             has_ended ? "has ended" : "is still being stored",
                             fmt::join(parts, ", "), to_text(job.array))};
}

// For a question of one step, which sees to the reply itself.
template <typename Answer>
Status ask_once(Services& services, const ExchangePtr& exchange, Answer answer) {
  ask(services, exchange,
      [answer = std::move(answer)] { return answer().map([] { return true; }); });
  return {};
}

// Replies with `render` of the job's explanation, once the state that it describes is committed.
template <typename Render>
Status reply_with_explanation(Services& services, const ExchangePtr& exchange,
                              const std::string& job_id, const Render& render) {
  BERTH_ASSIGN(const JobId id, to_job_id(job_id));
  const auto from_history = [&services, exchange, job_id, render] {
    const auto why = services.database.read(
        [&](store::Connection& database) { return explain_from_history(database, job_id); });
    exchange->reply(why.map(render));
  };
  const auto explain = [&services, exchange, id, render, from_history](Ledger& ledger, Time now) {
    ledger.after_commit([&services, exchange, render, from_history,
                         live = ledger.engine().explain(id, now)](const auto& committed) {
      if (!committed) return exchange->finish(fail(committed.error()));
      if (!live) return services.workers.calls.post(from_history);
      exchange->send(render(*live));
      exchange->finish({});
    });
    return Status();
  };
  return ask_once(services, exchange,
                  [&services, explain] { return services.loop.change(explain); });
}

v1::Explanation explanation_message(const Explanation& explanation) {
  v1::Explanation wire;
  wire.set_state(to_wire(explanation.state));
  wire.set_summary(clean_text(explanation.summary));
  set_time(wire, &v1::Explanation::mutable_estimated_start,
           explanation.estimated_start.value_or(Time{}));
  for (const PoolWait& wait : explanation.pools) {
    v1::Explanation::Pool& pool = *wire.add_pools();
    pool.set_pool(wait.pool);
    pool.set_code(wait.code);
    pool.set_reason(clean_text(wait.reason));
    set_time(pool, &v1::Explanation::Pool::mutable_estimated_start,
             wait.estimated_start.value_or(Time{}));
  }
  return wire;
}

Status explain_job(Services& services, const ExchangePtr& exchange, const v1::JobRequest& request) {
  return reply_with_explanation(services, exchange, request.job_id(), &explanation_message);
}

// armadactl prints reports as they are, so outside text in them is made printable.
std::string job_report_text(std::string_view job_id, const Explanation& explanation) {
  std::string text = fmt::format("Job {} ({}): {}\n", job_id, to_text(explanation.state),
                                 printable(explanation.summary));
  for (const PoolWait& wait : explanation.pools) {
    text += fmt::format("  Pool {}: {}\n", printable(wait.pool), printable(wait.reason));
  }
  return text;
}

std::string share_text(const QueueShare& share) {
  return fmt::format("share {:.1f}%, entitled to {:.1f}%, demand {:.1f}%; {} running, {} queued",
                     share.actual_share * 100, share.entitlement * 100, share.demand * 100,
                     share.running_jobs, share.queued_jobs);
}

std::string queue_standing_text(Engine& engine, const std::string& name, Time now) {
  std::string text;
  for (const QueueStanding& queue : engine.queues(now, name)) {
    text += fmt::format("Queue {} (weight {:.3g}): {} running, {} queued\n", printable(name),
                        queue.weight, queue.running_jobs, queue.queued_jobs);
    for (const QueueShare& share : queue.pools) {
      text += fmt::format("  Pool {}: {}\n", printable(share.pool), share_text(share));
    }
  }
  return text;
}

std::string scheduling_report_text(Engine& engine, Time now) {
  std::map<std::string, std::string> lines_by_pool;
  for (const ClusterStanding& cluster : engine.clusters(now)) {
    for (const ClusterPool& pool : cluster.pools) {
      std::string& lines = lines_by_pool[pool.pool];
      lines += fmt::format("  Cluster {}{}{}: {} nodes", printable(cluster.name),
                           cluster.silent ? " (silent)" : "", cluster.cordon ? " (cordoned)" : "",
                           pool.nodes);
      for (const auto& [resource, capacity] : pool.capacity) {
        lines += fmt::format(", {} {} of {}", printable(resource),
                             format_amount(resource, pool.allocated.get(resource)),
                             format_amount(resource, capacity));
      }
      lines += '\n';
    }
  }
  for (const QueueStanding& queue : engine.queues(now)) {
    for (const QueueShare& share : queue.pools) {
      lines_by_pool[share.pool] +=
          fmt::format("  Queue {}: {}\n", printable(queue.name), share_text(share));
    }
  }
  std::string text;
  for (const auto& [pool, lines] : lines_by_pool) {
    text += fmt::format("Pool {}\n{}", printable(pool), lines);
  }
  return text.empty() ? "No executor has reported any nodes.\n" : text;
}

template <typename Report>
Report as_report(const std::string& text) {
  Report report;
  report.set_report(text);
  return report;
}

template <typename Report>
Status report_on_job(Services& services, const ExchangePtr& exchange, const std::string& job_id) {
  return reply_with_explanation(services, exchange, job_id, [job_id](const Explanation& why) {
    return as_report<Report>(job_report_text(job_id, why));
  });
}

template <typename Report>
Status report_on_queue(Services& services, const ExchangePtr& exchange, const std::string& name,
                       int verbosity) {
  // One step for the queue, and one for each of its first jobs.
  ask(services, exchange,
      [&services, exchange, name, verbosity, text = std::string(),
       jobs = std::deque<JobId>()]() mutable -> Result<bool> {
        BERTH_TRY(services.loop.inspect([&](Ledger& ledger, Time now) -> Status {
          Engine& engine = ledger.engine();
          if (jobs.empty()) {
            BERTH_TRY(ledger.queue(name));
            text = queue_standing_text(engine, name, now);
            std::ranges::copy(engine.head_of_queue(name, verbosity > 0 ? 20 : 3),
                              std::back_inserter(jobs));
            return {};
          }
          const auto why = engine.explain(jobs.front(), now);
          if (why) text += job_report_text(to_text(jobs.front()), *why);
          jobs.pop_front();
          return {};
        }));
        if (!jobs.empty()) return false;
        BERTH_TRY(reply_after_commit(services, exchange, [&](Ledger&, Time) -> Result<Report> {
          return as_report<Report>(text);
        }));
        return true;
      });
  return {};
}

Status get_job_report(Services& services, const ExchangePtr& exchange,
                      const schedulerobjects::JobReportRequest& request) {
  return report_on_job<schedulerobjects::JobReport>(services, exchange, request.job_id());
}

Status get_queue_report(Services& services, const ExchangePtr& exchange,
                        const schedulerobjects::QueueReportRequest& request) {
  return report_on_queue<schedulerobjects::QueueReport>(services, exchange, request.queue_name(),
                                                        request.verbosity());
}

Status get_scheduling_report(Services& services, const ExchangePtr& exchange,
                             const schedulerobjects::SchedulingReportRequest& request) {
  using Report = schedulerobjects::SchedulingReport;
  if (request.has_most_recent_for_job()) {
    return report_on_job<Report>(services, exchange, request.most_recent_for_job().job_id());
  }
  if (request.has_most_recent_for_queue()) {
    return report_on_queue<Report>(services, exchange, request.most_recent_for_queue().queue_name(),
                                   request.verbosity());
  }
  return ask_once(services, exchange, [&services, exchange] {
    return reply_after_commit(services, exchange, [](Ledger& ledger, Time now) -> Result<Report> {
      return as_report<Report>(scheduling_report_text(ledger.engine(), now));
    });
  });
}

}  // namespace

void add_explanation_methods(Router& router) {
  router.add("berth.v1.Jobs.ExplainJob", explain_job);
  router.add("schedulerobjects.SchedulerReporting.GetJobReport", get_job_report);
  router.add("schedulerobjects.SchedulerReporting.GetQueueReport", get_queue_report);
  router.add("schedulerobjects.SchedulerReporting.GetSchedulingReport", get_scheduling_report);
}

}  // namespace berth::server
