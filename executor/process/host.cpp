#include "executor/process/host.h"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>

#include <fmt/ranges.h>

#include "model/text.h"
#include "spec/documents/names.h"
#include "spec/wire/pod_request.h"
#include "spec/wire/wire_values.h"

namespace berth::executor {
namespace {

constexpr const char* visible_gpus_variable = "CUDA_VISIBLE_DEVICES";
// As a kubelet has it.
constexpr Amount host_pod_slots = 110;
constexpr Amount most_host_gpus = 1024;

Amount in_units(std::string_view resource, std::size_t wholes) {
  return static_cast<Amount>(wholes) * units_per_whole(resource);
}

std::size_t whole_gpus(Amount amount) {
  const Amount one = units_per_whole(resource::gpu);
  return (std::min(amount, most_host_gpus * one) + one - 1) / one;
}

std::size_t count_usable_cpus() {
  cpu_set_t cpus;
  if (::sched_getaffinity(0, sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
  return ::sysconf(_SC_NPROCESSORS_ONLN);
}

std::vector<std::string> numbered_gpus(std::size_t count) {
  std::vector<std::string> devices(count);
  for (std::size_t i = 0; i < count; ++i) devices[i] = std::to_string(i);
  return devices;
}

std::vector<std::string> find_gpus() {
  if (const char* visible = std::getenv(visible_gpus_variable)) {
    return std::string_view(visible).starts_with('-') ? numbered_gpus(0) : split_list(visible);
  }
  std::size_t count = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/dev", ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("nvidia") && name.size() > 6 &&
        name.find_first_not_of("0123456789", 6) == std::string::npos) {
      ++count;
    }
  }
  return numbered_gpus(count);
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

void GpuAssigner::assign(v1::RunLease& lease) {
  auto& pod = *lease.mutable_lease()
                   ->mutable_job()
                   ->mutable_mainobject()
                   ->mutable_pod_spec()
                   ->mutable_pod_spec();
  if (devices_.empty() || pod.containers().empty()) return;

  // The least used, not the unused: runs that ask for parts of a GPU must share one.
  std::map<std::string, int> users;
  for (const auto& [run_id, devices] : held_) {
    for (const std::string& device : devices) ++users[device];
  }
  std::vector<std::string> chosen = devices_;
  std::ranges::stable_sort(chosen, {}, [&](const std::string& device) { return users[device]; });
  const Amount wanted = spec::effective_request(pod).value_or(ResourceList()).get(resource::gpu);
  chosen.resize(std::min(whole_gpus(wanted), chosen.size()));

  auto& variables = *pod.mutable_containers(0)->mutable_env();
  spec::core::EnvVar& variable = *variables.Add();
  variable.set_name(visible_gpus_variable);
  variable.set_value(fmt::format("{}", fmt::join(chosen, ",")));
  std::rotate(variables.pointer_begin(), variables.pointer_end() - 1, variables.pointer_end());
  held_[lease.lease().job_run_id()] = std::move(chosen);
}

void GpuAssigner::adopt(const v1::RunLease& lease) {
  const auto& containers = lease.lease().job().mainobject().pod_spec().pod_spec().containers();
  if (containers.empty() || containers[0].env().empty()) return;
  const spec::core::EnvVar& first = containers[0].env(0);
  if (first.name() == visible_gpus_variable) {
    held_[lease.lease().job_run_id()] = split_list(first.value());
  }
}

Host describe_host(const ProcessOptions& options) {
  Host host{.gpus = find_gpus()};
  ResourceList resources = measure_host(options.state_directory, host.gpus.size());
  for (const auto& [name, amount] : options.resources) resources.set(name, amount);
  const std::size_t gpus = whole_gpus(resources.get(resource::gpu));
  if (gpus > host.gpus.size()) host.gpus = numbered_gpus(gpus);
  host.gpus.resize(gpus);

  utsname system{};
  ::uname(&system);
  executorapi::NodeInfo& node = host.node;
  node.set_name(options.node_name.empty() ? host_name() : options.node_name);
  (*node.mutable_labels())[spec::label::hostname] = node.name();
  (*node.mutable_labels())["kubernetes.io/os"] = "linux";
  (*node.mutable_labels())["kubernetes.io/arch"] = kubernetes_architecture(system.machine);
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
