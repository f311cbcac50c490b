// Gauges of clusters, pools and shares.

#include "server/metrics/snapshot.h"

#include "scheduler/surveys.h"

namespace berth::server {
namespace {

void report_capacity(const std::string& cluster, const ClusterPool& pool, Samples& samples) {
  const auto labels = [&](const std::string& resource) -> MetricLabels {
    return {{"cluster", cluster},    {"pool", pool.pool},          {"resourceType", resource},
            {"reservation", "none"}, {"physical_pool", pool.pool}, {"capacity_class", "dedicated"}};
  };
  const auto report = [&](std::string_view name, std::string_view help,
                          const ResourceTotals& amounts) {
    for (const auto& [resource, capacity] : pool.capacity) {
      samples.gauge(name, help, labels(resource), to_whole_units(resource, amounts.get(resource)));
    }
  };
  constexpr std::string_view capacity_help = "What the nodes can allocate.";
  report("armada_cluster_capacity", capacity_help, pool.capacity);
  samples.gauge("armada_cluster_capacity", capacity_help, labels("nodes"),
                static_cast<double>(pool.nodes));
  report("armada_cluster_farm_capacity", capacity_help, pool.capacity);
  report("armada_cluster_available_capacity",
         "What schedulable nodes can allocate, less what other pods request.", pool.available);
}

void report_room(const std::string& cluster, const ClusterPool& pool, Samples& samples) {
  const MetricLabels labels{{"cluster", cluster}, {"pool", pool.pool}};
  if (pool.capacity.get(resource::gpu) > 0) {
    samples.gauge("berth_gpus_free", "GPUs that are free on the nodes that take work.", labels,
                  to_whole_units(resource::gpu, pool.free_gpus));
    samples.gauge("berth_gpus_unusable", "Free GPUs that none of the pool's recent jobs could use.",
                  labels, to_whole_units(resource::gpu, pool.unusable_gpus));
    samples.gauge("berth_gpus_shared", "GPUs of which runs have parts.", labels,
                  static_cast<double>(pool.shared_gpus));
  }
  for (const LevelRoom& room : pool.levels) {
    const MetricLabels of_level = labels + MetricLabels{{"level", room.level}};
    samples.gauge("berth_topology_domains", "Domains of a topology level.", of_level, room.domains);
    samples.gauge("berth_topology_most_idle_nodes",
                  "The most nodes without a run that one domain has.", of_level,
                  room.most_idle_nodes);
    samples.gauge("berth_topology_most_free_gpus",
                  "The most whole GPUs that are free in one domain.", of_level,
                  static_cast<double>(room.most_free_gpus));
  }
}

void report_share(const QueueStanding& queue, const QueueShare& share, Samples& samples) {
  const MetricLabels labels{{"pool", share.pool}, {"queue", queue.name}};
  samples.gauge("armada_scheduler_fair_share", "The queue's share by weight.", labels,
                share.fair_share);
  samples.gauge("armada_scheduler_adjusted_fair_share",
                "The queue's share once what others leave unused is passed on.", labels,
                share.entitlement);
  samples.gauge("armada_scheduler_actual_share", "The dominant share that the queue holds.", labels,
                share.actual_share);
  samples.gauge("armada_scheduler_demand", "The share that all the queue's jobs would take.",
                labels, share.demand);
  samples.gauge("armada_scheduler_constrained_demand", "The demand within the queue's caps.",
                labels, share.capped_demand);
  samples.gauge("armada_scheduler_queue_weight", "The queue's weight.", labels, queue.weight);
  samples.gauge("armada_scheduler_fairness_error",
                "The sum of the shares by which queues fall short of their entitlement.",
                {{"pool", share.pool}}, std::max(share.entitlement - share.actual_share, 0.0));
}

void report_node_template(const TemplateStanding& kind, Samples& samples) {
  const MetricLabels labels{
      {"cluster", kind.cluster}, {"pool", kind.pool}, {"template", kind.name}};
  samples.gauge("berth_template_nodes", "The nodes that a node template has.", labels, kind.nodes);
  samples.gauge("berth_template_max_nodes", "The most nodes that it may have.", labels,
                kind.max_nodes);
  samples.gauge("berth_template_awaited_nodes", "Nodes that were asked for and are not up yet.",
                labels, kind.awaited_nodes);
  samples.gauge("berth_template_paused", "One during the pause after a failed request.", labels,
                kind.is_paused ? 1 : 0);
  samples.counter("berth_template_failures_total", "Requests for nodes that failed or timed out.",
                  labels, static_cast<double>(kind.failures));
}

}  // namespace

Result<Snapshot> take_snapshot(CommitLoop& loop, PoolAnswers& pool_answers) {
  // `step` returns whether it is done.
  const auto in_steps = [&](const auto& step) -> Status {
    for (bool is_done = false; !is_done;) {
      loop.let_waiters_pass();
      BERTH_ASSIGN(is_done, loop.peek([&](Ledger& ledger, Time now) {
        return Result<bool>(step(ledger, now));
      }));
    }
    return {};
  };
  Snapshot snapshot;
  ClusterSurvey clusters;
  WindowSurvey windows;
  BERTH_TRY(
      in_steps([&](Ledger& ledger, Time now) { return ledger.engine().advance(clusters, now); }));
  BERTH_TRY(
      in_steps([&](Ledger& ledger, Time now) { return ledger.engine().advance(windows, now); }));
  snapshot.clusters = std::move(clusters.clusters);
  snapshot.windows = std::move(windows.windows);
  BERTH_TRY(in_steps([&](Ledger& ledger, Time now) {
    snapshot.queues = ledger.engine().queues(now);
    return true;
  }));
  BERTH_TRY(in_steps([&](Ledger& ledger, Time now) {
    snapshot.queued = ledger.engine().queued_groups(now);
    return true;
  }));
  BERTH_TRY(in_steps([&](Ledger& ledger, Time now) {
    const Engine& engine = ledger.engine();
    snapshot.taken_at = now;
    snapshot.refreshed_at = ledger.refreshed_at();
    snapshot.assigner = engine.assigner_counters();
    snapshot.assigner.cache_hits += ledger.count_reused_answers(pool_answers.take_hits());
    snapshot.pools = engine.pools();
    snapshot.node_templates = engine.node_templates();
    snapshot.sick_nodes = engine.sick_nodes();
    engine.for_each_run([&](const RunView& view) {
      if (is_final(view.run.state)) return;
      snapshot.runs.push_back({view.run, view.job_set, std::string(view.physical_pool)});
    });
    return true;
  }));
  return snapshot;
}

void report_clusters(const Snapshot& snapshot, Samples& samples) {
  const auto age = [&](Time time) {
    return std::chrono::duration<double>(snapshot.taken_at - time).count();
  };
  samples.counter("berth_pool_cache_hits_total", "Pool verdicts that the key cache had.", {},
                  static_cast<double>(snapshot.assigner.cache_hits));
  samples.counter("berth_pool_cache_misses_total", "Pool verdicts that had to be worked out.", {},
                  static_cast<double>(snapshot.assigner.cache_misses));
  samples.gauge("berth_pool_cache_size", "Scheduling keys in the cache.", {},
                static_cast<double>(snapshot.assigner.cache_size));
  samples.gauge("berth_pool_refresh_age_seconds",
                "Time since the executor repository was last read.", {},
                age(snapshot.refreshed_at));
  for (const TemplateStanding& kind : snapshot.node_templates) report_node_template(kind, samples);
  for (const std::string& pool : snapshot.pools) {
    samples.gauge("armada_scheduler_pool_info", "One for each pool.", {{"pool", pool}}, 1);
  }
  for (const ClusterStanding& cluster : snapshot.clusters) {
    const MetricLabels labels{{"cluster", cluster.name}};
    samples.gauge("berth_executor_silence_seconds", "Time since the executor was last heard.",
                  labels, age(cluster.last_heard));
    samples.gauge("armada_cluster_cordoned_status", "One if the cluster is cordoned.", labels,
                  cluster.cordon ? 1 : 0);
    for (const ClusterPool& pool : cluster.pools) {
      report_capacity(cluster.name, pool, samples);
      report_room(cluster.name, pool, samples);
    }
  }
}

void report_windows(const Snapshot& snapshot, Samples& samples) {
  for (const WindowStanding& standing : snapshot.windows) {
    const MetricLabels labels{{"window", standing.window.name}};
    const Duration left = std::max(standing.window.from - snapshot.taken_at, Duration(0));
    samples.gauge("berth_maintenance_starts_in_seconds",
                  "Time until the maintenance window starts. Zero during it.", labels,
                  std::chrono::duration<double>(left).count());
    samples.gauge("berth_maintenance_nodes", "The nodes that the window covers.", labels,
                  static_cast<double>(standing.nodes));
    samples.gauge("berth_maintenance_runs_in_the_way",
                  "Runs on its nodes whose time limits do not end them before it.", labels,
                  static_cast<double>(standing.runs_in_the_way));
  }
}

void report_queues(const Snapshot& snapshot, Samples& samples) {
  constexpr std::string_view size_help = "Queued jobs, with and without a verdict on their pools.";
  for (const QueueStanding& queue : snapshot.queues) {
    report_team(queue, samples);
    // Sums over Armada's series must count each job once.
    if (!queue.is_leaf) continue;
    const MetricLabels labels{{"queueName", queue.name}, {"queue", queue.name}};
    samples.gauge("armada_queue_size", size_help, labels + MetricLabels{{"state", "validated"}},
                  static_cast<double>(queue.queued_jobs - queue.unjudged_jobs));
    samples.gauge("armada_queue_size", size_help, labels + MetricLabels{{"state", "unvalidated"}},
                  static_cast<double>(queue.unjudged_jobs));
    samples.gauge("armada_queue_priority", "The queue's priority factor.", labels,
                  1 / queue.weight);
    for (const QueueShare& share : queue.pools) report_share(queue, share, samples);
  }
}

}  // namespace berth::server
