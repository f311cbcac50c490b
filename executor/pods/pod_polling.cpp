#include "executor/pods/pod_polling.h"

#include <algorithm>

#include "os/clock.h"
#include "os/pause.h"

namespace berth::executor {
namespace {

constexpr Duration polling_tick{500};
constexpr std::size_t visits_per_tick = 5;
constexpr Duration shortest_interval = std::chrono::seconds(5);
constexpr Duration longest_interval = std::chrono::minutes(1);

}  // namespace

void poll_pods(const OwnPods& pods,
               const std::function<std::optional<Time>(const PodState&)>& first_due,
               const std::function<void(const PodState&)>& visit, const std::stop_token& stop) {
  absl::flat_hash_map<std::string, Time> next_visits;
  while (os::pause(polling_tick, stop)) {
    const Time now = os::now();
    std::vector<std::pair<Time, std::string>> overdue;
    pods.for_each([&](const PodState& pod) {
      const std::optional<Time> first = first_due(pod);
      if (!first) return;
      const auto next = next_visits.find(pod.run_id);
      const Time due = next == next_visits.end() ? *first : next->second;
      if (due > now) return;
      overdue.emplace_back(due, pod.run_id);
      std::ranges::sort(overdue);
      if (overdue.size() > visits_per_tick) overdue.pop_back();
    });
    for (const auto& [due, run_id] : overdue) {
      const std::optional<PodState> pod = pods.find(run_id);
      if (!pod) continue;
      next_visits[run_id] =
          now + std::clamp((now - pod->created_at) / 10, shortest_interval, longest_interval);
      visit(*pod);
    }
    absl::erase_if(next_visits, [&](const auto& entry) {
      return entry.second < now && !pods.is_watched(entry.first);
    });
  }
}

}  // namespace berth::executor
