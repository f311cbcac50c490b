#include "executor/kubernetes/manifests.h"

#include <algorithm>
#include <set>

#include "executor/growth/placeholders.h"
#include "executor/pods/pod_state.h"
#include "executor/run_environment.h"
#include "spec/documents/names.h"
#include "spec/wire/proto_json.h"

namespace berth::executor {
namespace {

namespace core = k8s::io::api::core::v1;

void pin_to_node(core::PodSpec& pod, const std::string& node, const std::string& hostname) {
  auto& selector = *pod.mutable_nodeselector();
  const auto pin = selector.find(spec::label::hostname);
  if (pin == selector.end() || pin->second != node) return;
  if (!hostname.empty()) {
    pin->second = hostname;
    return;
  }
  selector.erase(pin);
  core::NodeSelector& required = *pod.mutable_affinity()
                                      ->mutable_nodeaffinity()
                                      ->mutable_requiredduringschedulingignoredduringexecution();
  if (required.nodeselectorterms().empty()) required.add_nodeselectorterms();
  for (core::NodeSelectorTerm& term : *required.mutable_nodeselectorterms()) {
    core::NodeSelectorRequirement& by_name = *term.add_matchfields();
    by_name.set_key("metadata.name");
    by_name.set_operator_("In");
    by_name.add_values(node);
  }
}

template <typename Labels>
void add_own_labels(Labels& labels, const executorapi::JobRunLease& lease,
                    const KubeOptions& options) {
  labels[spec::label::job_id] = lease.job().job_id();
  labels[spec::label::run_id] = lease.job_run_id();
  labels[spec::label::pod_number] = "0";
  labels[executor_label] = options.name;
  labels.erase(spec::label::queue);
  if (spec::is_label_value(lease.queue())) labels[spec::label::queue] = lease.queue();
}

std::string leader_service_name(const v1::GangSeat& seat) {
  return spec::pod_name(seat.leader_job_id()) + "-gang";
}

std::string ranks_service_name(const v1::GangSeat& seat) {
  return spec::pod_name(seat.leader_job_id()) + "-ranks";
}

const core::PodSpec& pod_of(const v1::RunLease& lease) {
  return lease.lease().job().mainobject().pod_spec().pod_spec();
}

bool names_itself(const core::PodSpec& pod) {
  return !pod.hostname().empty() || !pod.subdomain().empty();
}

// It resolves before its pods are ready, since members wait for each other to become so.
NetworkObject headless_service(const v1::RunLease& lease, const std::string& name,
                               bool is_for_whole_gang) {
  NetworkObject object;
  object.mutable_objectmeta()->set_name(name);
  object.mutable_objectmeta()->set_namespace_(lease.lease().job().objectmeta().namespace_());
  core::ServiceSpec& service = *object.mutable_service();
  service.set_clusterip("None");
  service.set_publishnotreadyaddresses(true);
  if (is_for_whole_gang && lease.has_gang()) {
    (*service.mutable_selector())[spec::label::gang_run] = lease.gang().leader_run_id();
  } else {
    (*service.mutable_selector())[spec::label::run_id] = lease.lease().job_run_id();
  }
  return object;
}

// Each is made with the first member that needs it. `made` has their namespaces and names.
void add_headless_services(PodManifest& pod, const v1::RunLease& lease,
                           std::set<std::string>& made) {
  const auto add = [&](const std::string& name, bool is_for_whole_gang) {
    if (!made.insert(pod.metadata.namespace_() + "/" + name).second) return;
    pod.network.push_back(headless_service(lease, name, is_for_whole_gang));
  };
  if (lease.has_gang() && lease.gang().rank() == 0) add(leader_service_name(lease.gang()), false);
  if (lease.has_gang() && !names_itself(pod_of(lease))) add(ranks_service_name(lease.gang()), true);
  const auto& annotations = pod.metadata.annotations();
  if (const auto own = annotations.find(spec::annotation::headless_service);
      own != annotations.end()) {
    add(own->second, own->second == pod_of(lease).subdomain());
  }
}

void add_suffixes(NetworkObject& object, const KubeOptions& options) {
  if (!object.has_ingress()) return;
  for (auto& rule : *object.mutable_ingress()->mutable_rules()) {
    rule.mutable_host()->append(options.ingress_host_suffix);
  }
  for (auto& tls : *object.mutable_ingress()->mutable_tls()) {
    for (std::string& host : *tls.mutable_hosts()) host += options.ingress_host_suffix;
    tls.mutable_secretname()->append(options.ingress_certificate_suffix);
  }
}

void add_network(PodManifest& pod, const v1::RunLease& lease, const KubeOptions& options,
                 std::set<std::string>& services) {
  const auto& objects = lease.lease().job().objects();
  pod.network.assign(objects.begin(), objects.end());
  add_headless_services(pod, lease, services);
  pod.metadata.mutable_annotations()->erase(network_annotation);
  if (pod.network.empty()) return;
  armadaevents::SubmitJob holder;
  for (NetworkObject& object : pod.network) {
    add_suffixes(object, options);
    add_own_labels(*object.mutable_objectmeta()->mutable_labels(), lease.lease(), options);
    *holder.add_objects() = object;
  }
  (*pod.metadata.mutable_annotations())[network_annotation] = spec::to_json(holder);
}

PodManifest make_manifest(v1::RunLease& lease, const std::string& leader_address,
                          const KubeOptions& options, std::set<std::string>& services) {
  const executorapi::JobRunLease& run = lease.lease();
  PodManifest pod{.run_id = run.job_run_id(), .node = lease.node(), .gpus = holding_of(lease)};
  if (options.impersonate) pod.submitter = {run.user(), {run.groups().begin(), run.groups().end()}};
  const armadaevents::ObjectMeta& given = run.job().objectmeta();
  pod.metadata.set_name(spec::pod_name(run.job().job_id()));
  pod.metadata.set_namespace_(given.namespace_());
  auto& labels = *pod.metadata.mutable_labels() = given.labels();
  add_own_labels(labels, run, options);
  labels[spec::label::pod_count] = "1";
  auto& annotations = *pod.metadata.mutable_annotations() = given.annotations();
  annotations[spec::annotation::job_set] = run.jobset();
  annotations[spec::annotation::owner] = run.user();
  for (const auto& [key, value] : node_keeping_annotations) {
    if (lease.keeps_node() && !annotations.contains(key)) annotations[key] = value;
  }
  add_network(pod, lease, options, services);

  pod.spec.Swap(lease.mutable_lease()
                    ->mutable_job()
                    ->mutable_mainobject()
                    ->mutable_pod_spec()
                    ->mutable_pod_spec());
  pod.spec.set_restartpolicy("Never");
  GangAddress gang{leader_address};
  labels.erase(spec::label::gang_run);
  if (lease.has_gang()) labels[spec::label::gang_run] = lease.gang().leader_run_id();
  if (lease.has_gang() && !names_itself(pod.spec)) {
    pod.spec.set_hostname(fmt::format("rank-{}", lease.gang().rank()));
    pod.spec.set_subdomain(ranks_service_name(lease.gang()));
    gang.domain = fmt::format("{}.{}.svc", pod.spec.subdomain(), given.namespace_());
  }
  spec::add_variables(pod.spec, run_variables(lease, gang));
  return pod;
}

}  // namespace

std::vector<PodManifest> make_manifests(
    std::vector<v1::RunLease> leases, const KubeOptions& options,
    const std::function<std::string(const std::string&)>& hostname_of) {
  const v1::RunLease& leader = leases.front();
  const std::string address = fmt::format("{}.{}.svc", leader_service_name(leader.gang()),
                                          leader.lease().job().objectmeta().namespace_());
  std::vector<PodManifest> pods;
  std::set<std::string> services;
  for (v1::RunLease& lease : leases) {
    PodManifest& pod = pods.emplace_back(make_manifest(lease, address, options, services));
    pin_to_node(pod.spec, pod.node, hostname_of(pod.node));
  }
  return pods;
}

std::string pod_json(const PodManifest& pod) {
  return fmt::format(R"({{"apiVersion":"v1","kind":"Pod","metadata":{},"spec":{}}})",
                     spec::to_json(pod.metadata), spec::to_json(pod.spec));
}

std::string network_json(const NetworkObject& object, std::string_view pod_name,
                         std::string_view pod_uid) {
  ObjectMeta metadata;
  metadata.set_name(object.objectmeta().name());
  metadata.set_namespace_(object.objectmeta().namespace_());
  *metadata.mutable_labels() = object.objectmeta().labels();
  *metadata.mutable_annotations() = object.objectmeta().annotations();
  if (!pod_uid.empty()) {
    auto& owner = *metadata.add_ownerreferences();
    owner.set_apiversion("v1");
    owner.set_kind("Pod");
    owner.set_name(std::string(pod_name));
    owner.set_uid(std::string(pod_uid));
  }
  const bool is_service = object.has_service();
  return fmt::format(
      R"({{"apiVersion":"{}","kind":"{}","metadata":{},"spec":{}}})",
      resource_of(object).api_version, is_service ? "Service" : "Ingress", spec::to_json(metadata),
      is_service ? spec::to_json(object.service()) : spec::to_json(object.ingress()));
}

const kube::Resource& resource_of(const NetworkObject& object) {
  return object.has_service() ? kube::services : kube::ingresses;
}

std::vector<NetworkObject> read_network(std::string_view annotation) {
  armadaevents::SubmitJob holder;
  if (annotation.empty() || !spec::from_json(annotation, holder)) return {};
  return {holder.objects().begin(), holder.objects().end()};
}

void add_addresses(std::span<const NetworkObject> network, v1::RunReport& report) {
  for (const NetworkObject& object : network) {
    for (const auto& rule : object.ingress().rules()) {
      for (const auto& path : rule.ingressrulevalue().http().paths()) {
        (*report.mutable_ingress_addresses())[path.backend().service().port().number()] =
            rule.host();
      }
    }
  }
}

}  // namespace berth::executor
