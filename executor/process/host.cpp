#include "executor/process/host.h"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <cctype>

#include "model/text.h"
#include "spec/documents/names.h"
#include "spec/wire/wire_values.h"

namespace berth::executor {
namespace {

// As a kubelet has it.
constexpr Amount host_pod_slots = 110;

Amount in_units(std::string_view resource, std::size_t wholes) {
  return static_cast<Amount>(wholes) * units_per_whole(resource);
}

std::size_t count_usable_cpus() {
  cpu_set_t cpus;
  if (::sched_getaffinity(0, sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
  return ::sysconf(_SC_NPROCESSORS_ONLN);
}

ResourceList measure_host(const std::filesystem::path& disk, std::size_t gpus) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(disk, error);
  return {{resource::cpu, in_units(resource::cpu, count_usable_cpus())},
          {resource::memory, ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE)},
          {resource::storage, error ? 0 : static_cast<Amount>(space.capacity)},
          {resource::gpu, in_units(resource::gpu, gpus)},
          {resource::pods, in_units(resource::pods, host_pod_slots)}};
}

std::string kubernetes_architecture(std::string_view machine) {
  if (machine == "x86_64") return "amd64";
  if (machine == "aarch64") return "arm64";
  return std::string(machine);
}

}  // namespace

Result<Host> describe_host(const ProcessOptions& options) {
  const auto offered = options.resources.find(std::string(resource::gpu));
  Host host;
  BERTH_ASSIGN(host.gpus,
               find_host_gpus(offered == options.resources.end() ? std::nullopt
                                                                 : std::optional(offered->second)));
  ResourceList resources = measure_host(options.state_directory, host.gpus.devices.size());
  for (const auto& [name, amount] : options.resources) resources.set(name, amount);

  utsname system{};
  ::uname(&system);
  executorapi::NodeInfo& node = host.node;
  node.set_name(options.node_name.empty() ? host_name() : options.node_name);
  (*node.mutable_labels())[spec::label::hostname] = node.name();
  (*node.mutable_labels())["kubernetes.io/os"] = "linux";
  (*node.mutable_labels())["kubernetes.io/arch"] = kubernetes_architecture(system.machine);
  if (const std::int64_t memory = measure_gpu_memory_mib(host.gpus.devices); memory > 0) {
    (*node.mutable_labels())[std::string(gpu_memory_label)] = std::to_string(memory);
  }
  spec::set_quantities(*node.mutable_total_resources(), resources);
  *node.mutable_allocatable_resources() = node.total_resources();
  return host;
}

std::string host_name() {
  std::array<char, 256> buffer{};
  ::gethostname(buffer.data(), buffer.size() - 1);
  const std::string name = lower_case(buffer.data());
  return spec::is_dns_subdomain(name) && spec::is_label_value(name) ? name : "localhost";
}

}  // namespace berth::executor
