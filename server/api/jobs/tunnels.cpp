// `berth exec` and `berth port-forward`: joins a client's stream to an order of the job's executor.

#include <atomic>

#include "model/tunnel_window.h"
#include "server/api/services.h"
#include "server/messages/conversions.h"

namespace berth::server {
namespace {

constexpr std::size_t most_command_bytes = 64 << 10;

// It holds nothing back, since the two ends keep to their windows. A client that does not is cut
// off.
class TunnelStream final : public net::CallListener,
                           public std::enable_shared_from_this<TunnelStream> {
 public:
  TunnelStream(ExchangePtr exchange, LinkPtr link)
      : exchange_(std::move(exchange)), link_(std::move(link)) {}

  void open(v1::ServerMessage order) {
    order_ = link_->ask(std::move(order), [self = shared_from_this()](const v1::Reply& reply) {
      self->pass_back(reply);
    });
  }

 private:
  // Each message counts for something, so that empty ones cannot pile up either.
  static constexpr std::int64_t most_unanswered_messages = 10'000;

  void pass_back(const v1::Reply& reply) {
    if (reply.has_tunnel()) {
      const v1::TunnelOutput& output = reply.tunnel();
      input_under_way_ -= output.received();
      output_under_way_ += std::ssize(output.data()) + std::ssize(output.errors());
      unanswered_messages_ = 0;
      if (exchange_->call().backlog_bytes() > 16 * tunnel_window_bytes) {
        return exchange_->finish(
            fail(ErrorCode::resource_exhausted, "the client has stopped reading"));
      }
      exchange_->send(output);
    }
    if (reply.last()) exchange_->finish(outcome_of(reply));
  }

  void on_message(std::string bytes) override {
    v1::TunnelInput input;
    if (!input.ParseFromString(bytes) || input.has_opening()) {
      return exchange_->finish(invalid("a later message must be a TunnelInput without `opening`"));
    }
    input.DiscardUnknownFields();
    const std::int64_t input_under_way = input_under_way_ += std::ssize(input.data());
    const std::int64_t output_under_way = output_under_way_ -= input.received();
    if (std::cmp_greater(input_under_way, tunnel_window_bytes) || output_under_way < 0 ||
        (input.data().empty() && input.received() == 0 &&
         ++unanswered_messages_ > most_unanswered_messages)) {
      return exchange_->finish(invalid("the client has not kept to its window of 256 KiB"));
    }
    link_->feed_tunnel(order_, std::move(input));
    exchange_->call().read_next();
  }

  void on_half_close() override {
    v1::TunnelInput input;
    input.set_ends(true);
    link_->feed_tunnel(order_, std::move(input));
  }

  void on_drained() override {}
  void on_closed() override { link_->abandon(order_); }

  const ExchangePtr exchange_;
  const LinkPtr link_;
  std::uint64_t order_ = 0;
  std::atomic<std::int64_t> input_under_way_ = 0;
  std::atomic<std::int64_t> output_under_way_ = 0;
  std::atomic<std::int64_t> unanswered_messages_ = 0;
};

Result<Run> find_run_to_enter(Services& services, const Caller& caller, const std::string& job_id) {
  BERTH_ASSIGN(const store::JobRecord job, services.database.read([&](store::Connection& database) {
    return find_job(database, job_id);
  }));
  if (job.owner != clean_text(caller.user) &&
      !services.gate.allows(caller, spec::Permission::exec_any_jobs, std::nullopt)) {
    return fail(ErrorCode::permission_denied,
                "job {} is another user's, and the verb exec is for one's own; this needs the "
                "permission exec_any_jobs",
                to_text(job.id));
  }
  if (job.state != JobState::running || !job.latest_run) {
    return fail(ErrorCode::failed_precondition,
                "job {} is {}, and only a running job can be entered", to_text(job.id),
                to_text(job.state));
  }
  return job.latest_run->run;
}

Status open_tunnel(Services& services, const ExchangePtr& exchange, const v1::TunnelInput& first) {
  BERTH_ASSIGN(const Run run,
               find_run_to_enter(services, exchange->caller(), first.opening().job_id()));
  const std::string& cluster = run.placement->address.executor;
  BERTH_ASSIGN(const LinkPtr link, services.executors.require(cluster));
  if (!link->opens_tunnels()) {
    return fail(ErrorCode::failed_precondition,
                "cluster {} lets nobody into its jobs; its operator can start the executor with "
                "--allow-exec",
                cluster);
  }
  v1::ServerMessage order;
  order.mutable_tunnel()->set_run_id(to_text(run.id));
  *order.mutable_tunnel()->mutable_input()->mutable_opening() = first.opening();
  // A session may last for days, so it is on record before it opens, as well as when it ends.
  exchange->audit_now([&services, exchange, link, order = std::move(order)] {
    services.workers.streams.post([exchange, link, order] {
      const auto stream = std::make_shared<TunnelStream>(exchange, link);
      stream->open(order);
      exchange->hand_over(stream);
      exchange->call().read_next();
    });
  });
  return {};
}

Status exec_in_job(Services& services, const ExchangePtr& exchange, const v1::TunnelInput& first) {
  const v1::TunnelOpening& opening = first.opening();
  if (opening.command().empty() || opening.port() != 0)
    return invalid("give a command, and no port");
  if (opening.ByteSizeLong() > most_command_bytes || !is_clean(opening.container()) ||
      !std::ranges::all_of(opening.command(), is_clean)) {
    return invalid("the command must be text of at most 64 KiB, without NUL");
  }
  return open_tunnel(services, exchange, first);
}

Status forward_port(Services& services, const ExchangePtr& exchange, const v1::TunnelInput& first) {
  const v1::TunnelOpening& opening = first.opening();
  if (opening.port() == 0 || opening.port() > UINT16_MAX || !opening.command().empty() ||
      !opening.container().empty()) {
    return invalid("give a port from 1 to 65535, and no command or container");
  }
  return open_tunnel(services, exchange, first);
}

}  // namespace

void add_tunnel_methods(Router& router) {
  router.add("berth.v1.Tunnels.Exec", exec_in_job);
  router.add("berth.v1.Tunnels.PortForward", forward_port);
}

}  // namespace berth::server
