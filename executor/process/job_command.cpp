#include "executor/process/job_command.h"

#include <cstdlib>
#include <set>
#include <vector>

#include <fmt/ranges.h>

#include "executor/run_environment.h"
#include "spec/documents/names.h"
#include "spec/wire/pod_request.h"

namespace berth::executor {
namespace {

// A gang stays within one cluster, and this cluster is one host.
constexpr const char* this_host = "127.0.0.1";
// Linux's limit on one argument or variable. It also stops variables that each double the last.
constexpr std::size_t max_argument_bytes = 128 << 10;

const spec::core::PodSpec& leased_pod(const v1::RunLease& lease) {
  return lease.lease().job().mainobject().pod_spec().pod_spec();
}

// The KEY of "PREFIX['KEY']".
std::optional<std::string> subscript_of(std::string_view path, const std::string& prefix) {
  const std::string opening = prefix + "['";
  if (!path.starts_with(opening)) return std::nullopt;
  path.remove_prefix(opening.size());
  if (!path.ends_with("']")) return std::nullopt;
  return std::string(path.substr(0, path.size() - 2));
}

std::string entry_or_empty(const google::protobuf::Map<std::string, std::string>& entries,
                           const std::string& key) {
  const auto entry = entries.find(key);
  return entry == entries.end() ? "" : entry->second;
}

std::optional<std::string> pod_field(const v1::RunLease& lease, const std::string& path) {
  const armadaevents::SubmitJob& job = lease.lease().job();
  if (path == "metadata.name") return spec::pod_name(job.job_id());
  if (path == "metadata.namespace") return job.objectmeta().namespace_();
  if (path == "metadata.uid") return lease.lease().job_run_id();
  if (path == "spec.nodeName") return lease.node();
  if (path == "status.podIP" || path == "status.hostIP") return this_host;
  if (const auto key = subscript_of(path, "metadata.labels")) {
    return entry_or_empty(job.objectmeta().labels(), *key);
  }
  if (const auto key = subscript_of(path, "metadata.annotations")) {
    return entry_or_empty(job.objectmeta().annotations(), *key);
  }
  return std::nullopt;
}

Status set_variables(const v1::RunLease& lease, const spec::core::Container& container,
                     std::map<std::string, std::string>& variables) {
  for (const auto& source : container.envfrom()) {
    if (source.secretref().optional() || source.configmapref().optional()) continue;
    return invalid(
        "envFrom, which --secret sets, needs a Kubernetes cluster; give the variables in env or "
        "with --env");
  }
  for (const spec::core::EnvVar& variable : container.env()) {
    const auto& source = variable.valuefrom();
    if (source.secretkeyref().optional() || source.configmapkeyref().optional()) continue;
    const auto value = variable.has_valuefrom() ? pod_field(lease, source.fieldref().fieldpath())
                                                : expand_variables(variable.value(), variables);
    if (!value) {
      return invalid("the valueFrom of variable {} needs a Kubernetes cluster; give it a value",
                     variable.name());
    }
    if (value->size() >= max_argument_bytes) {
      return invalid("variable {} is longer than the 128Ki that Linux allows", variable.name());
    }
    variables[variable.name()] = *value;
  }
  return {};
}

// All gangs share this host's ports. These lie below those that Linux hands out by itself.
std::uint16_t leader_port(const v1::RunLease& lease) {
  const RunId attempt = parse_run_id(lease.gang().leader_run_id()).value_or(RunId{});
  return 20'000 + attempt.low % 12'000;
}

std::optional<std::string> attached_file(const v1::RunLease& lease, const std::string& word,
                                         const std::filesystem::path& files) {
  const std::filesystem::path path(word);
  const std::string key =
      fmt::format("{}{}", spec::annotation::file_prefix, path.filename().string());
  if (path.parent_path() != spec::attached_files_folder ||
      !lease.lease().job().objectmeta().annotations().contains(key)) {
    return std::nullopt;
  }
  return files / path.filename();
}

std::filesystem::path choose_directory(const v1::RunLease& lease,
                                       const std::filesystem::path& scratch) {
  const std::string& named = leased_pod(lease).containers(0).workingdir();
  const std::string typed_in = entry_or_empty(lease.lease().job().objectmeta().annotations(),
                                              spec::annotation::local_directory);
  std::error_code ignored;
  const bool is_here = std::filesystem::is_directory(typed_in, ignored);
  const std::filesystem::path base = is_here ? std::filesystem::path(typed_in) : scratch;
  return named.empty() ? base : base / named;
}

}  // namespace

Result<os::Command> to_command(const v1::RunLease& lease, const std::filesystem::path& scratch,
                               const std::filesystem::path& files) {
  if (leased_pod(lease).containers().empty()) return invalid("the pod has no container");
  const spec::core::Container& container = leased_pod(lease).containers(0);

  os::Command command;
  command.inherit_environment = false;
  command.directory = choose_directory(lease, scratch);
  for (auto& [name, value] : run_variables(lease, {this_host, leader_port(lease)}))
    command.environment[name] = value;
  BERTH_TRY(set_variables(lease, container, command.environment));
  for (const auto* words : {&container.command(), &container.args()}) {
    for (const std::string& word : *words) {
      command.arguments.push_back(
          attached_file(lease, word, files).value_or(expand_variables(word, command.environment)));
    }
  }
  if (command.arguments.empty()) {
    return invalid(
        "container {} has no command, and the process backend does not read images; "
        "give it a command",
        container.name());
  }
  // Only now, since Kubernetes does not expand an image's own variables either.
  command.environment.merge(inherited_variables());
  return command;
}

void point_names_at_this_host(std::vector<v1::RunLease>& leases) {
  std::set<std::string, std::less<>> names;
  for (const v1::RunLease& lease : leases) {
    if (!lease.lease().job().objectmeta().annotations().contains(
            spec::annotation::headless_service))
      continue;
    const spec::core::PodSpec& pod = leased_pod(lease);
    names.insert(pod.subdomain().empty() ? pod.hostname() : pod.hostname() + "." + pod.subdomain());
  }
  for (v1::RunLease& lease : leases) {
    auto& pod = *lease.mutable_lease()
                     ->mutable_job()
                     ->mutable_mainobject()
                     ->mutable_pod_spec()
                     ->mutable_pod_spec();
    if (names.empty() || pod.containers().empty()) return;
    for (spec::core::EnvVar& variable : *pod.mutable_containers(0)->mutable_env()) {
      const std::string_view host =
          std::string_view(variable.value()).substr(0, variable.value().find(':'));
      if (!host.empty() && names.contains(host))
        variable.mutable_value()->replace(0, host.size(), this_host);
    }
  }
}

std::string skipped_parts_notice(const v1::RunLease& lease) {
  const spec::core::PodSpec& pod = leased_pod(lease);
  std::vector<std::string_view> names;
  for (const auto& container : pod.initcontainers()) names.emplace_back(container.name());
  for (int i = 1; i < pod.containers_size(); ++i) names.emplace_back(pod.containers(i).name());
  std::string notice;
  if (!names.empty()) {
    notice = fmt::format("berth: the process backend runs only the first container, not {}\n",
                         fmt::join(names, ", "));
  }
  for (const spec::core::Volume& volume : pod.volumes()) {
    const auto& source = volume.volumesource();
    if (!source.has_persistentvolumeclaim() && !source.has_secret()) continue;
    notice += fmt::format("berth: the process backend does not mount {}\n",
                          source.has_secret() ? source.secret().secretname()
                                              : source.persistentvolumeclaim().claimname());
  }
  return notice;
}

std::string expand_variables(std::string_view text,
                             const std::map<std::string, std::string>& variables) {
  std::string expanded;
  while (!text.empty()) {
    const std::size_t close = text.starts_with("$(") ? text.find(')') : std::string_view::npos;
    if (close == std::string_view::npos) {
      expanded += text.front();
      text.remove_prefix(text.starts_with("$$") ? 2 : 1);
      continue;
    }
    const auto known = variables.find(std::string(text.substr(2, close - 2)));
    const bool replace = known != variables.end() && expanded.size() < max_argument_bytes;
    expanded += replace ? known->second : text.substr(0, close + 1);
    text.remove_prefix(close + 1);
  }
  return expanded;
}

std::map<std::string, std::string> inherited_variables() {
  std::map<std::string, std::string> variables;
  for (const char* name : {"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR",
                           "LD_LIBRARY_PATH", "CUDA_DEVICE_ORDER"}) {
    if (const char* value = std::getenv(name)) variables[name] = value;
  }
  return variables;
}

}  // namespace berth::executor
