#include "executor/pods/pod_warnings.h"

#include <algorithm>

#include "model/text.h"

namespace berth::executor {

Result<std::vector<PodWarning>> read_warnings(const kube::Client& client, const PodState& pod,
                                              const std::stop_token& stop) {
  constexpr std::size_t most_warning_bytes = 500;
  const Result<kube::Object> page = client.call(
      {.path = kube::events.path(pod.name_space),
       .query = {{"fieldSelector", "type=Warning,involvedObject.uid=" + pod.uid}, {"limit", "500"}},
       .timeout = std::chrono::seconds(10),
       .stop = stop});
  if (!page) return fail(page.error());
  std::vector<kube::Value> events;
  for (const kube::Value event : (*page)["items"]) {
    // What once kept the pod from a node is in its way no longer.
    if (!pod.is_bound || event["reason"].text() != "FailedScheduling") events.push_back(event);
  }
  std::ranges::stable_sort(events, {},
                           [](kube::Value event) { return kube::time_of(event["lastTimestamp"]); });
  std::vector<PodWarning> warnings;
  for (const kube::Value event : events) {
    std::string message = clean_text(event["message"].text(), most_warning_bytes);
    std::erase_if(warnings, [&](const PodWarning& earlier) { return earlier.message == message; });
    warnings.push_back({kube::text_of(event["reason"]), std::move(message)});
  }
  return warnings;
}

}  // namespace berth::executor
