#include "spec/configuration/config_parts.h"

namespace berth::spec {
namespace {

constexpr std::string_view no_rounds_by_period = "Berth schedules when something changes";
constexpr std::string_view rounds_have_a_budget = "a round has a fixed budget of work";

void ignore_infrastructure(const Section& root) {
  ignore_keys(root,
              {"pulsar", "pulsarSendTimeout", "publishMetricsToPulsar", "eventsApiRedis", "redis"},
              "Berth keeps its events in Postgres");
  root.ignore("postgres", "give the database with --database");
  root.ignore("migration", "the server migrates its database when it starts");
  root.ignore("leader", "Berth coordinates its servers through Postgres");
  ignore_keys(
      root,
      {"armadaApi", "schedulerApiConnection", "queueCacheRefreshPeriod", "queueRefreshPeriod"},
      "the API and the scheduler are one program");
  ignore_keys(root, {"databaseFetchSize", "internedStringsCacheSize"}, "Berth sizes this itself");
  ignore_keys(root, {"profiling", "observability"}, "Berth has no profiler and sends no traces");
  root.section("http").ignore("port", "Berth has one HTTP port, httpPort");
  root.ignore("grpcGatewayPath", "REST is always served from /");
  ignore_keys(root.section("grpc"), {"keepaliveParams", "keepaliveEnforcementPolicy"},
              "keepalive is fixed, and suits Armada's clients");
  root.section("queryApi").ignore("mirror", "Berth does not mirror queries");
}

void ignore_metrics_settings(const Section& root) {
  constexpr std::string_view on_http_port = "/metrics is on the HTTP port";
  const Section metrics = root.section("metrics");
  root.ignore("metricsPort", on_http_port);
  metrics.ignore("port", on_http_port);
  metrics.ignore("refreshInterval", "metrics are computed when they are read");
  metrics.ignore("trackedResourceNames", "metrics cover every resource");
  ignore_keys(metrics,
              {"jobStateMetricsResetInterval", "jobCheckpointIntervals", "scalableUnitLabel"},
              "Berth's metrics do not use it");
}

void mark_scheduler_settings(const Section& root) {
  ignore_keys(root, {"cyclePeriod", "schedulePeriod"}, no_rounds_by_period);
  ignore_keys(root, {"maxSchedulingDuration", "newJobsSchedulingTimeout", "submitCheck"},
              rounds_have_a_budget);
  refuse_if_on(root, "priorityMultiplier", "an outside service for queue weights");
  refuse_if_on(root, "priorityOverride", "an outside service for queue weights");
  refuse_if_on(root, "pricingApi", "market scheduling");

  const Section section = root.section("scheduling");
  ignore_keys(section,
              {"maxSchedulingDuration", "maxNewJobSchedulingDuration",
               "maxNewJobSchedulingDurationPerQueue"},
              rounds_have_a_budget);
  section.ignore("asyncSchedulingEnabled", no_rounds_by_period);
  ignore_keys(section, {"indexedResources", "indexedNodeLabels", "indexedTaints"},
              "Berth indexes nodes by itself");
  section.ignore("maxQueueLookback",
                 "a round looks at one job of each kind, however long the queue");
  section.ignore("respectNodePodLimits", "a node's limit on pods always holds");
  section.ignore("enableAssertions", "Berth's checks are always on");
  section.ignore("disableIndependentPoolFailures", "a pool's round cannot fail");
  section.ignore("maxJobSchedulingContextsPerExecutor", "reports are computed when asked for");
  section.ignore("defaultPoolSchedulePriority", "pools go in the order of scheduling.pools");
  section.ignore("enablePreferLargeJobOrdering", "large jobs get a reservation instead");
  ignore_keys(section, {"experimentalIndicativePricing", "experimentalIndicativeShare"},
              "Berth publishes no indicative prices or shares");
  refuse_if_on(section, "disableScheduling", "a switch for all scheduling (use berth cordon)");
}

void ignore_other_programs(const Section& root) {
  ignore_keys(root,
              {"application", "client", "executorApiConnection", "kubernetes", "metric", "task"},
              "it configures Armada's executor; berth executor takes flags");
  ignore_keys(root, {"cordon", "impersonateUsers"}, "it configures Armada's Binoculars");
  ignore_keys(root, {"apiPort", "experimentalHotColdSplit", "prunerConfig", "uiConfig"},
              "it configures Armada's Lookout");
  ignore_keys(root,
              {"batchDuration", "batchSize", "eventRetentionPolicy", "maxBackoff",
               "maxOutputMessageSizeBytes", "minJobSpecCompressionSize",
               "minMessageCompressionSize", "subscriptionName", "userAnnotationPrefix"},
              "it configures one of Armada's ingesters");
}

}  // namespace

void read_armada_only_keys(const Section& root) {
  ignore_infrastructure(root);
  ignore_metrics_settings(root);
  mark_scheduler_settings(root);
  ignore_other_programs(root);
}

}  // namespace berth::spec
