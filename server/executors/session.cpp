// The receiving half of the stream that Berth's executor holds.

#include <absl/container/flat_hash_set.h>

#include "server/executors/listing.h"
#include "server/executors/reported_cluster.h"
#include "server/executors/run_news.h"
#include "server/services.h"
#include "spec/wire_values.h"

namespace berth::server {
namespace {

// Handles one message at a time, and asks for the next only when the engine can act on it.
class ExecutorSession final : public net::CallListener,
                              public std::enable_shared_from_this<ExecutorSession> {
 public:
  ExecutorSession(Services& services, ExchangePtr exchange, LinkPtr link, ReportedCluster cluster)
      : services_(services),
        exchange_(std::move(exchange)),
        link_(std::move(link)),
        in_order_(services.workers.executors.make_strand()),
        cluster_(std::move(cluster)) {}

 private:
  void on_message(std::string bytes) override {
    link_->heard_at(os::now());
    in_order_([self = shared_from_this(), bytes = std::move(bytes)] {
      if (const Status handled = self->handle(bytes); !handled) self->link_->close(handled.error());
    });
  }

  void on_half_close() override { exchange_->finish({}); }
  void on_drained() override {}

  void on_closed() override {
    link_->close({ErrorCode::unavailable, "the stream has ended"});
    in_order_([self = shared_from_this()] { self->leave(); });
  }

  // Under the ledger's lock, so that it cannot undo the joining of a newer stream.
  void leave() {
    const Status left = services_.loop.change([&](Ledger& ledger, Time) {
      if (services_.fleet.leave(link_)) ledger.engine().disconnect(link_->name());
      return Status();
    });
    if (!left) services_.fleet.leave(link_);
    log::info("an executor disconnected", {{"executor", link_->name()}});
  }

  Status handle(const std::string& bytes) {
    google::protobuf::Arena arena;
    auto& message = *google::protobuf::Arena::CreateMessage<v1::ExecutorMessage>(&arena);
    if (!message.ParseFromString(bytes)) return invalid("a message is no valid ExecutorMessage");
    if (message.has_hello()) return invalid("`hello` may only be the first message");
    if (message.has_nodes()) return take_nodes(message.nodes());
    if (message.has_runs()) {
      BERTH_TRY(take_run_list(message.runs()));
    } else if (message.has_reports()) {
      BERTH_TRY(take_reports(message.reports()));
    } else if (message.has_reply()) {
      link_->take_reply(message.reply());
    }
    exchange_->call().read_next();
    return {};
  }

  Status take_nodes(const v1::NodeChanges& changes) {
    cluster_.apply(changes);
    if (changes.more()) {
      exchange_->call().read_next();
      return {};
    }
    return cluster_.store(services_.loop, [exchange = exchange_](const auto& committed) {
      committed ? exchange->call().read_next() : exchange->finish(fail(committed.error()));
    });
  }

  Status take_run_list(const v1::RunList& list) {
    RunListing listing{.executor = link_->name(),
                       .instance = link_->instance(),
                       .resend = !std::exchange(has_listed_, true)};
    for (const v1::RunList::Entry& run : list.runs()) {
      add_listed_run(listing, run.run_id(), run.node());
    }
    drop_ended_runs(listing);
    if (!list.room().empty()) {
      BERTH_ASSIGN(listing.room, spec::to_resources(list.room()));
    }
    return change([&](Ledger& ledger, Time now) {
      ledger.heard_from(listing.executor, now);
      ledger.engine().reconcile(listing, now);
    });
  }

  // A run stays listed until our acknowledgement arrives. The engine has forgotten it by then, and
  // would close its node to new leases for holding a stranger.
  void drop_ended_runs(RunListing& listing) {
    const absl::flat_hash_set<RunId> ended = std::exchange(ended_, {});
    for (const ListedRun& listed : listing.runs) {
      if (ended.contains(listed.run)) ended_.insert(listed.run);
    }
    std::erase_if(listing.runs, [&](const ListedRun& run) { return ended_.contains(run.run); });
  }

  Status take_reports(const v1::ReportBatch& batch) {
    const RunNews news(link_->name(), batch);
    for (const RunId run : news.ended_runs()) ended_.insert(run);
    return change([&](Ledger& ledger, Time now) {
      news.record(ledger, now);
      ledger.after_commit([link = link_, sequence = batch.sequence()](const auto& committed) {
        if (committed) link->acknowledge(sequence);
      });
    });
  }

  // A closed link belongs to an earlier term or an earlier stream, and must change nothing.
  template <typename Use>
  Status change(const Use& use) {
    return services_.loop.change([&](Ledger& ledger, Time now) {
      if (!link_->is_closed()) use(ledger, now);
      return Status();
    });
  }

  Services& services_;
  const ExchangePtr exchange_;
  const LinkPtr link_;
  const std::function<void(Task)> in_order_;

  ReportedCluster cluster_;
  bool has_listed_ = false;
  absl::flat_hash_set<RunId> ended_;
};

Status connect_executor(Services& services, const ExchangePtr& exchange,
                        const v1::ExecutorMessage& first) {
  const v1::Hello& hello = first.hello();
  BERTH_ASSIGN(ReportedCluster cluster, ReportedCluster::from(hello));
  if (hello.instance() == 0) return invalid("hello.instance is zero; send a random number");
  const auto link = std::make_shared<Link>(hello, exchange, services.workers.executors,
                                           services.specs, services.config);
  BERTH_TRY(services.loop.change([&](Ledger& ledger, Time) -> Status {
    BERTH_TRY(services.fleet.join(link));
    // No lease is cut for an earlier process while this one has yet to list its runs.
    ledger.engine().disconnect(hello.name());
    return {};
  }));
  log::info("an executor connected", {{"executor", hello.name()}, {"version", hello.version()}});
  exchange->hand_over(
      std::make_shared<ExecutorSession>(services, exchange, link, std::move(cluster)));
  exchange->call().read_next();
  return {};
}

}  // namespace

void add_executor_stream_methods(Router& router) {
  router.add("berth.v1.Executors.Connect", connect_executor);
}

}  // namespace berth::server
