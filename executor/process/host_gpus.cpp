#include "executor/process/host_gpus.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include <fmt/ranges.h>

#include "executor/gpus/pod_gpus.h"
#include "model/text.h"
#include "os/subprocess.h"

namespace berth::executor {
namespace {

constexpr const char* visible_gpus_variable = "CUDA_VISIBLE_DEVICES";
constexpr Amount most_host_gpus = 1024;
constexpr Duration nvidia_smi_patience = std::chrono::seconds(10);

std::vector<std::string> numbered_gpus(std::size_t count) {
  std::vector<std::string> devices(count);
  for (std::size_t i = 0; i < count; ++i) devices[i] = std::to_string(i);
  return devices;
}

std::size_t count_gpu_files() {
  std::size_t count = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/dev", ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("nvidia") && name.size() > 6 &&
        name.find_first_not_of("0123456789", 6) == std::string::npos) {
      ++count;
    }
  }
  return count;
}

// CUDA ignores a negative number and all that follows it.
std::vector<std::string> read_visible_gpus(std::string_view list) {
  std::vector<std::string> devices = split_list(list);
  devices.erase(std::ranges::find_if(devices, [](const auto& name) { return name[0] == '-'; }),
                devices.end());
  return devices;
}

// Unless told otherwise, CUDA numbers GPUs by speed, so a number may mean any of nvidia-smi's.
bool may_name_gpu(const std::string& device, const std::string& index, const std::string& uuid) {
  if (!to_number<unsigned>(device)) return uuid.starts_with(device);
  const char* order = std::getenv("CUDA_DEVICE_ORDER");
  return device == index || order == nullptr || std::string_view(order) != "PCI_BUS_ID";
}

}  // namespace

Result<HostGpus> find_host_gpus(std::optional<Amount> offered) {
  const char* visible = std::getenv(visible_gpus_variable);
  HostGpus gpus{.devices = visible == nullptr ? numbered_gpus(count_gpu_files())
                                              : read_visible_gpus(visible)};
  gpus.has_any = visible != nullptr || !gpus.devices.empty() || offered.value_or(0) > 0;
  if (!offered) return gpus;
  const std::size_t count = (std::min(*offered, most_host_gpus * one_gpu) + one_gpu - 1) / one_gpu;
  if (count > gpus.devices.size()) {
    if (visible != nullptr && !gpus.devices.empty()) {
      return invalid("--resources offers {} GPUs, but {} names {}; offer fewer, or name more",
                     count, visible_gpus_variable, gpus.devices.size());
    }
    gpus.devices = numbered_gpus(count);
  }
  gpus.devices.resize(count);
  return gpus;
}

std::int64_t measure_gpu_memory_mib(const std::vector<std::string>& devices) {
  if (devices.empty()) return 0;
  const Result<os::Captured> listed =
      os::run_and_capture({.arguments = {"nvidia-smi", "--query-gpu=index,uuid,memory.total",
                                         "--format=csv,noheader,nounits"}},
                          nvidia_smi_patience);
  if (!listed || listed->exit.code != 0) return 0;
  std::optional<std::int64_t> least;
  for (const std::string& line : split_list(listed->output, '\n')) {
    const std::vector<std::string> fields = split_list(line);
    const auto is_this = [&](const auto& name) { return may_name_gpu(name, fields[0], fields[1]); };
    if (fields.size() != 3 || std::ranges::none_of(devices, is_this)) continue;
    const std::int64_t memory = to_number<std::int64_t>(fields[2]).value_or(0);
    least = std::min(least.value_or(memory), memory);
  }
  return least.value_or(0);
}

// An index is a place in the list. Only a run from an earlier release, or from before the list
// changed, can be in the way there.
std::vector<std::string> GpuAssigner::choose(const v1::RunLease& lease) const {
  std::vector<std::string> chosen = holders_.shared_with(holding_of(lease));
  if (!chosen.empty()) return chosen;
  std::vector<std::uint32_t> places(gpus_.devices.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, {}, [&](std::uint32_t place) {
    return std::pair(holders_.count(lease.node(), gpus_.devices[place]),
                     std::ranges::count(lease.gpus(), place) == 0);
  });
  const auto wanted = count_gpus(lease.lease().job().mainobject().pod_spec().pod_spec());
  places.resize(std::min<std::size_t>(wanted, places.size()));
  for (const std::uint32_t place : places) chosen.push_back(gpus_.devices[place]);
  return chosen;
}

void GpuAssigner::assign(v1::RunLease& lease) {
  auto& pod = *lease.mutable_lease()
                   ->mutable_job()
                   ->mutable_mainobject()
                   ->mutable_pod_spec()
                   ->mutable_pod_spec();
  if (!gpus_.has_any || pod.containers().empty()) return;
  const std::vector<std::string> chosen = choose(lease);
  auto& variables = *pod.mutable_containers(0)->mutable_env();
  spec::core::EnvVar& variable = *variables.Add();
  variable.set_name(visible_gpus_variable);
  variable.set_value(fmt::format("{}", fmt::join(chosen, ",")));
  std::rotate(variables.pointer_begin(), variables.pointer_end() - 1, variables.pointer_end());
  adopt(lease);
}

void GpuAssigner::adopt(const v1::RunLease& lease) {
  const auto& containers = lease.lease().job().mainobject().pod_spec().pod_spec().containers();
  if (containers.empty() || containers[0].env().empty()) return;
  const spec::core::EnvVar& first = containers[0].env(0);
  if (first.name() != visible_gpus_variable) return;
  GpuHolding holding = holding_of(lease);
  holding.devices = split_list(first.value());
  holders_.add(lease.lease().job_run_id(), std::move(holding));
}

}  // namespace berth::executor
