#include "scheduler/queueing/line_views.h"

#include <map>

namespace berth::scheduler {

std::vector<JobInLine> first_in_line(const LaneTree& line, std::size_t count,
                                     const std::function<bool(const Lane&)>& counts) {
  // Each lane that has been reached, under its next job.
  std::map<Position, const Lane*> next;
  line.any_of([&](const ListedLane& listed) {
    if (counts(*listed.lane)) next.emplace(listed.first, listed.lane);
    return next.size() >= count;
  });
  std::vector<JobInLine> jobs;
  while (jobs.size() < count && !next.empty()) {
    const auto [position, lane] = *next.begin();
    next.erase(next.begin());
    jobs.push_back({position, lane});
    const auto following = lane->jobs.upper_bound(position);
    if (following != lane->jobs.end()) next.emplace(*following, lane);
  }
  return jobs;
}

std::uint64_t count_ahead(const LaneTree& line, const Position& position, const Pool& pool) {
  std::uint64_t ahead = 0;
  line.any_of([&](const ListedLane& listed) {
    if (listed.first >= position) return true;
    const absl::btree_set<Position>& jobs = listed.lane->jobs;
    if (listed.lane->verdict().in(pool) == nullptr) return false;
    const std::uint64_t units = *jobs.rbegin() < position
                                    ? jobs.size()
                                    : std::distance(jobs.begin(), jobs.lower_bound(position));
    ahead += units * listed.lane->verdict().charge.members;
    return false;
  });
  return ahead;
}

}  // namespace berth::scheduler
