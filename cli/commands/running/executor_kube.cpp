#include "cli/commands/running/executor_kube.h"

#include <algorithm>
#include <set>

#include "executor/kubernetes/options.h"
#include "model/text.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"

namespace berth::cli {

struct KubeFlags {
  std::vector<std::string> kubeconfigs;
  std::vector<std::string> clusters;
  std::string context;
  executor::KubeOptions options;
  // The first of these flags that was given.
  std::string given;
};

namespace {

Status read_namespaces(const std::string& list, std::vector<std::string>& namespaces) {
  if (split_list(list).empty()) return invalid("it names no namespace");
  for (const std::string& name : split_list(list)) {
    if (!spec::is_dns_label(name))
      return invalid("{} is not a namespace's name", spec::quote(name));
    if (std::ranges::count(namespaces, name) == 0) namespaces.push_back(name);
  }
  return {};
}

Status read_dcgm_pods(const std::string& text, executor::KubeOptions& options) {
  const std::size_t slash = text.find('/');
  options.dcgm_namespace = text.substr(0, slash);
  if (slash == std::string::npos || slash + 1 == text.size() ||
      !spec::is_dns_label(options.dcgm_namespace)) {
    return invalid("write it as NAMESPACE/SELECTOR, such as gpu-operator/app=nvidia-dcgm-exporter");
  }
  options.dcgm_selector = text.substr(slash + 1);
  return {};
}

void add_access_flags(Command& command, KubeFlags& flags) {
  executor::KubeOptions& options = flags.options;
  command
      .option("--kubeconfig", flags.kubeconfigs,
              "The cluster. appwrapper takes several, each as KUBECONFIG:NAME")
      .value("FILE")
      .by_default("$KUBECONFIG, the pod's service account, or ~/.kube/config");
  command.argument("KUBECONFIG", flags.clusters,
                   "appwrapper: a cluster to serve and its name, as KUBECONFIG:NAME");
  command.option("--kube-context", flags.context, "The kubeconfig's context").value("NAME");
  command
      .custom(
          "--namespace", "Use only these namespaces",
          [&options](const std::string& list) { return read_namespaces(list, options.namespaces); })
      .value("LIST")
      .repeats();
  command.flag("--impersonate", options.impersonate, "Create each job's objects as its submitter");
  command.flag("--adopt-armada-pods", options.adopt_armada_pods,
               "Take over the pods of Armada's executor, which this one replaces");
  command.option("--max-requests", options.max_requests, "The most calls to the API server at once")
      .value("N")
      .by_default(std::to_string(options.max_requests));
}

void add_pod_flags(Command& command, executor::KubeOptions& options) {
  const auto add_time = [&](const char* name, Duration& target, const char* help) {
    command.option(name, target, help).value("TIME").by_default(format_duration(target));
  };
  add_time("--pending-timeout", options.pending_timeout,
           "Give back a run whose pod is stuck pending this long");
  add_time("--image-pull-timeout", options.image_pull_timeout,
           "Fail a job whose image is refused for this long");
  add_time("--terminating-timeout", options.terminating_timeout,
           "Force a pod that outstays its grace period by this long");
  add_time("--finished-pod-ttl", options.finished_pod_ttl, "Delete a finished pod after this long");
  add_time("--sample-interval", options.sample_interval, "How often pods' use is sampled");
  command.option("--ingress-host-suffix", options.ingress_host_suffix, "Ends each ingress's host")
      .by_default(options.ingress_host_suffix);
  command
      .option("--ingress-cert-suffix", options.ingress_certificate_suffix,
              "Ends the name of its TLS secret")
      .by_default(options.ingress_certificate_suffix);
  command
      .custom("--dcgm-pods", "The DCGM exporter's pods, for GPU use",
              [&options](const std::string& text) { return read_dcgm_pods(text, options); })
      .value("NAMESPACE/SELECTOR");
  command.option("--dcgm-url", options.dcgm_urls, "A DCGM exporter's metrics page").value("URL");
}

void add_gpu_flags(Command& command, executor::KubeOptions& options) {
  command
      .custom("--gpu-sharing", "How jobs get parts of a GPU",
              [&options](const std::string& way) -> Status {
                options.gpu_sharing.reset();
                if (way == "dra") options.gpu_sharing = executor::GpuSource::dra;
                if (way == "hami") options.gpu_sharing = executor::GpuSource::hami;
                return {};
              })
      .one_of({"none", "dra", "hami"})
      .by_default("none");
  const auto add_name = [&](const char* flag, std::string& name, const char* help) {
    const auto read = [&name](const std::string& text) -> Status {
      if (!spec::is_dns_subdomain(text)) {
        return invalid("{} is not a name such as gpu.nvidia.com", spec::quote(text));
      }
      name = text;
      return {};
    };
    command.custom(flag, help, read).value("NAME").by_default(name);
  };
  add_name("--dra-driver", options.dra_driver, "The DRA driver whose devices are GPUs");
  add_name("--dra-device-class", options.dra_device_class, "The DeviceClass of its whole GPUs");
}

void add_growth_flag(Command& command, executor::KubeOptions& options) {
  command
      .custom("--node-templates", "kubernetes: the nodes that the cluster's autoscaler can add",
              [&options](const std::string& file) -> Status {
                BERTH_ASSIGN(options.growth, executor::GrowthSettings::read(file));
                return {};
              })
      .value("FILE");
}

// "FILE:NAME", unless all of it names a file.
std::pair<std::string, std::string> split_cluster(const std::string& text) {
  const std::size_t colon = text.rfind(':');
  std::error_code ignored;
  if (colon == std::string::npos || std::filesystem::exists(text, ignored)) return {text, ""};
  return {text.substr(0, colon), text.substr(colon + 1)};
}

Status refuse_node_templates(const executor::KubeOptions& options) {
  if (options.growth.templates.empty()) return {};
  return invalid("--node-templates is only for --backend kubernetes, since no other can add nodes");
}

Status check_kube_options(const executor::KubeOptions& options) {
  if (options.max_requests == 0 || options.max_requests > 1000) {
    return invalid("--max-requests must be from 1 to 1000");
  }
  if (options.pending_timeout < std::chrono::seconds(1))
    return invalid("--pending-timeout must be at least 1s");
  if (options.sample_interval < Duration(100))
    return invalid("--sample-interval must be at least 100ms");
  for (const std::string& url : options.dcgm_urls) {
    if (url.starts_with("http://") || url.starts_with("https://")) continue;
    return invalid("--dcgm-url {} must start with http:// or https://", spec::quote(url));
  }
  return {};
}

}  // namespace

const KubeFlags& add_kube_flags(Command& command) {
  auto& flags = command.keep<KubeFlags>();
  const std::size_t first = command.options.size();
  add_access_flags(command, flags);
  add_pod_flags(command, flags.options);
  add_gpu_flags(command, flags.options);
  add_growth_flag(command, flags.options);
  for (std::size_t index = first; index < command.options.size(); ++index) {
    Option& option = command.options[index];
    if (!option.is_positional()) option.section = "Flags for kubernetes and appwrapper";
    option.read = [&flags, name = option.long_name(), read = option.read](const std::string& text) {
      if (flags.given.empty()) flags.given = name;
      return read(text);
    };
  }
  return flags;
}

Status refuse_kube_flags(const KubeFlags& flags) {
  if (flags.given.empty()) return {};
  BERTH_TRY(refuse_node_templates(flags.options));
  return invalid("{} is only for --backend kubernetes or appwrapper", flags.given);
}

Result<std::vector<NamedBackend>> make_kube_backends(const KubeFlags& flags,
                                                     const std::string& backend,
                                                     const std::string& name,
                                                     Duration usage_interval) {
  BERTH_TRY(check_kube_options(flags.options));
  if (backend != "kubernetes") BERTH_TRY(refuse_node_templates(flags.options));
  std::vector<std::string> clusters = flags.kubeconfigs;
  clusters.insert(clusters.end(), flags.clusters.begin(), flags.clusters.end());
  if (clusters.empty()) clusters.emplace_back();
  if (clusters.size() > 1 && backend != "appwrapper") {
    return invalid("--backend kubernetes serves one cluster; start an executor for each");
  }
  std::vector<NamedBackend> backends;
  for (const std::string& cluster : clusters) {
    const auto [file, own_name] = split_cluster(cluster);
    executor::KubeOptions options = flags.options;
    options.sample_interval = std::min(options.sample_interval, usage_interval);
    options.name = !own_name.empty() ? own_name : name.empty() ? backend : name;
    if (!own_name.empty() && !name.empty() && own_name != name) {
      return invalid("--name {} contradicts {}; leave one out", name, spec::quote(cluster));
    }
    if (!spec::is_label_value(options.name) ||
        std::ranges::count(backends, options.name, &NamedBackend::name) > 0) {
      return invalid(
          "{} needs a name of its own, of at most 63 letters, digits and dashes; write "
          "it as KUBECONFIG:NAME",
          spec::quote(cluster));
    }
    BERTH_ASSIGN(options.access, kube::find_access(file, flags.context));
    NamedBackend& added = backends.emplace_back(NamedBackend{options.name});
    added.backend = backend == "appwrapper" ? executor::make_appwrapper_backend(std::move(options))
                                            : executor::make_kubernetes_backend(std::move(options));
  }
  return backends;
}

}  // namespace berth::cli
