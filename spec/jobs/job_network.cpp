#include "spec/jobs/job_network.h"

#include <algorithm>
#include <set>

#include <absl/strings/ascii.h>

#include "spec/documents/field_error.h"
#include "spec/documents/name_checks.h"
#include "spec/documents/names.h"
#include "spec/wire/pod_request.h"

namespace berth::spec {
namespace {

namespace networking = k8s::io::api::networking::v1;
using armadaevents::KubernetesObject;
using ServicePorts = google::protobuf::RepeatedPtrField<core::ServicePort>;

// Each service repeats the pod's ports, so their number bounds the size of a lease.
constexpr int most_network_objects = 100;

// Whether this is the UDP or SCTP side of a number that has several protocols.
bool is_second_protocol(const core::ServicePort& port, const ServicePorts& ports) {
  return protocol_of(port) != "TCP" &&
         std::ranges::count(ports, port.port(), &core::ServicePort::port) > 1;
}

// A host port is reachable already, and an ordinary init container has ended before anyone calls.
ServicePorts servable_ports(const core::PodSpec& pod,
                            const google::protobuf::RepeatedField<std::uint32_t>& wanted) {
  const std::set<std::int64_t> numbers(wanted.begin(), wanted.end());
  ServicePorts ports;
  const auto add_ports_of = [&](const core::Container& container) {
    for (const core::ContainerPort& declared : container.ports()) {
      if (declared.hostport() > 0 || !numbers.contains(declared.containerport())) continue;
      core::ServicePort& port = *ports.Add();
      port.set_name(fmt::format("{}-{}", container.name(), declared.containerport()));
      port.set_port(declared.containerport());
      if (!declared.protocol().empty()) port.set_protocol(declared.protocol());
    }
  };
  for (const core::Container& container : pod.containers()) add_ports_of(container);
  for (const core::Container& init : pod.initcontainers()) {
    if (is_sidecar(init)) add_ports_of(init);
  }
  for (core::ServicePort& port : ports) {
    if (!is_second_protocol(port, ports)) continue;
    port.mutable_name()->append("-" + absl::AsciiStrToLower(port.protocol()));
  }
  return ports;
}

bool serves_all(const core::ServiceSpec& service, const ServicePorts& ports) {
  return std::all_of(ports.begin(), ports.end(), [&](const core::ServicePort& port) {
    return std::any_of(service.ports().begin(), service.ports().end(),
                       [&](const core::ServicePort& own) { return own.port() == port.port(); });
  });
}

void add_ingress_rule(networking::IngressSpec& ingress, const std::string& host,
                      const std::string& service, std::int32_t port) {
  networking::IngressRule& rule = *ingress.add_rules();
  rule.set_host(host);
  networking::HTTPIngressPath& path = *rule.mutable_ingressrulevalue()->mutable_http()->add_paths();
  path.set_path("/");
  path.set_pathtype("Prefix");
  path.mutable_backend()->mutable_service()->set_name(service);
  path.mutable_backend()->mutable_service()->mutable_port()->set_number(port);
}

class NetworkBuilder {
 public:
  NetworkBuilder(const api::JobSubmitRequestItem& item, const std::string& job_id)
      : item_(item), job_id_(job_id), pod_name_(pod_name(job_id)) {}

  NetworkObjects build() && {
    for (const api::ServiceConfig& wanted : item_.services()) {
      ServicePorts ports = servable_ports(item_.pod_spec(), wanted.ports());
      if (ports.empty()) continue;
      const bool node_port = wanted.type() == api::NodePort;
      add_service(wanted.name(), std::move(ports), node_port ? "NodePort" : "ClusterIP", node_port);
    }
    for (const api::IngressConfig& wanted : item_.ingress()) {
      const ServicePorts ports = servable_ports(item_.pod_spec(), wanted.ports());
      if (!ports.empty()) add_ingress(wanted, ports);
    }
    return std::move(objects_);
  }

 private:
  std::string add_service(std::string name, ServicePorts ports, const char* type,
                          bool has_address) {
    if (name.empty()) name = fmt::format("{}-service-{}", pod_name_, numbered_services_++);
    KubernetesObject& object = *objects_.Add();
    object.mutable_objectmeta()->set_name(name);
    core::ServiceSpec& service = *object.mutable_service();
    service.set_type(type);
    if (!has_address) service.set_clusterip("None");
    (*service.mutable_selector())[label::job_id] = job_id_;
    *service.mutable_ports() = std::move(ports);
    return name;
  }

  std::string service_for(const api::IngressConfig& wanted, const ServicePorts& ports) {
    for (const KubernetesObject& object : objects_) {
      if (serves_all(object.service(), ports)) return object.objectmeta().name();
    }
    return add_service({}, ports, "ClusterIP", wanted.use_clusterip());
  }

  // The executor appends its own suffixes to the hosts and to the name of the certificate.
  void add_ingress(const api::IngressConfig& wanted, const ServicePorts& ports) {
    const std::string service = service_for(wanted, ports);
    KubernetesObject& object = *objects_.Add();
    object.mutable_objectmeta()->set_name(fmt::format("{}-ingress-{}", pod_name_, ingresses_++));
    *object.mutable_objectmeta()->mutable_annotations() = wanted.annotations();
    networking::IngressSpec& ingress = *object.mutable_ingress();
    for (const core::ServicePort& port : ports) {
      if (is_second_protocol(port, ports)) continue;
      const std::string host = fmt::format("{}-{}.{}.", port.name(), pod_name_, item_.namespace_());
      add_ingress_rule(ingress, host, service, port.port());
    }
    if (!wanted.tls_enabled()) return;
    networking::IngressTLS& tls = *ingress.add_tls();
    tls.set_secretname(wanted.cert_name().empty() ? item_.namespace_() + "-" : wanted.cert_name());
    for (const networking::IngressRule& rule : ingress.rules()) tls.add_hosts(rule.host());
  }

  const api::JobSubmitRequestItem& item_;
  const std::string& job_id_;
  std::string pod_name_;
  NetworkObjects objects_;
  int numbered_services_ = 0;
  int ingresses_ = 0;
};

}  // namespace

Status prepare_network(api::JobSubmitRequestItem& item, const SubmissionConfig& rules) {
  if (item.services_size() + item.ingress_size() > most_network_objects) {
    return invalid("services: a job may have {} services and ingresses together; merge some",
                   most_network_objects);
  }
  std::set<std::uint32_t> taken;
  BERTH_TRY(check_each("ingress", item.ingress(), [&](const api::IngressConfig& each) -> Status {
    if (each.ports().empty()) return invalid("ports: is empty; give at least one port");
    for (const std::uint32_t port : each.ports()) {
      if (!taken.insert(port).second) {
        return invalid("ports: port {} already has an ingress; list it once", port);
      }
    }
    return {};
  }));
  return check_each("services", *item.mutable_services(), [&](api::ServiceConfig& each) {
    if (!rules.allow_custom_service_names) each.clear_name();
    return each.name().empty() ? Status() : check_dns_label("name", each.name());
  });
}

NetworkObjects network_objects(const api::JobSubmitRequestItem& item, const std::string& job_id,
                               const JobSet& job_set, const std::string& owner) {
  if (item.services().empty() && item.ingress().empty()) return {};
  NetworkObjects objects = NetworkBuilder(item, job_id).build();
  for (KubernetesObject& object : objects) {
    armadaevents::ObjectMeta& meta = *object.mutable_objectmeta();
    meta.set_namespace_(item.namespace_());
    (*meta.mutable_annotations())[annotation::job_set] = job_set.name;
    (*meta.mutable_annotations())[annotation::owner] = owner;
    (*meta.mutable_labels())[label::job_id] = job_id;
    (*meta.mutable_labels())[label::queue] = job_set.queue;
  }
  return objects;
}

}  // namespace berth::spec
