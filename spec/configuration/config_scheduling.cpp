#include <algorithm>

#include "model/topology.h"
#include "spec/configuration/config_parts.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"

namespace berth::spec {
namespace {

constexpr std::string_view fairness_key = "dominantResourceFairnessResourcesToConsider";
// A job's record counts its attempts in 16 bits.
constexpr std::uint32_t most_retries = 10'000;

void ignore_resolution(const Section& resource) {
  resource.ignore("resolution", "Berth counts every resource exactly");
}

void refuse_multiplier(const Section& resource) {
  // To Armada, zero means one.
  if (double factor = 1; resource.read("multiplier", factor) && factor != 1 && factor != 0) {
    resource.refuse("multiplier", "Berth weighs all resources alike in a share; give 1");
  }
}

void check_resource_name(const Section& section, std::string_view key, std::string_view name) {
  if (is_qualified_name(name)) return;
  section.refuse(
      key, fmt::format("{} is not a resource's name; write it like example.org/fpga", quote(name)));
}

// The required `name` of a list's item, which no earlier item may have.
template <typename Item>
std::string read_unique_name(const Section& entry, const std::vector<Item>& earlier) {
  std::string name;
  entry.require("name");
  entry.read("name", name);
  if (std::ranges::find(earlier, name, &Item::name) != earlier.end()) {
    entry.refuse("name", fmt::format("{} is listed twice; merge the two", quote(name)));
  }
  return name;
}

void read_supported_resources(const Section& section, std::vector<std::string>& supported) {
  constexpr std::string_view key = "supportedResourceTypes";
  std::vector<std::string> names;
  read_name_list(section, key, names, ignore_resolution);
  for (std::string& name : names) {
    check_resource_name(section, key, name);
    if (std::ranges::find(supported, name) == supported.end()) supported.push_back(std::move(name));
  }
}

void read_floating_amount(const Section& entry, const KnownNames& pools,
                          FloatingResource& floating) {
  std::string pool;
  std::string quantity;
  for (const auto* key : {"name", "quantity"}) entry.require(key);
  if (entry.read("name", pool)) pools.check(entry, "name", pool);
  if (!entry.read("quantity", quantity)) return;
  const Result<Amount> amount = parse_typed_amount(floating.name, quantity);
  if (!amount) {
    entry.refuse("quantity", amount.error().message);
  } else if (!floating.by_pool.emplace(pool, *amount).second) {
    entry.refuse("name", fmt::format("{} is listed twice; keep one", quote(pool)));
  }
}

void read_floating_resources(const Section& section, SchedulingConfig& config) {
  const KnownNames pools = KnownNames::pools(config);
  for (const Section& entry : section.list("floatingResources")) {
    FloatingResource floating{.name = read_unique_name(entry, config.floating_resources)};
    check_resource_name(entry, "name", floating.name);
    if (floating.name == resource::pods ||
        std::ranges::find(config.supported_resources, floating.name) !=
            config.supported_resources.end()) {
      entry.refuse("name", fmt::format("{} is a resource of nodes, so it cannot also float",
                                       quote(floating.name)));
    }
    ignore_resolution(entry);
    for (const Section& pool : entry.list("pools")) read_floating_amount(pool, pools, floating);
    config.floating_resources.push_back(std::move(floating));
  }
}

std::optional<std::vector<std::string>> read_fairness_resources(const Section& section,
                                                                std::string_view key,
                                                                const KnownNames& resources) {
  std::vector<std::string> names;
  if (!read_name_list(section, key, names, refuse_multiplier) || names.empty()) return std::nullopt;
  for (const std::string& name : names) resources.check(section, key, name);
  return names;
}

void read_pool(const Section& entry, const SchedulingConfig& config, PoolConfig& pool) {
  read_name_list(entry, "awayPools", pool.away_pools);
  for (const std::string& away : pool.away_pools) {
    KnownNames::pools(config).check(entry, "awayPools", away);
    if (away == pool.name) entry.refuse("awayPools", "a pool cannot borrow from itself");
  }
  entry.read("experimentalSubmissionGroup", pool.submission_group);
  entry.read("shortJobPenaltyCutoff", pool.short_job_penalty_cutoff);
  entry.read("disableHomeScheduling", pool.disable_home_scheduling);
  entry.read("disableAwayScheduling", pool.disable_away_scheduling);
  entry.read("disableGangAwayScheduling", pool.disable_gang_away_scheduling);
  entry.read("disableFairshareScheduling", pool.disable_fairshare_scheduling);
  entry.read("disableUrgencyScheduling", pool.disable_urgency_scheduling);
  entry.read("protectedFractionOfFairShare", pool.protected_fraction_of_fair_share);
  pool.fairness_resources =
      read_fairness_resources(entry, fairness_key, KnownNames::resources(config));

  refuse_if_on(entry, "experimentalMarketScheduling", "market scheduling");
  refuse_if_on(entry, "experimentalOptimiser", "the fairness optimiser");
  refuse_if_on(entry, "experimentalRunReconciliation", "preemption of runs whose node has changed");
  refuse_if_on(entry, "experimentalUnscheduledResources", "resources that a pool leaves unused");
  refuse_if_on(entry, "experimentalProtectUncappedAdjustedFairShare", "uncapped protected shares");
  refuse_if_on(entry, "fairsharePreemptionRateLimit", "a rate limit on preemption");
  refuse_if_on(entry, "disablePreemptCrossPoolJobsFirst", "another order of victims");
  refuse_if_on(entry, "jobDefaults", "job defaults per pool");
}

// Pools and floating resources refer to each other, so the pools' names come first.
void read_pools_and_resources(const Section& section, SchedulingConfig& config) {
  const std::vector<Section> entries = section.list("pools");
  for (const Section& entry : entries) {
    config.pools.push_back({.name = read_unique_name(entry, config.pools)});
  }
  read_supported_resources(section, config.supported_resources);
  read_floating_resources(section, config);
  for (std::size_t i = 0; i < entries.size(); ++i) read_pool(entries[i], config, config.pools[i]);
}

void read_fractions(const Section& section, std::string_view key, const SchedulingConfig& config,
                    Fractions& fractions) {
  section.read(key, fractions, 0.0, 1.0);
  KnownNames::resources(config).check_keys(section.section(key));
}

// The key, and the same key with "ByPool".
void read_fraction_caps(const Section& section, const std::string& key,
                        const SchedulingConfig& config, FractionCaps& caps) {
  read_fractions(section, key, config, caps.in_any_pool);
  const Section by_pool = section.section(key + "ByPool");
  for (const std::string& pool : by_pool.keys()) {
    read_fractions(by_pool, pool, config, caps.by_pool[pool]);
  }
  KnownNames::pools(config).check_keys(by_pool);
}

void read_node_types(const Section& section, SchedulingConfig& config) {
  for (const Section& entry : section.list("wellKnownNodeTypes")) {
    std::string name;
    entry.require("name");
    entry.read("name", name);
    if (config.well_known_node_types.contains(name)) {
      entry.refuse("name", fmt::format("{} is listed twice; merge the two", quote(name)));
    }
    std::vector<Taint>& taints = config.well_known_node_types[name];
    for (const Section& item : entry.list("taints")) {
      Taint& taint = taints.emplace_back();
      item.require("key");
      read_label_key(item, "key", taint.key);
      item.read("value", taint.value);
      read_taint_effect(item, taint.effect);
    }
  }
}

AwayNodeType read_away_node_type(const Section& entry, const SchedulingConfig& config) {
  constexpr std::string_view name_key = "wellKnownNodeTypeName";
  AwayNodeType away;
  entry.read("priority", away.priority, 0);
  entry.require(name_key);
  if (entry.read(name_key, away.well_known_node_type)) {
    KnownNames::node_types(config).check(entry, name_key, away.well_known_node_type);
  }
  refuse_if_on(entry, "nodeTypes", "away node types with conditions");
  return away;
}

void read_priority_class(const Section& entry, const SchedulingConfig& config,
                         PriorityClass& priority_class) {
  entry.read("priority", priority_class.priority, 0);
  entry.read("preemptible", priority_class.preemptible);
  read_fraction_caps(entry, "maximumResourceFractionPerQueue", config,
                     priority_class.caps_per_queue);
  for (const Section& away : entry.list("awayNodeTypes")) {
    priority_class.away_node_types.push_back(read_away_node_type(away, config));
  }
  if (!priority_class.away_node_types.empty() && !priority_class.preemptible) {
    entry.refuse("preemptible",
                 "a class with awayNodeTypes must give those nodes back; set it to true");
  }
}

void read_priority_classes(const Section& section, SchedulingConfig& config) {
  const Section classes = section.section("priorityClasses");
  for (const std::string& name : classes.keys()) {
    const Section entry = classes.section(name);
    if (name.empty()) classes.refuse(name, "a class needs a name");
    if (!config.priority_classes.contains(name)) entry.require("priority");
    read_priority_class(entry, config, config.priority_classes[name]);
  }
  if (section.read("defaultPriorityClassName", config.default_priority_class)) {
    KnownNames::classes(config).check(section, "defaultPriorityClassName",
                                      config.default_priority_class);
  }
}

void read_fair_share(const Section& section, SchedulingConfig& config) {
  constexpr std::string_view weighted_key =
      "experimentalDominantResourceFairnessResourcesToConsider";
  const KnownNames resources = KnownNames::resources(config);
  const auto plain = read_fairness_resources(section, fairness_key, resources);
  const auto weighted = read_fairness_resources(section, weighted_key, resources);
  if (plain && weighted) section.refuse(weighted_key, fmt::format("{} is set too", fairness_key));
  config.fairness_resources = plain.value_or(weighted.value_or(config.fairness_resources));
  section.read("usageHalfLife", config.usage_half_life);
  section.read("protectedFractionOfFairShare", config.protected_fraction_of_fair_share);
}

void read_rate_limit(const Section& section, const std::string& prefix, RateLimit& limit) {
  section.read(prefix + "Rate", limit.jobs_per_second);
  if (section.read(prefix + "Burst", limit.burst, 1) && limit.jobs_per_second == 0) {
    section.ignore(prefix + "Burst", fmt::format("{}Rate sets no limit", prefix));
  }
}

void read_round_limits(const Section& section, SchedulingConfig& config) {
  read_rate_limit(section, "maximumScheduling", config.rate_limit);
  read_rate_limit(section, "maximumPerQueueScheduling", config.rate_limit_per_queue);
  read_fraction_caps(section, "maximumResourceFractionToSchedule", config,
                     config.max_fraction_per_round);
}

void read_reservations(const Section& section, SchedulingConfig& config) {
  section.read("reservations", config.reservations);
  section.read("starvationTimeout", config.starvation_timeout);
  section.read("maxReservedFraction", config.max_reserved_fraction, 0, 1);
  if (std::string order; section.read("backfillOrder", order)) {
    if (equal_ignoring_case(order, "shortestFirst")) {
      config.backfill_order = BackfillOrder::shortest_first;
    } else if (!equal_ignoring_case(order, "queue")) {
      section.refuse("backfillOrder",
                     fmt::format("{} is not an order; give queue or shortestFirst", quote(order)));
    }
  }
  section.read("incompleteGangTimeout", config.incomplete_gang_timeout);
}

void read_job_order(const Section& section, SchedulingConfig& config) {
  if (std::string order; section.read("jobOrder", order)) {
    if (equal_ignoring_case(order, "cheapestFirst")) {
      config.job_order = JobOrder::cheapest_first;
    } else if (!equal_ignoring_case(order, "oldestFirst")) {
      section.refuse(
          "jobOrder",
          fmt::format("{} is not an order; give oldestFirst or cheapestFirst", quote(order)));
    }
  }
  if (!section.read("maxOvertaking", config.max_overtaking)) return;
  if (config.max_overtaking > std::chrono::days(365)) {
    section.refuse("maxOvertaking", "is too long; give a year or less");
  } else if (config.job_order != JobOrder::cheapest_first) {
    section.ignore("maxOvertaking", "jobOrder is not cheapestFirst");
  }
}

void read_learned_times(const Section& section, SchedulingConfig& config) {
  constexpr std::string_view key = "useLearnedRunTimes";
  std::string use;
  if (!section.read(key, use)) return;
  if (equal_ignoring_case(use, "always")) {
    config.learned_times = LearnedTimes::always;
  } else if (equal_ignoring_case(use, "never")) {
    config.learned_times = LearnedTimes::never;
  } else if (!equal_ignoring_case(use, "forForecasts")) {
    section.refuse(
        key, fmt::format("{} is not a choice; give never, forForecasts or always", quote(use)));
  }
}

void read_topology_levels(const Section& section, std::vector<std::string>& levels) {
  constexpr std::string_view key = "topologyLevels";
  section.read(key, levels);
  if (levels.size() > most_topology_levels) {
    section.refuse(
        key, fmt::format("has {} levels; give at most {}", levels.size(), most_topology_levels));
    return;
  }
  for (auto level = levels.begin(); level != levels.end(); ++level) {
    if (!is_qualified_name(*level)) {
      section.refuse(key, fmt::format("{} is not a label's key; write it like example.org/block",
                                      quote(*level)));
    } else if (std::find(levels.begin(), level, *level) != level) {
      section.refuse(key, fmt::format("{} is listed twice; keep one", quote(*level)));
    } else if (*level == label::hostname && level + 1 != levels.end()) {
      section.refuse(key, fmt::format("nothing is finer than {}; list the coarsest first", *level));
    }
  }
}

void read_placement(const Section& section, SchedulingConfig& config) {
  if (std::string score; section.read("placementScore", score)) {
    if (equal_ignoring_case(score, "bestFit")) {
      config.placement_score = PlacementScore::best_fit;
    } else if (!equal_ignoring_case(score, "keepGpusUsable")) {
      section.refuse(
          "placementScore",
          fmt::format("{} is not a score; give keepGpusUsable or bestFit", quote(score)));
    }
  }
  read_topology_levels(section, config.topology_levels);
  if (!section.read("topologyWait", config.topology_wait)) return;
  if (config.topology_wait > std::chrono::seconds(INT32_MAX)) {
    section.refuse("topologyWait", "is too long; give less than 68 years");
  } else if (config.topology_levels.empty() && config.topology_wait > Duration(0)) {
    section.ignore("topologyWait", "topologyLevels lists no level to wait for");
  }
}

void read_retries(const Section& section, SchedulingConfig& config) {
  section.read("maxRetries", config.max_retries, 0, most_retries);
  section.read("retryBackoff", config.retry_backoff);
  if (!section.read("maxRetryBackoff", config.max_retry_backoff)) {
    config.max_retry_backoff = std::max(config.max_retry_backoff, config.retry_backoff);
  } else if (config.max_retry_backoff < config.retry_backoff) {
    section.refuse("maxRetryBackoff", fmt::format("is below retryBackoff; give at least {}",
                                                  format_duration(config.retry_backoff)));
  }
  const Section policy = section.section("retryPolicy");
  policy.read("enabled", config.retry_policies_enabled);
  policy.read("globalMaxRetries", config.global_max_policy_retries, 0, most_retries);
  policy.read("defaultPolicyName", config.default_retry_policy);
}

void read_node_health(const Section& section, NodeHealthConfig& config) {
  constexpr Duration second = std::chrono::seconds(1);
  section.read("failures", config.failures, 0, 1000);
  section.read("maxFraction", config.max_fraction, 0, 1);
  section.read("trialJobs", config.trial_jobs, 1, 1000);
  section.read("pause", config.pause, second);
  const bool has_max_pause = section.read("maxPause", config.max_pause, second);
  if (config.max_pause < config.pause && !has_max_pause) {
    section.refuse("pause", fmt::format("is above maxPause, which is {} by default; give less, or "
                                        "raise maxPause",
                                        format_duration(config.max_pause)));
  } else if (config.max_pause < config.pause) {
    section.refuse("maxPause",
                   fmt::format("is below pause; give at least {}", format_duration(config.pause)));
  }
  if (config.max_pause > std::chrono::days(365)) {
    section.refuse("maxPause", "is too long; give 365d at most");
  }
  section.read("conditions", config.conditions);
  for (const std::string& type : config.conditions) {
    if (type.empty() || type.find_first_of("=: ") != std::string::npos) {
      section.refuse("conditions",
                     fmt::format("{} is not a type of condition; give the type alone, such as "
                                 "KernelDeadlock",
                                 quote(type)));
    } else if (type == "Ready") {
      section.refuse("conditions", "a node that is not Ready takes no work anyway; leave it out");
    }
  }
}

void read_executor_settings(const Section& root, const Section& section, Config& config) {
  constexpr Duration second = std::chrono::seconds(1);
  root.read("executorTimeout", config.scheduling.lease_timeout, second);
  section.read("executorTimeout", config.scheduling.executor_timeout, second);
  section.read("executorUpdateFrequency", config.refresh_period, second / 10);
  section.read("maxUnacknowledgedJobsPerExecutor",
               config.scheduling.max_unacknowledged_jobs_per_executor, 1);
  read_label_key(section, "nodeIdLabel", config.node_id_label);
  const std::string& name = config.pod_priority_class;
  if (section.read("priorityClassNameOverride", config.pod_priority_class) && !name.empty() &&
      !is_dns_subdomain(name)) {
    section.refuse("priorityClassNameOverride",
                   fmt::format("{} cannot name a Kubernetes PriorityClass; use lower-case letters, "
                               "digits, dashes and dots",
                               quote(name)));
  }
}

void read_primary_pool_order(const Section& metrics, Config& config) {
  constexpr std::string_view key = "queuedJobPrimaryPoolOrder";
  read_name_list(metrics, key, config.primary_pool_order);
  for (const std::string& pool : config.primary_pool_order) {
    KnownNames::pools(config.scheduling).check(metrics, key, pool);
  }
}

}  // namespace

void read_scheduling_config(const Section& root, Config& config) {
  const Section section = root.section("scheduling");
  SchedulingConfig& scheduling = config.scheduling;
  read_pools_and_resources(section, scheduling);
  read_node_types(section, scheduling);
  read_priority_classes(section, scheduling);
  section.read("keyCacheSize", scheduling.key_cache_size, 1);
  section.read("rejectUnschedulableJobs", scheduling.reject_unschedulable_jobs);
  read_fair_share(section, scheduling);
  read_round_limits(section, scheduling);
  read_reservations(section, scheduling);
  read_job_order(section, scheduling);
  read_learned_times(section, scheduling);
  read_placement(section, scheduling);
  read_retries(section, scheduling);
  read_node_health(section.section("nodeHealth"), scheduling.node_health);
  read_executor_settings(root, section, config);
  read_primary_pool_order(root.section("metrics"), config);
}

}  // namespace berth::spec
