#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/constraints.h"
#include "model/node_health.h"
#include "model/queue.h"
#include "model/resources.h"
#include "model/time.h"

// The engine's settings. docs/configuration.md gives each one's key and meaning.

namespace berth {

struct AwayNodeType {
  std::int32_t priority = 0;
  std::string well_known_node_type;
};

struct PriorityClass {
  std::int32_t priority = 0;
  bool preemptible = false;
  FractionCaps caps_per_queue;
  std::vector<AwayNodeType> away_node_types;
};

struct PoolConfig {
  std::string name;
  std::vector<std::string> away_pools;
  std::string submission_group;
  Duration short_job_penalty_cutoff{0};
  bool disable_home_scheduling = false;
  bool disable_away_scheduling = false;
  bool disable_gang_away_scheduling = false;
  bool disable_fairshare_scheduling = false;
  bool disable_urgency_scheduling = false;
  std::optional<std::vector<std::string>> fairness_resources;
  std::optional<double> protected_fraction_of_fair_share;
};

struct FloatingResource {
  std::string name;
  std::map<std::string, Amount, std::less<>> by_pool;
};

struct RateLimit {
  // Zero sets no limit.
  double jobs_per_second = 0;
  std::uint32_t burst = 1000;
};

enum class BackfillOrder : std::uint8_t { queue, shortest_first };

enum class JobOrder : std::uint8_t { oldest_first, cheapest_first };

// What goes by the run times that were learned, and not by time limits.
enum class LearnedTimes : std::uint8_t { never, for_forecasts, always };

enum class PlacementScore : std::uint8_t { keep_gpus_usable, best_fit };

struct SchedulingConfig {
  // Empty lets every reported pool take work.
  std::vector<PoolConfig> pools;
  std::map<std::string, PriorityClass, std::less<>> priority_classes{
      {"armada-default", {.priority = 1000}},
      {"armada-preemptible", {.priority = 1000, .preemptible = true}},
      {"armada-resilient", {.priority = 1000}}};
  std::string default_priority_class = "armada-default";
  std::map<std::string, std::vector<Taint>, std::less<>> well_known_node_types;
  // Resources that are known even before a node reports them.
  std::vector<std::string> supported_resources{"cpu", "memory", "ephemeral-storage",
                                               "nvidia.com/gpu"};
  std::vector<FloatingResource> floating_resources;

  // An executor silent for this long gets no work.
  Duration executor_timeout = std::chrono::minutes(10);
  // An executor silent for this long loses its runs.
  Duration lease_timeout = std::chrono::hours(1);
  std::uint32_t max_unacknowledged_jobs_per_executor = 2500;
  std::uint32_t key_cache_size = 10'000;
  // Off on autoscaled sites, where the node that a job needs may not exist yet.
  bool reject_unschedulable_jobs = true;

  // Empty counts all that nodes offer.
  std::vector<std::string> fairness_resources;
  // Zero forgets past use at once.
  Duration usage_half_life{0};
  double protected_fraction_of_fair_share = 1;
  RateLimit rate_limit;
  RateLimit rate_limit_per_queue;
  FractionCaps max_fraction_per_round;

  bool reservations = true;
  double max_reserved_fraction = 1;
  BackfillOrder backfill_order = BackfillOrder::queue;
  // Zero lets an incomplete gang wait for ever.
  Duration incomplete_gang_timeout = std::chrono::hours(1);

  std::uint32_t max_retries = 3;
  Duration retry_backoff = std::chrono::seconds(1);
  Duration max_retry_backoff = std::chrono::minutes(5);
  bool retry_policies_enabled = false;
  std::uint32_t global_max_policy_retries = 20;
  std::string default_retry_policy;

  PlacementScore placement_score = PlacementScore::keep_gpus_usable;
  // Node labels, coarsest first.
  std::vector<std::string> topology_levels;
  // For a gang that prefers a level and does not say how long it would wait for it.
  Duration topology_wait{0};
  // A line's first job that has been passed over for so long gets the next reservation, whatever
  // fair share says. Zero turns that off.
  Duration starvation_timeout = std::chrono::hours(24);

  JobOrder job_order = JobOrder::oldest_first;
  // A job never stands behind a cheaper one that was submitted more than this long after it.
  Duration max_overtaking = std::chrono::hours(24);
  LearnedTimes learned_times = LearnedTimes::for_forecasts;

  NodeHealthConfig node_health;
};

}  // namespace berth
