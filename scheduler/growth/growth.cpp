#include "scheduler/growth/growth.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

constexpr Duration survey_period = std::chrono::seconds(1);
// Jobs that rounds have yet to reach may find free nodes, but some sites are never at rest.
constexpr Duration patience_for_rest = std::chrono::seconds(10);

}  // namespace

void Growth::follow_round(bool is_at_rest) {
  const Time now = parts_.capacity.now();
  if (!stale_since_) stale_since_ = now;
  if (now < surveyed_at_ + survey_period) return;
  if (!is_at_rest && now < *stale_since_ + patience_for_rest) return;
  surveyed_at_ = now;
  stale_since_.reset();
  requests_.review();
  by_lane_ = survey_demand(parts_, requests_);
  for (NodeDemand& demand : requests_.take_news()) demands_.push_back(std::move(demand));
}

std::optional<Time> Growth::next_wakeup() const {
  if (parts_.capacity.templates().empty()) return std::nullopt;
  return stale_since_ ? surveyed_at_ + survey_period : requests_.next_change();
}

void Growth::fail(std::string_view cluster, std::string_view name, std::string reason) {
  requests_.fail(cluster, name, std::move(reason));
  if (!stale_since_) stale_since_ = parts_.capacity.now();
}

void Growth::resend_to(const std::string& cluster) {
  if (parts_.capacity.templates().empty()) return;
  requests_.forget_told(cluster);
  if (!stale_since_) stale_since_ = parts_.capacity.now();
}

}  // namespace berth::scheduler
