#pragma once

#include <string>
#include <vector>

#include "armada/event.pb.h"
#include "berth/storage.pb.h"
#include "model/run.h"
#include "spec/wire/wire_values.h"
#include "store/repositories/specs.h"

// Stored events as Armada's clients know them.

namespace berth::server {

template <typename Event>
void name_job(Event& event, JobId job, const JobSet& job_set, Time at) {
  event.set_job_id(to_text(job));
  event.set_job_set_id(job_set.name);
  event.set_queue(job_set.queue);
  *event.mutable_created() = spec::to_timestamp(at);
}

// Requires an event whose job is named.
template <typename Event>
void name_pod(Event& event, const NodeAddress& address, const std::string& pod_namespace) {
  event.set_cluster_id(address.executor);
  event.set_pod_name(fmt::format("armada-{}-0", event.job_id()));
  event.set_pod_namespace(pod_namespace);
  if constexpr (requires { event.node_name(); }) event.set_node_name(address.node);
}

// Reads the specs of submitted jobs, so it may block. Message ids count these, so a stored event
// must give the same number of them in every release.
[[nodiscard]] Result<std::vector<api::EventMessage>> to_client_events(
    const storage::EventPack& pack, const JobSet& job_set, store::SpecReader& specs);

}  // namespace berth::server
