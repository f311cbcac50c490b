#include "server/executors/session.h"

#include "model/text.h"
#include "server/executors/listing.h"
#include "server/executors/run_news.h"
#include "spec/wire/wire_values.h"

namespace berth::server {

Result<std::unique_ptr<ExecutorSession>> ExecutorSession::open(CommitLoop& loop,
                                                               ConnectedExecutors& executors,
                                                               const v1::Hello& hello, Wire wire) {
  BERTH_ASSIGN(ReportedCluster cluster, ReportedCluster::from(hello));
  if (hello.instance() == 0) return invalid("hello.instance is zero; send a random number");
  const auto link = std::make_shared<Link>(hello, std::move(wire), loop.now());
  BERTH_TRY(loop.change([&](Ledger& ledger, Time now) -> Status {
    BERTH_TRY(executors.join(link, now));
    // No lease is cut for an earlier process while this one has yet to list its runs.
    ledger.engine().disconnect(hello.name());
    return {};
  }));
  log::info("an executor connected", {{"executor", hello.name()}, {"version", hello.version()}});
  return std::unique_ptr<ExecutorSession>(
      new ExecutorSession(loop, executors, link, std::move(cluster)));
}

void ExecutorSession::take(const v1::ExecutorMessage& message, std::size_t log_tail_bytes) {
  link_->heard_at(loop_.now());
  if (const Status handled = handle(message, log_tail_bytes); !handled)
    link_->close(handled.error());
}

// Under the ledger's lock, so that it cannot undo the joining of a newer stream.
void ExecutorSession::leave() {
  const Status left = loop_.record([&](Ledger& ledger, Time) {
    if (executors_.leave(link_)) ledger.engine().disconnect(link_->name());
    return Status();
  });
  if (!left) executors_.leave(link_);
  log::info("an executor disconnected", {{"executor", link_->name()}});
}

Status ExecutorSession::handle(const v1::ExecutorMessage& message, std::size_t log_tail_bytes) {
  if (link_->is_closed()) return {};
  if (message.has_hello()) return invalid("`hello` may only be the first message");
  if (message.has_nodes()) return take_nodes(message.nodes());
  if (message.has_runs()) {
    BERTH_TRY(take_run_list(message.runs()));
  } else if (message.has_reports()) {
    BERTH_TRY(take_reports(message.reports(), log_tail_bytes));
  } else if (message.has_reply()) {
    link_->take_reply(message.reply());
  } else if (message.has_growth_failure()) {
    BERTH_TRY(take_growth_failure(message.growth_failure()));
  }
  link_->read_next();
  return {};
}

Status ExecutorSession::take_nodes(const v1::NodeChanges& changes) {
  cluster_.apply(changes);
  if (changes.more()) {
    link_->read_next();
    return {};
  }
  return cluster_.store(loop_, [link = link_](const auto& committed) {
    committed ? link->read_next() : link->close(committed.error());
  });
}

Status ExecutorSession::take_run_list(const v1::RunList& list) {
  RunListing listing{.executor = link_->name(),
                     .instance = link_->instance(),
                     .resend = !std::exchange(has_listed_, true)};
  for (const v1::RunList::Entry& run : list.runs()) {
    add_listed_run(listing, run.run_id(), run.node(), run.obstacle());
  }
  if (!list.room().empty()) {
    BERTH_ASSIGN(listing.room, spec::to_resources(list.room()));
  }
  return record([&](Ledger& ledger, Time now) {
    drop_ended_runs(listing, ledger.engine());
    ledger.heard_from(listing.executor, now);
    ledger.engine().reconcile(listing, now);
  });
}

// A run stays listed until our acknowledgement arrives. Once the engine has had the report and has
// forgotten the run, it would close its node to new leases for holding a stranger.
void ExecutorSession::drop_ended_runs(RunListing& listing, const Engine& engine) {
  const absl::flat_hash_set<RunId> ended = std::exchange(ended_, {});
  for (const ListedRun& listed : listing.runs) {
    if (ended.contains(listed.run)) ended_.insert(listed.run);
  }
  std::erase_if(listing.runs, [&](const ListedRun& run) {
    return ended_.contains(run.run) && !engine.find_run(run.run);
  });
}

Status ExecutorSession::take_reports(const v1::ReportBatch& batch, std::size_t log_tail_bytes) {
  const auto news = std::make_shared<RunNews>(link_->name(), batch, log_tail_bytes);
  for (const RunId run : news->ended_runs()) ended_.insert(run);
  const auto acknowledge = [link = link_, sequence = batch.sequence()](const auto& committed) {
    if (committed) link->acknowledge(sequence);
  };
  // The executor sends again what a closed link has left unacknowledged.
  const auto reports = [news, link = link_](Ledger& ledger, std::size_t& room, Time now) {
    return link->is_closed() || news->record(ledger, room, now);
  };
  return record([&](Ledger& ledger, Time now) {
    ledger.take_reports(link_->name(), reports, acknowledge, now);
  });
}

Status ExecutorSession::take_growth_failure(const v1::GrowthFailure& failure) {
  constexpr std::size_t longest_reason = 400;
  return record([&](Ledger& ledger, Time now) {
    ledger.engine().report_failed_growth(link_->name(), failure.node_template(),
                                         clean_text(failure.reason(), longest_reason), now);
  });
}

// A closed link belongs to an earlier term or an earlier stream, and must change nothing.
Status ExecutorSession::record(const std::function<void(Ledger&, Time)>& use) {
  return loop_.record([&](Ledger& ledger, Time now) {
    if (!link_->is_closed()) use(ledger, now);
    return Status();
  });
}

}  // namespace berth::server
