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
  event.mutable_pod_name()->assign("armada-").append(event.job_id()).append("-0");
  event.set_pod_namespace(pod_namespace);
  if constexpr (requires { event.node_name(); }) event.set_node_name(address.node);
}

// Is given a message without an id, which lasts until the call returns.
using EventTaker = std::function<void(std::size_t index, api::EventStreamMessage&)>;

// Message ids count these, so a stored event must give the same number in every release.
[[nodiscard]] std::size_t count_client_events(const storage::EventPack& pack);

// In any order. Reads the specs of submitted jobs, so it may block.
[[nodiscard]] Status write_client_events(const storage::EventPack& pack, const JobSet& job_set,
                                         store::SpecReader& specs, const EventTaker& take);

}  // namespace berth::server
