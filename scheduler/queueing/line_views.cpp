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
    Position in_lane = position;
    in_lane.delay_seconds = 0;
    const auto following = lane->jobs.upper_bound(in_lane);
    if (following != lane->jobs.end()) next.emplace(lane->in_line(*following), lane);
  }
  return jobs;
}

std::uint64_t count_ahead(const LaneTree& line, const Position& position, const Pool& pool) {
  std::uint64_t ahead = 0;
  line.any_of([&](const ListedLane& listed) {
    if (listed.first >= position) return true;
    const Lane& lane = *listed.lane;
    if (lane.verdict().in(pool) == nullptr) return false;
    const auto is_behind = [&](const Position& job) { return lane.in_line(job) >= position; };
    const std::uint64_t units =
        is_behind(*lane.jobs.rbegin())
            ? std::distance(lane.jobs.begin(), std::ranges::find_if(lane.jobs, is_behind))
            : lane.jobs.size();
    ahead += units * lane.verdict().charge.members;
    return false;
  });
  return ahead;
}

}  // namespace berth::scheduler
