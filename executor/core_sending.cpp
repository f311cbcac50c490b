// What the core sends, and when.

#include <algorithm>

#include "executor/core.h"
#include "os/log.h"

namespace berth::executor {

Time Core::advance(Time now) {
  give_back(gangs_.drop_overdue(now), "the rest of the gang's leases did not arrive", now);
  if (stream_ == Stream::down && now >= connect_at_) connect(now);
  if (stream_ == Stream::down || stream_ == Stream::closing) return next_wake();

  const std::optional<Time> waiting_since = outbox_.waiting_since();
  if (waiting_since && now >= *waiting_since + settings_.acknowledgement_timeout) {
    log::warning("the server does not acknowledge reports; connecting again",
                 {{"waited", format_duration(now - *waiting_since)}});
    stream_ = Stream::closing;
    link_.close();
    return next_wake();
  }
  // Nodes go first, so that a returned run is not leased again to a node that is gone.
  send_nodes(nodes_.take_changes());
  // A frozen replica may deliver a stream long after we gave it up. One stale list is harmless,
  // but two would make the server take newer runs for lost.
  if (stream_ != Stream::up) return next_wake();
  if (now >= heartbeat_at_) send_run_list(now);
  send_reports(now);
  return next_wake();
}

void Core::connect(Time now) {
  stream_ = Stream::opening;
  link_.open(server_);
  v1::ExecutorMessage message;
  *message.mutable_hello() = hello_;
  link_.send(std::move(message));
  send_nodes(nodes_.take_all());
  send_run_list(now);
  send_batch(outbox_.take_probe(now));
}

void Core::send_nodes(std::vector<v1::NodeChanges> messages) {
  for (v1::NodeChanges& nodes : messages) {
    v1::ExecutorMessage message;
    *message.mutable_nodes() = std::move(nodes);
    link_.send(std::move(message));
  }
}

void Core::send_run_list(Time now) {
  v1::ExecutorMessage message;
  v1::RunList& list = *message.mutable_runs();
  // A list is one message, which an outage of a registry must not make too large.
  int obstacles_left = 1000;
  for (std::string& run_id : held_run_ids()) {
    const HeldRun& run = *runs_.find(run_id);
    v1::RunList::Entry& entry = *list.add_runs();
    entry.set_node(run.node);
    if (run.phase == RunPhase::pending && !run.obstacle.empty() && obstacles_left-- > 0) {
      entry.set_obstacle(run.obstacle);
    }
    entry.set_run_id(std::move(run_id));
  }
  if (room_.limit) {
    for (const auto& [resource, amount] : *room_.limit) {
      (*list.mutable_room())[resource].set_string(format_amount(resource, amount));
    }
  }
  link_.send(std::move(message));
  heartbeat_at_ = now + settings_.heartbeat_period;
}

// During an outage this is not called, so usage intervals grow longer instead of piling up.
void Core::send_reports(Time now) {
  for (v1::UsageReport& report : usage_.take_due(now)) outbox_.add(std::move(report));
  while (outbox_.has_batch()) send_batch(outbox_.take_batch(now));
  if (!outbox_.waiting_since() && now >= probe_at_) send_batch(outbox_.take_probe(now));
}

void Core::send_batch(v1::ReportBatch batch) {
  v1::ExecutorMessage message;
  *message.mutable_reports() = std::move(batch);
  link_.send(std::move(message));
}

// Sorted, because a hash table's order differs from one process to the next.
std::vector<std::string> Core::held_run_ids() const {
  std::vector<std::string> run_ids;
  run_ids.reserve(runs_.all().size());
  for (const auto& [run_id, run] : runs_.all()) run_ids.push_back(run_id);
  std::sort(run_ids.begin(), run_ids.end());
  return run_ids;
}

Time Core::next_wake() const {
  const Time gang_deadline = gangs_.next_deadline().value_or(Time::max());
  if (stream_ == Stream::closing) return gang_deadline;
  if (stream_ == Stream::down) return std::min(gang_deadline, connect_at_);

  const std::optional<Time> waiting_since = outbox_.waiting_since();
  const Time stream_check =
      waiting_since ? *waiting_since + settings_.acknowledgement_timeout : probe_at_;
  if (stream_ == Stream::opening) return std::min(gang_deadline, stream_check);
  const Time usage_due = usage_.next_due().value_or(Time::max());
  return std::min({gang_deadline, heartbeat_at_, stream_check, usage_due});
}

}  // namespace berth::executor
