#include "executor/process/job_command.h"

#include <cstdlib>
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
    return invalid("envFrom needs a Kubernetes cluster; give the variables in env");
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

Result<os::Command> to_command(const v1::RunLease& lease, const std::filesystem::path& scratch) {
  if (leased_pod(lease).containers().empty()) return invalid("the pod has no container");
  const spec::core::Container& container = leased_pod(lease).containers(0);

  os::Command command;
  command.inherit_environment = false;
  command.directory = choose_directory(lease, scratch);
  for (auto& [name, value] : run_variables(lease, this_host)) command.environment[name] = value;
  BERTH_TRY(set_variables(lease, container, command.environment));
  for (const auto* words : {&container.command(), &container.args()}) {
    for (const std::string& word : *words) {
      command.arguments.push_back(expand_variables(word, command.environment));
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

std::string skipped_containers_notice(const v1::RunLease& lease) {
  const spec::core::PodSpec& pod = leased_pod(lease);
  std::vector<std::string_view> names;
  for (const auto& container : pod.initcontainers()) names.emplace_back(container.name());
  for (int i = 1; i < pod.containers_size(); ++i) names.emplace_back(pod.containers(i).name());
  if (names.empty()) return {};
  return fmt::format("berth: the process backend runs only the first container, not {}\n",
                     fmt::join(names, ", "));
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
  for (const char* name :
       {"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "TMPDIR", "LD_LIBRARY_PATH"}) {
    if (const char* value = std::getenv(name)) variables[name] = value;
  }
  return variables;
}

}  // namespace berth::executor
