#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/period.h"
#include "model/resources.h"

namespace berth {

// Parts of a pool, from 0 to 1, by resource name.
using Fractions = std::map<std::string, double, std::less<>>;

// A pool's own entry replaces the general one.
struct FractionCaps {
  Fractions in_any_pool;
  std::map<std::string, Fractions, std::less<>> by_pool;
};

// A plain amount that runs hold together, whatever their class: a limit or a guarantee.
struct AmountCap {
  std::string resource;
  Amount amount = 0;
  // Empty means the sum over all pools.
  std::string pool;

  bool operator==(const AmountCap&) const = default;
};

struct Budget {
  std::string resource;
  // In `units_per_counted` of the resource.
  double hours = 0;
  Period per = Period::month;
};

constexpr std::size_t most_queue_levels = 8;

// What scheduling needs to know of a queue.
struct QueueSpec {
  std::string name;
  // At least 1. The queue's weight is its reciprocal.
  double priority_factor = 1;
  bool cordoned = false;
  // Caps across classes.
  Fractions fraction_caps;
  // Each replaces the class's own cap.
  std::map<std::string, FractionCaps, std::less<>> caps_by_class;
  std::vector<AmountCap> amount_caps;
  std::vector<std::string> retry_policies;
  // Empty at the top of the tree.
  std::string parent;
  std::vector<AmountCap> guarantees;
  // What each user may hold.
  std::vector<AmountCap> user_caps;
  bool share_by_user = false;
  std::vector<Budget> budgets;
  // Empty allows all. A job is held to it when it is submitted.
  std::vector<std::string> allowed_classes;
};

struct RetryRule {
  bool retry = false;
  std::string category;
  // Empty matches any.
  std::string subcategory;
  bool avoid_same_node = false;
  // At most one of these is set.
  double memory_factor = 0;
  Amount memory_increase = 0;
};

// Says which failed runs are tried again. The first rule that matches decides.
struct RetryPolicy {
  std::string name;
  std::uint32_t retry_limit = 0;
  bool retry_by_default = false;
  std::vector<RetryRule> rules;
};

}  // namespace berth
