#include "executor/appwrapper/capacity_metric.h"

#include "os/clock.h"
#include "os/pause.h"

namespace berth::executor {
namespace {

constexpr const char* capacity_path =
    "/apis/external.metrics.k8s.io/v1beta1/namespaces/default/cluster-external-metric";
constexpr Duration capacity_period = std::chrono::seconds(2);
constexpr Duration capacity_lifetime = std::chrono::seconds(10);
// An adapter that has stopped measuring may go on serving its last figure.
constexpr Duration oldest_capacity = std::chrono::minutes(5);

using Capacity = std::map<std::string, Amount>;

// The label `cluster` names the resource. CPUs come in thousandths.
std::optional<Capacity> read_capacity(const kube::Object& page) {
  Capacity room;
  for (const std::string_view name : {resource::cpu, resource::memory, resource::gpu}) {
    room[std::string(name)] = Amount{1} << 60;
  }
  bool has_figure = false;
  for (const kube::Value item : page["items"]) {
    const std::string_view label = item["metricLabels"]["cluster"].text();
    const auto entry = room.find(std::string(label == "gpu" ? resource::gpu : label));
    const Result<Quantity> value = parse_quantity(item["value"].text());
    const Time measured = kube::time_of(item["timestamp"]);
    if (entry == room.end() || !value ||
        (measured != Time{} && os::now() - measured > oldest_capacity)) {
      continue;
    }
    const Wide amount = value->nanos * (label == "gpu" ? 1000 : 1) / nanos_per_unit;
    entry->second = static_cast<Amount>(std::clamp<Wide>(amount, 0, entry->second));
    has_figure = true;
  }
  return has_figure ? std::optional(room) : std::nullopt;
}

}  // namespace

void follow_capacity_metric(const kube::Client& client, BackendEvents& events,
                            const std::stop_token& stop) {
  Time read_at;
  do {
    const auto page =
        client.call({.path = capacity_path, .timeout = capacity_lifetime, .stop = stop});
    std::optional<Capacity> room = page ? read_capacity(*page) : std::nullopt;
    if (room) read_at = os::now();
    if (room || os::now() - read_at > capacity_lifetime) events.room_changed(std::move(room));
  } while (os::pause(capacity_period, stop));
}

}  // namespace berth::executor
