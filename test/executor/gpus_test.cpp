#include "executor/gpus/dra_devices.h"
#include "executor/kubernetes/usage_sampler.h"
#include "support/catch.h"

namespace berth::executor::testing {
namespace {

// Two GPUs that can be cut into MIG slices, and a third that is tainted.
constexpr const char* partitionable_slice = R"({"metadata": {"uid": "s"}, "spec": {
  "driver": "d", "nodeName": "n", "pool": {"name": "p", "generation": 1}, "devices": [
    {"name": "gpu-0", "consumesCounters": [{"counterSet": "zero"}]},
    {"name": "gpu-1", "consumesCounters": [{"counterSet": "one"}]},
    {"name": "mig-1", "consumesCounters": [{"counterSet": "one"}],
     "attributes": {"d/type": {"string": "mig"}}},
    {"name": "gpu-2", "taints": [{"effect": "NoSchedule"}]}]}})";

std::string exporter_line(const std::string& pod, int percent) {
  return fmt::format("DCGM_FI_DEV_GPU_UTIL{{namespace=\"ns\",pod=\"{}\"}} {}\n", pod, percent);
}

}  // namespace

TEST_CASE("A foreign claim takes the GPU that it has, or has a slice of, unless it only watches") {
  const auto [result, taken] = GENERATE(table<std::string, std::string>({
      {R"("driver": "d", "device": "gpu-0")", "gpu-0"},
      {R"("driver": "d", "device": "mig-1")", "gpu-1"},
      {R"("driver": "d", "device": "gpu-0", "adminAccess": true)", ""},
      {R"("driver": "other", "device": "gpu-0")", ""},
  }));
  const auto claim = kube::Object::parse(
      R"({"metadata": {"uid": "c"}, "status": {"allocation": {"devices": {"results": [{"pool": "p",)" +
      result + "}]}}}}");
  DraDevices devices("d");
  DraDevices::Nodes changed;
  const auto foreign = [&] {
    std::string names;
    for (const Gpu& gpu : devices.of_node("n").devices) names += gpu.is_foreign ? gpu.name : "";
    return names;
  };

  devices.foreign_claim_changed(claim->root(), changed);
  devices.slice_changed(kube::Object::parse(partitionable_slice)->root(), changed);
  REQUIRE(devices.of_node("n").devices.size() == 3);
  CHECK_FALSE(devices.of_node("n").devices[2].is_healthy);
  CHECK(foreign() == taken);

  changed.clear();
  devices.foreign_claim_removed("c", changed);
  CHECK(foreign().empty());
  CHECK(changed.contains("n") == !taken.empty());
}

TEST_CASE("A shared GPU's figure is divided by the parts, unless each sharer has its own") {
  const auto [page, large, small] = GENERATE(table<std::string, double, double>({
      {exporter_line("small", 100), 0.75, 0.25},
      {exporter_line("large", 50) + exporter_line("small", 50), 0.375, 0.125},
      {exporter_line("large", 25) + exporter_line("small", 50), 0.25, 0.5},
  }));
  RunningPods running;
  for (const auto& [name, part] : {std::pair("large", 600U), std::pair("small", 200U)}) {
    running[{"ns", name}] = {.name_space = "ns",
                             .name = name,
                             .node = "n",
                             .gpus = {.part = part, .devices = {"claim"}}};
  }
  const std::map<PodName, GpuUse> use = read_gpu_use(page, running);
  CHECK(use.at({"ns", "large"}).at("") == large);
  CHECK(use.at({"ns", "small"}).at("") == small);
}

}  // namespace berth::executor::testing
