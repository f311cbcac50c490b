#include "executor/gpus/holders.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "kube/object.h"
#include "model/text.h"

namespace berth::executor {

GpuHolding holding_of(const v1::RunLease& lease) {
  GpuHolding holding{.node = lease.node(), .part = lease.gpu_part()};
  if (holding.part > 0 && !lease.gpus().empty()) holding.index = lease.gpus(0);
  return holding;
}

std::string to_annotation(const GpuHolding& holding) {
  std::vector<std::string> devices;
  for (const std::string& device : holding.devices) devices.push_back(kube::json_string(device));
  std::string json = fmt::format(R"({{"devices":[{}])", fmt::join(devices, ","));
  if (!holding.name_space.empty())
    json += R"(,"namespace":)" + kube::json_string(holding.name_space);
  if (holding.part > 0) json += fmt::format(R"(,"part":{})", holding.part);
  if (holding.index) json += fmt::format(R"(,"index":{})", *holding.index);
  return json + "}";
}

GpuHolding read_holding(std::string_view annotation, std::string node) {
  GpuHolding holding{.node = std::move(node)};
  if (annotation.empty()) return holding;
  const Result<kube::Object> given = kube::Object::parse(annotation);
  if (!given) return holding;
  holding.part = to_number<std::uint32_t>((*given)["part"].text()).value_or(0);
  holding.index = to_number<std::uint32_t>((*given)["index"].text());
  holding.name_space = (*given)["namespace"].text();
  for (const kube::Value device : (*given)["devices"]) holding.devices.emplace_back(device.text());
  return holding;
}

void GpuHolders::add(const std::string& run_id, GpuHolding holding) {
  if (holding.devices.empty() || !node_of_run_.try_emplace(run_id, holding.node).second) return;
  auto& on_node = holdings_[holding.node];
  on_node[run_id] = std::move(holding);
}

std::optional<GpuHolding> GpuHolders::remove(const std::string& run_id) {
  const auto node = node_of_run_.extract(run_id);
  if (!node) return std::nullopt;
  auto& on_node = holdings_.at(node.mapped());
  GpuHolding holding = std::move(on_node.extract(run_id).mapped());
  if (on_node.empty()) holdings_.erase(node.mapped());
  return holding;
}

std::vector<std::string> GpuHolders::shared_with(const GpuHolding& arriving) const {
  const auto on_node = holdings_.find(arriving.node);
  if (!arriving.index || on_node == holdings_.end()) return {};
  for (const auto& [run_id, other] : on_node->second) {
    if (other.index == arriving.index && other.name_space == arriving.name_space) {
      return other.devices;
    }
  }
  return {};
}

std::size_t GpuHolders::count(const std::string& node, const std::string& device) const {
  const auto on_node = holdings_.find(node);
  if (on_node == holdings_.end()) return 0;
  return std::ranges::count_if(on_node->second, [&](const auto& entry) {
    return std::ranges::count(entry.second.devices, device) > 0;
  });
}

}  // namespace berth::executor
