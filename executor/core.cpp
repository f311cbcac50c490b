// What the core does with each input. What it sends, and when, is in core_sending.cpp.

#include "executor/core.h"

#include <algorithm>

#include "executor/reports.h"
#include "model/ids.h"
#include "model/text.h"
#include "os/log.h"
#include "spec/wire/wire_values.h"

namespace berth::executor {
namespace {

constexpr std::size_t longest_obstacle = 400;

}  // namespace

Core::Core(CoreSettings settings, Inventory inventory, Link& link, Backend& backend,
           std::uint64_t seed)
    : settings_(std::move(settings)),
      link_(link),
      backend_(backend),
      random_(seed),
      usage_(settings_.usage_interval) {
  hello_.set_name(settings_.name);
  hello_.set_instance(random_() | 1);
  hello_.set_version(BERTH_VERSION);
  hello_.set_pool(settings_.pool);
  spec::set_quantities(*hello_.mutable_minimum_job_size(), settings_.minimum_job_size);
  for (const std::string& name : inventory.namespaces) hello_.add_namespaces(name);
  hello_.set_opens_tunnels(settings_.allows_exec);
  hello_.set_max_pod_sets(inventory.max_pod_sets);
  for (const v1::NodeTemplate& kind : inventory.node_templates) *hello_.add_node_templates() = kind;

  v1::NodeChanges nodes;
  for (executorapi::NodeInfo& node : inventory.nodes) *nodes.add_changed() = std::move(node);
  for (const auto& [name, sharing] : inventory.gpu_sharing)
    (*nodes.mutable_gpu_sharing())[name] = sharing;
  nodes.mutable_problems()->insert(inventory.problems.begin(), inventory.problems.end());
  if (inventory.runtime_classes) *nodes.mutable_runtime_classes() = *inventory.runtime_classes;
  nodes_.apply(nodes);
  for (const FoundRun& run : inventory.runs) on(run, Time{});
}

void Core::handle(Input input, Time now) {
  std::visit([&](auto& content) { on(std::move(content), now); }, input);
}

void Core::on(LinkDown, Time now) {
  failed_connections_ = stream_ == Stream::up ? 0 : failed_connections_ + 1;
  stream_ = Stream::down;
  outbox_.rewind();
  backend_.want_nodes(std::nullopt);
  for (const auto& [ours, theirs] : std::exchange(orders_, {})) backend_.abandon(ours);

  // The wait doubles only once every server has been tried. Jitter keeps many executors from
  // coming back in step.
  server_ = (server_ + 1) % settings_.server_count;
  const auto rounds = std::min<std::size_t>(failed_connections_ / settings_.server_count, 16);
  const Duration wait = std::min(settings_.first_backoff * (1 << rounds), settings_.max_backoff);
  connect_at_ = now + wait - Duration(random_() % (wait.count() / 2 + 1));
}

void Core::on(v1::ServerMessage message, Time now) {
  switch (message.content_case()) {
    case v1::ServerMessage::kLeases:
      for (v1::RunLease& lease : *message.mutable_leases()->mutable_leases()) {
        take_lease(std::move(lease), now);
      }
      break;
    case v1::ServerMessage::kStop:
      stop_runs(message.stop(), now);
      break;
    case v1::ServerMessage::kAcknowledgement:
      take_acknowledgement(message.acknowledgement().sequence(), now);
      break;
    case v1::ServerMessage::kLog:
      message.mutable_log()->set_order(adopt_order(message.log().order()));
      backend_.read_log(message.log());
      break;
    case v1::ServerMessage::kCordon:
      message.mutable_cordon()->set_order(adopt_order(message.cordon().order()));
      backend_.cordon(message.cordon());
      break;
    case v1::ServerMessage::kTunnel:
      take_tunnel_order(std::move(*message.mutable_tunnel()), now);
      break;
    case v1::ServerMessage::kNodeDemand:
      if (!leaving_) backend_.want_nodes(message.node_demand());
      break;
    case v1::ServerMessage::kAbandonOrder:
      abandon_order(message.abandon_order());
      break;
    case v1::ServerMessage::CONTENT_NOT_SET:
      break;  // From a later release.
  }
}

void Core::on(const v1::NodeChanges& changes, Time /*now*/) { nodes_.apply(changes); }

void Core::on(v1::RunReport report, Time now) {
  if (HeldRun* run = runs_.find(report.run_id());
      run != nullptr && report.kind() == v1::RunReport::PENDING) {
    run->obstacle = clean_text(report.failure().message(), longest_obstacle);
    report.clear_failure();
  }
  if (!runs_.advance(report)) return;

  // An earlier process of this executor, or the host, ended the run. The job is not at fault.
  if (report.kind() == v1::RunReport::STOPPED && !runs_.find(report.run_id())->stop_ordered) {
    report.set_kind(v1::RunReport::RETURNED);
    report.mutable_failure()->set_message("the run was ended because its executor shut down");
  }
  if (report.unix_millis() == 0) report.set_unix_millis(now.time_since_epoch().count());
  if (report.kind() == v1::RunReport::FAILED || report.attempted()) {
    settings_.categories.classify(*report.mutable_failure());
  }
  tidy(report);

  if (report.kind() == v1::RunReport::RUNNING) {
    log::debug("a run is running",
               {{"run", report.run_id()}, {"unix_millis", report.unix_millis()}});
  }
  if (is_final(report.kind())) {
    log::debug("a run ended", {{"run", report.run_id()},
                               {"outcome", v1::RunReport::Kind_Name(report.kind())},
                               {"unix_millis", report.unix_millis()}});
    if (auto usage = usage_.finish(report.run_id(), now)) outbox_.add(std::move(*usage));
  }
  outbox_.add(std::move(report));
}

void Core::on(const FoundRun& found, Time /*now*/) {
  // Anyone who may edit a pod can write its labels, and bad text would spoil every run list.
  if (!parse_run_id(found.run_id)) {
    log::warning("ignoring a run whose id is not a UUID", {{"run", found.run_id}});
    return;
  }
  HeldRun* run = runs_.add(found.run_id, clean_text(found.node));
  if (run == nullptr) return;
  run->in_backend = true;
  runs_.set_backend_id(found.run_id, found.backend_id);
  heartbeat_at_ = Time{};
}

void Core::on(const UsageSample& sample, Time now) {
  const std::string* run_id =
      sample.run_id.empty() ? runs_.find_by_backend_id(sample.backend_id) : &sample.run_id;
  const HeldRun* run = run_id == nullptr ? nullptr : runs_.find(*run_id);
  if (run != nullptr && !run->is_over()) usage_.add(*run_id, sample, now);
}

void Core::on(Room room, Time /*now*/) {
  if (room.limit == room_.limit) return;
  room_ = std::move(room);
  heartbeat_at_ = Time{};
}

void Core::on(v1::Reply reply, Time /*now*/) {
  const auto order = orders_.find(reply.order());
  if (order == orders_.end()) return;
  reply.set_order(order->second);
  reply.set_error(clean_text(reply.error()));
  if (reply.last()) orders_.erase(order);

  v1::ExecutorMessage message;
  *message.mutable_reply() = std::move(reply);
  link_.send(std::move(message));
}

void Core::on(v1::GrowthFailure failure, Time /*now*/) {
  if (stream_ != Stream::up) return;
  v1::ExecutorMessage message;
  *message.mutable_growth_failure() = std::move(failure);
  link_.send(std::move(message));
}

void Core::on(Leave, Time now) {
  leaving_ = true;
  backend_.want_nodes(v1::NodeDemand());
  nodes_.close_all();
  give_back(gangs_.drop_overdue(Time::max()), "the executor is shutting down", now);
  for (const std::string& run_id : held_run_ids()) {
    if (!runs_.find(run_id)->is_over()) backend_.stop(run_id);
  }
}

void Core::take_lease(v1::RunLease lease, Time now) {
  const std::string& run_id = lease.lease().job_run_id();
  // Backends put the id in file names and labels.
  if (!parse_run_id(run_id)) {
    log::warning("ignoring a lease whose run id is not a UUID", {{"run", run_id}});
    return;
  }
  if (runs_.add(run_id, lease.node()) == nullptr) return;
  if (leaving_) return give_back({run_id}, "the executor is shutting down", now);

  std::vector<v1::RunLease> ready;
  if (lease.gang().size() > 1) {
    ready = gangs_.add(std::move(lease), now);
  } else {
    ready.push_back(std::move(lease));
  }
  if (ready.empty()) return;
  for (const v1::RunLease& one : ready) {
    runs_.find(one.lease().job_run_id())->in_backend = true;
    log::debug("starting a run",
               {{"run", one.lease().job_run_id()}, {"job", one.lease().job().job_id()}});
  }
  backend_.start(std::move(ready));
}

void Core::stop_runs(const v1::StopRuns& order, Time now) {
  std::vector<std::string> left_behind;
  for (const std::string& run_id : order.run_ids()) {
    // An unknown run is held too, so that a lease that is still on its way starts nothing.
    runs_.add(run_id, {});
    HeldRun& run = *runs_.find(run_id);
    if (run.is_over() || std::exchange(run.stop_ordered, true)) continue;
    if (run.in_backend) {
      backend_.stop(run_id);
      continue;
    }
    on(make_report(run_id, v1::RunReport::STOPPED, now), now);
    for (std::string& peer : gangs_.drop_gang_of(run_id)) left_behind.push_back(std::move(peer));
  }
  give_back(left_behind, "another member of the gang was stopped before the gang started", now);
}

void Core::give_back(const std::vector<std::string>& run_ids, std::string_view why, Time now) {
  for (const std::string& run_id : run_ids) {
    on(make_report(run_id, v1::RunReport::RETURNED, now, why), now);
  }
}

void Core::take_acknowledgement(std::uint64_t sequence, Time now) {
  if (stream_ == Stream::opening) stream_ = Stream::up;
  probe_at_ = now + settings_.probe_period;
  for (const std::string& run_id : outbox_.acknowledge(sequence)) {
    if (runs_.find(run_id)->in_backend) backend_.forget(run_id);
    runs_.remove(run_id);
  }
}

std::uint64_t Core::adopt_order(std::uint64_t servers_number) {
  orders_[++last_order_] = servers_number;
  return last_order_;
}

std::uint64_t Core::own_number_of(std::uint64_t servers_number) const {
  const auto order = std::find_if(orders_.begin(), orders_.end(), [&](const auto& entry) {
    return entry.second == servers_number;
  });
  return order == orders_.end() ? 0 : order->first;
}

void Core::take_tunnel_order(v1::TunnelOrder order, Time now) {
  const bool is_new = order.input().has_opening();
  order.set_order(is_new ? adopt_order(order.order()) : own_number_of(order.order()));
  const HeldRun* run = runs_.find(order.run_id());
  Status taken;
  if (!settings_.allows_exec) {
    taken = fail(ErrorCode::failed_precondition, "the executor was not started with --allow-exec");
  } else if (is_new && (run == nullptr || !run->in_backend || run->is_over())) {
    taken = fail(ErrorCode::failed_precondition, "the job no longer runs");
  } else {
    taken = backend_.tunnel(order);
  }
  if (!taken) on(make_last_reply(order.order(), taken), now);
}

void Core::abandon_order(std::uint64_t servers_number) {
  const std::uint64_t order = own_number_of(servers_number);
  if (orders_.erase(order) > 0) backend_.abandon(order);
}

}  // namespace berth::executor
