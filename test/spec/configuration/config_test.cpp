#include "spec/configuration/config.h"

#include <algorithm>

#include "os/files.h"
#include "spec/documents/section.h"
#include "support/catch.h"

namespace berth::spec {
namespace {

using namespace std::chrono_literals;

constexpr const char* config_with_every_key = R"(
grpcPort: 1001
httpPort: 1002
grpc: {port: 1003}
executorTimeout: 2h
queryApi: {maxQueryItems: 7}
metrics: {queuedJobPrimaryPoolOrder: [cpu, gpu]}
scheduling:
  pools:
    - name: gpu
    - name: cpu
      awayPools: [{name: gpu}]
      experimentalSubmissionGroup: both
      shortJobPenaltyCutoff: 2m
      disableHomeScheduling: true
      disableAwayScheduling: true
      disableGangAwayScheduling: true
      disableFairshareScheduling: true
      disableUrgencyScheduling: true
      dominantResourceFairnessResourcesToConsider: [{name: cpu, multiplier: 1}]
      protectedFractionOfFairShare: 0.5
  executorTimeout: 3m
  executorUpdateFrequency: 5s
  maxUnacknowledgedJobsPerExecutor: 11
  rejectUnschedulableJobs: no
  keyCacheSize: 12
  nodeIdLabel: example.org/node
  supportedResourceTypes: [cpu, {name: amd.com/gpu}]
  floatingResources: [{name: licence, pools: [{name: cpu, quantity: 4}]}]
  wellKnownNodeTypes: [{name: big, taints: [{key: big, value: "true", effect: NoExecute}]}]
  priorityClasses:
    armada-default: {preemptible: true}
    guest:
      priority: 5
      preemptible: true
      maximumResourceFractionPerQueue: {amd.com/gpu: 0.25}
      maximumResourceFractionPerQueueByPool: {cpu: {licence: 0.5}}
      awayNodeTypes: [{priority: 2, wellKnownNodeTypeName: big}]
  defaultPriorityClassName: guest
  priorityClassNameOverride: batch
  dominantResourceFairnessResourcesToConsider: [memory]
  protectedFractionOfFairShare: 1.5
  maximumSchedulingRate: 13
  maximumSchedulingBurst: 14
  maximumPerQueueSchedulingRate: 0.5
  maximumPerQueueSchedulingBurst: 16
  maximumResourceFractionToSchedule: {cpu: 0.75}
  maximumResourceFractionToScheduleByPool: {gpu: {cpu: 0.125}}
  reservations: false
  maxReservedFraction: 0.25
  backfillOrder: shortestFirst
  incompleteGangTimeout: 18s
  placementScore: bestFit
  topologyLevels: [example.org/block, rack]
  topologyWait: 17s
  maxRetries: 19
  retryBackoff: 20s
  maxRetryBackoff: 21s
  nodeHealth: {failures: 7, conditions: [Hot], maxFraction: 0.5, pause: 3m, maxPause: 4m, trialJobs: 2}
  retryPolicy: {enabled: true, globalMaxRetries: 22, defaultPolicyName: usual}
submission:
  allowedPriorityClassNames: {guest: true, armada-resilient: false}
  maxPodSpecSizeBytes: 23
  maxGangSize: 24
  maxQueuedJobsPerQueue: 27
  defaultJobLimits: {cpu: 0, ephemeral-storage: 1Ki}
  defaultJobTolerations: [{operator: Exists}]
  defaultJobTolerationsByPriorityClass: {guest: [{key: a, value: b}], armada-default: []}
  defaultJobTolerationsByResourceRequest: [{amd.com/gpu: [{key: c, effect: NoSchedule}]}]
  restrictedTolerationKeys: [secret]
  minTerminationGracePeriod: 2s
  maxTerminationGracePeriod: 26s
  defaultTerminationGracePeriod: 25s
  defaultActiveDeadline: 1d
  defaultActiveDeadlineByResourceRequest: {amd.com/gpu: 2d}
  defaultGangNodeUniformityLabel: rack
  addGangIdLabel: true
  allowCustomServiceNames: true
  requireNamespace: true
  requireRequestsAndLimits: true
  refusePreferredAffinity: true
  assertInitContainersRequestFractionalCpu: true
  minJobResources: {memory: 1Mi}
  maxOversubscriptionByResourceRequest: {cpu: 2}
leaderLease: 28s
retention: {finishedJobs: 1h, events: 2h, logTails: 0, clientIds: 4h}
limits:
  maxJobsPerRequest: 29
  maxPendingCalls: 30
  maxPendingBytes: 100000000
  maxStreams: 31
  maxExecutorCalls: 32
  maxConnections: 33
)";

Result<Config> config_from(const std::string& text) {
  BERTH_ASSIGN(const Section root, Section::parse(text, "config.yaml"));
  Config config = read_config(root);
  BERTH_TRY(root.finish());
  return config;
}

Config valid_config(const std::string& text) {
  Result<Config> config = config_from(text);
  if (!config) FAIL(config.error().message);
  return *config;
}

std::string configuration_manual() {
  return os::read_file(BERTH_SOURCE_DIR "/docs/configuration.md").value();
}

void check_keys_are_documented(Value parent, const std::string& manual) {
  for (const Value entry : parent) {
    const std::string key(entry.key());
    // Names that a user chose have no capitals.
    if (std::ranges::any_of(key, [](char c) { return c >= 'A' && c <= 'Z'; })) {
      INFO(key);
      CHECK((manual.find(key + "`") != std::string::npos ||
             manual.find("`" + key + ".") != std::string::npos));
    }
    check_keys_are_documented(entry, manual);
  }
}

TEST_CASE("Every scheduling key reaches its setting") {
  const Config all = valid_config(config_with_every_key);
  const SchedulingConfig& config = all.scheduling;
  using Names = std::vector<std::string>;
  CHECK(all.warnings.empty());

  REQUIRE(config.pools.size() == 2);
  const PoolConfig& pool = config.pools[1];
  CHECK(pool.name == "cpu");
  CHECK(pool.away_pools == Names{"gpu"});
  CHECK(pool.submission_group == "both");
  CHECK(pool.short_job_penalty_cutoff == 2min);
  CHECK((pool.disable_home_scheduling && pool.disable_away_scheduling &&
         pool.disable_gang_away_scheduling && pool.disable_fairshare_scheduling &&
         pool.disable_urgency_scheduling));
  CHECK(pool.fairness_resources == Names{"cpu"});
  CHECK(pool.protected_fraction_of_fair_share == 0.5);
  CHECK_FALSE(config.pools[0].fairness_resources.has_value());

  CHECK(config.supported_resources ==
        Names{"cpu", "memory", "ephemeral-storage", "nvidia.com/gpu", "amd.com/gpu"});
  CHECK(config.floating_resources.at(0).by_pool.at("cpu") == 4000);
  CHECK(config.well_known_node_types.at("big") ==
        std::vector<Taint>{{"big", "true", TaintEffect::no_execute}});

  const PriorityClass& guest = config.priority_classes.at("guest");
  CHECK(guest.priority == 5);
  CHECK(guest.caps_per_queue.in_any_pool.at("amd.com/gpu") == 0.25);
  CHECK(guest.caps_per_queue.by_pool.at("cpu").at("licence") == 0.5);
  CHECK(guest.away_node_types.at(0).priority == 2);
  CHECK(guest.away_node_types.at(0).well_known_node_type == "big");
  CHECK(config.priority_classes.at("armada-default").priority == 1000);
  CHECK(config.priority_classes.at("armada-default").preemptible);
  CHECK(config.default_priority_class == "guest");

  CHECK(config.lease_timeout == 2h);
  CHECK(config.executor_timeout == 3min);
  CHECK(config.max_unacknowledged_jobs_per_executor == 11);
  CHECK_FALSE(config.reject_unschedulable_jobs);
  CHECK(config.key_cache_size == 12);
  CHECK(config.fairness_resources == Names{"memory"});
  CHECK(config.protected_fraction_of_fair_share == 1.5);
  CHECK(config.rate_limit.jobs_per_second == 13);
  CHECK(config.rate_limit.burst == 14);
  CHECK(config.rate_limit_per_queue.jobs_per_second == 0.5);
  CHECK(config.rate_limit_per_queue.burst == 16);
  CHECK(config.max_fraction_per_round.in_any_pool.at("cpu") == 0.75);
  CHECK(config.max_fraction_per_round.by_pool.at("gpu").at("cpu") == 0.125);
  CHECK_FALSE(config.reservations);
  CHECK(config.max_reserved_fraction == 0.25);
  CHECK(config.backfill_order == BackfillOrder::shortest_first);
  CHECK(config.incomplete_gang_timeout == 18s);
  const NodeHealthConfig& health = config.node_health;
  CHECK((health.failures == 7 && health.max_fraction == 0.5 && health.trial_jobs == 2));
  CHECK((health.pause == 3min && health.max_pause == 4min));
  CHECK(health.conditions == Names{"Hot"});
  CHECK(config.placement_score == PlacementScore::best_fit);
  CHECK(config.topology_levels == Names{"example.org/block", "rack"});
  CHECK(config.topology_wait == 17s);
  CHECK(config.max_retries == 19);
  CHECK(config.retry_backoff == 20s);
  CHECK(config.max_retry_backoff == 21s);
  CHECK(config.retry_policies_enabled);
  CHECK(config.global_max_policy_retries == 22);
  CHECK(config.default_retry_policy == "usual");

  CHECK(all.refresh_period == 5s);
  CHECK(all.primary_pool_order == Names{"cpu", "gpu"});
  CHECK(all.node_id_label == "example.org/node");
  CHECK(all.pod_priority_class == "batch");
}

TEST_CASE("Every submission and server key reaches its setting") {
  const Config all = valid_config(config_with_every_key);
  const SubmissionConfig& config = all.submission;
  using Tolerations = std::vector<Toleration>;

  CHECK(config.allowed_priority_classes == ByName<bool>{{"armada-default", true},
                                                        {"armada-preemptible", true},
                                                        {"armada-resilient", false},
                                                        {"guest", true}});
  CHECK(config.max_pod_spec_bytes == 23);
  CHECK(config.max_gang_size == 24);
  CHECK(config.default_limits == ResourceList{{"memory", 1 << 30}, {"ephemeral-storage", 1024}});
  CHECK(config.default_tolerations == Tolerations{{.any_value = true}});
  CHECK(config.tolerations_by_class.at("guest") == Tolerations{{.key = "a", .value = "b"}});
  CHECK(config.tolerations_by_class.at("armada-default").empty());
  CHECK(config.tolerations_by_class.at("armada-preemptible").size() == 1);
  CHECK(config.tolerations_by_resource.at("amd.com/gpu") ==
        Tolerations{{.key = "c", .effect = TaintEffect::no_schedule}});
  CHECK(config.restricted_toleration_keys == std::vector<std::string>{"secret"});
  CHECK(config.min_grace_period == 2s);
  CHECK(config.default_grace_period == 25s);
  CHECK(config.max_grace_period == 26s);
  CHECK(config.default_deadline == 24h);
  CHECK(config.deadline_by_resource ==
        ByName<Duration>{{"amd.com/gpu", 48h}, {"nvidia.com/gpu", 336h}});
  CHECK(config.default_uniformity_label == "rack");
  CHECK((config.add_gang_id_label && config.allow_custom_service_names &&
         config.require_namespace && config.require_requests_and_limits &&
         config.refuse_preferred_affinity && config.require_fractional_init_cpu));
  CHECK(config.min_container_request == ResourceList{{"memory", 1 << 20}});
  CHECK(config.max_oversubscription.at("cpu") == 2);

  CHECK(all.server.grpc_port == 1001);
  CHECK(all.server.http_port == 1002);
  CHECK(all.server.executor_port == 1003);
  CHECK(all.server.max_query_items == 7);
  CHECK(config.max_queued_jobs_per_queue == 27);
  CHECK(all.leader_lease == 28s);
  const RetentionConfig& kept = all.retention;
  CHECK(std::vector{kept.finished_jobs, kept.events, kept.log_tails, kept.client_ids} ==
        std::vector<Duration>{1h, 2h, 0h, 4h});
  const Limits& limits = all.server.limits;
  CHECK(std::vector{limits.max_jobs_per_request, limits.max_pending_calls, limits.max_streams,
                    limits.max_executor_calls,
                    limits.max_connections} == std::vector<std::uint32_t>{29, 30, 31, 32, 33});
  CHECK(limits.max_pending_bytes == 100'000'000);
}

TEST_CASE("The configuration's manual names every key, and its examples are valid") {
  const std::string manual = configuration_manual();
  const Section every_key = Section::parse(config_with_every_key, "config.yaml").value();
  check_keys_are_documented(every_key.value(), manual);

  const std::string fence = "```yaml\n";
  REQUIRE(manual.find(fence) != std::string::npos);
  for (std::size_t at = 0; (at = manual.find(fence, at)) != std::string::npos;) {
    at += fence.size();
    CHECK(valid_config(manual.substr(at, manual.find("```", at) - at)).warnings.empty());
  }
}

TEST_CASE("A faulty setting is refused with its line and field") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"scheduling: {maxReservedFraction: 1.5}", "scheduling.maxReservedFraction: 1.5 is out of"},
      {"scheduling: {protectedFractionOfFairShare: -1}", "FairShare: -1 is out of range"},
      {"scheduling: {maximumSchedulingRate: .nan}", "Rate: \".nan\" is not a number"},
      {"scheduling: {maximumResourceFractionToSchedule: {cpu: 2}}", "ToSchedule.cpu: 2 is out of"},
      {"scheduling: {maximumResourceFractionToSchedule: {cpu: }}", "ToSchedule.cpu: is required"},
      {"scheduling: {maximumResourceFractionToSchedule: {memroy: 1}}",
       "unknown resource \"memroy\"; write \"memory\""},
      {"scheduling: {pools: [{name: a}], maximumResourceFractionToScheduleByPool: {b: {cpu: 1}}}",
       "ByPool.b: unknown pool \"b\""},
      {"scheduling: {defaultPriorityClassName: gold}", "unknown priority class \"gold\""},
      {"scheduling: {priorityClasses: {gold: {}}}", "priorityClasses.gold.priority: is required"},
      {"scheduling: {priorityClasses: {armada-preemptible: {awayNodeTypes: "
       "[{wellKnownNodeTypeName: x}]}}}",
       "unknown node type \"x\""},
      {"scheduling: {wellKnownNodeTypes: [{name: x}], priorityClasses: {armada-default: "
       "{awayNodeTypes: [{wellKnownNodeTypeName: x}]}}}",
       "armada-default.preemptible: a class with awayNodeTypes"},
      {"scheduling: {pools: [{name: a}, {name: a}]}", "pools[1].name: \"a\" is listed twice"},
      {"scheduling: {pools: [{name: a, awayPools: [a]}]}", "cannot borrow from itself"},
      {"scheduling: {pools: [{name: a, awayPools: [b]}]}", "awayPools: unknown pool \"b\""},
      {"scheduling: {floatingResources: [{name: cpu}]}", "cannot also float"},
      {"scheduling: {floatingResources: [{name: l, pools: [{name: a, quantity: -1}]}]}",
       "quantity: \"-1\" is negative"},
      {"scheduling: {dominantResourceFairnessResourcesToConsider: [tpu]}", "unknown resource"},
      {"scheduling: {jobOrder: random}", "give oldestFirst or cheapestFirst"},
      {"scheduling: {jobOrder: cheapestFirst, maxOvertaking: 9000h}", "give a year or less"},
      {"scheduling: {useLearnedRunTimes: often}", "give never, forForecasts or always"},
      {"scheduling: {backfillOrder: random}", "give queue or shortestFirst"},
      {"scheduling: {retryBackoff: 1m, maxRetryBackoff: 1s}", "is below retryBackoff"},
      {"scheduling: {nodeHealth: {pause: 1h, maxPause: 1m}}", "maxPause: is below pause"},
      {"scheduling: {nodeHealth: {pause: 48h}}", "pause: is above maxPause"},
      {"scheduling: {nodeHealth: {maxFraction: 25}}", "nodeHealth.maxFraction: "},
      {"scheduling: {nodeHealth: {conditions: [Hot=True]}}", "give the type alone"},
      {"scheduling: {executorTimeout: 600}", "scheduling.executorTimeout: "},
      {"scheduling: {nodeIdLabel: ''}", "nodeIdLabel: \"\" is not a Kubernetes key"},
      {"scheduling: {maxRetrys: 1}", "maxRetries"},
      {"submission: {allowedPriorityClassNames: {gold: true}}", "unknown priority class"},
      {"submission: {defaultJobLimits: {memory: 4GB}}", "did you mean 4Gi?"},
      {"submission: {defaultJobTolerations: [{key: a, effect: Never}]}", "is not an effect"},
      {"submission: {defaultJobTolerations: [{value: a}]}", "[0].key: is required"},
      {"submission: {minTerminationGracePeriod: 1h}", "is below minTerminationGracePeriod"},
      {"submission: {defaultTerminationGracePeriod: 1h}", "give from 1s to 5m"},
      {"submission: {maxOversubscriptionByResourceRequest: {cpu: 0.5}}", "give at least 1"},
      {"grpcPort: 70000", "grpcPort: "},
      {"pricingApi: {enabled: true}", "pricingApi: Berth does not have market scheduling"},
      {"scheduling: {disableScheduling: true}", "disableScheduling: Berth does not have"},
      {"scheduling: {pools: [{name: a, jobDefaults: {tolerations: [{key: a}]}}]}",
       "jobDefaults: Berth does not have"},
      {"scheduling: {experimentalDominantResourceFairnessResourcesToConsider: "
       "[{name: cpu, multiplier: 2}]}",
       "multiplier: Berth weighs all resources alike"},
  };
  for (const auto& [text, expected] : cases) {
    const Result<Config> config = config_from("# A comment.\n" + text);
    INFO(text);
    REQUIRE_FALSE(config.has_value());
    INFO(config.error().message);
    CHECK(config.error().message.starts_with("config.yaml:2: "));
    CHECK(config.error().message.find(expected) != std::string::npos);
  }
}

TEST_CASE("A key that has no effect gives a warning") {
  const Config config = valid_config(R"(
schedulePeriod: 10s
pricingApi: {enabled: false, serviceUrl: prices}
submission: {defaultPriorityClassName: armada-resilient}
scheduling:
  defaultPriorityClassName: armada-preemptible
  maximumSchedulingBurst: 5
)");
  REQUIRE(config.warnings.size() == 4);
  CHECK(config.warnings[0] ==
        "config.yaml:2: schedulePeriod: has no effect: Berth schedules when something changes");
  CHECK(config.scheduling.default_priority_class == "armada-resilient");
}

TEST_CASE("Defaults give way to the bounds that a file sets") {
  CHECK(valid_config("").submission.default_grace_period == 30s);
  CHECK(
      valid_config("submission: {maxTerminationGracePeriod: 9s}").submission.default_grace_period ==
      9s);
  CHECK(valid_config("scheduling: {retryBackoff: 1h}").scheduling.max_retry_backoff == 1h);
}

}  // namespace
}  // namespace berth::spec
