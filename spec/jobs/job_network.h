#pragma once

#include <string_view>

#include "spec/jobs/job.h"

// The services and ingresses that a job asks for.

namespace berth::spec {

// Also drops the names of services, unless the site lets jobs choose them.
[[nodiscard]] Status prepare_network(api::JobSubmitRequestItem& item,
                                     const SubmissionConfig& rules);

using NetworkObjects = google::protobuf::RepeatedPtrField<armadaevents::KubernetesObject>;

// The Kubernetes objects of a prepared item. They cover only the ports that its containers declare.
[[nodiscard]] NetworkObjects network_objects(const api::JobSubmitRequestItem& item,
                                             const std::string& job_id, const JobSet& job_set,
                                             const std::string& owner);

// Of a container's port or a service's.
template <typename Port>
[[nodiscard]] std::string_view protocol_of(const Port& port) {
  return port.protocol().empty() ? std::string_view("TCP") : port.protocol();
}

}  // namespace berth::spec
