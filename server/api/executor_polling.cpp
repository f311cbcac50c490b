// Armada's executor, which polls for leases and reports in calls of their own.

#include "os/log.h"
#include "server/api/services.h"
#include "server/executors/armada_reports.h"
#include "server/executors/polled_cluster.h"
#include "server/executors/run_news.h"
#include "server/messages/conversions.h"

namespace berth::server {
namespace {

// Armada's executor sends fewer in a call. They do not wait their turn, or its next poll could
// overtake them.
constexpr int most_reports_taken_at_once = 1000;

Status answer_poll(Services& services, Exchange& exchange, const LeasesAndStops& orders) {
  executorapi::LeaseStreamMessage message;
  for (const RunId run : orders.stops) {
    message.mutable_cancel_runs()->add_job_run_ids_to_cancel(to_text(run));
  }
  if (!orders.stops.empty()) exchange.send(message);
  const auto send_lease = [&](v1::RunLease& lease) {
    auto& answer = *google::protobuf::Arena::CreateMessage<decltype(message)>(lease.GetArena());
    answer.mutable_lease()->Swap(lease.mutable_lease());
    exchange.send(answer);
  };
  BERTH_TRY(write_out(orders.leases, services.specs, *services.config.get(), send_lease));
  message.mutable_end();
  exchange.send(message);
  return {};
}

// Every listing asks for all that the executor lacks, so the batch that it joins holds the answer.
Status reconcile_poll(Services& services, const ExchangePtr& exchange, const RunListing& listing,
                      std::size_t most_leases) {
  const auto answer = [&services, exchange, most_leases,
                       executor = listing.executor](const auto& committed) {
    if (!committed) return exchange->finish(fail(committed.error()));
    const auto is_own = [&](const std::string& name) { return name == executor; };
    LeasesAndStops orders = std::move(split_by_executor((*committed)->changes, is_own)[executor]);
    std::erase_if(orders.leases,
                  [](const Lease& lease) { return lease.run.executor_instance != 0; });
    orders.leases.resize(std::min(orders.leases.size(), most_leases));
    services.workers.executors.post([&services, exchange, orders = std::move(orders)] {
      exchange->finish(answer_poll(services, *exchange, orders));
    });
  };
  return services.loop.change([&](Ledger& ledger, Time now) {
    ledger.heard_from(listing.executor, now);
    ledger.engine().reconcile(listing, now);
    ledger.after_commit(answer);
    return Status();
  });
}

Status lease_job_runs(Services& services, const ExchangePtr& exchange,
                      const executorapi::LeaseRequest& request) {
  v1::Hello hello;
  hello.set_name(request.executor_id());
  hello.set_pool(request.pool());
  *hello.mutable_minimum_job_size() = request.minimum_job_size();
  BERTH_ASSIGN(ReportedCluster terms, ReportedCluster::from(hello));
  BERTH_ASSIGN(auto cluster, services.executors.note_poll(hello.name(), services.loop.now()));
  if (!cluster || !cluster->reported().has_terms_of(terms)) {
    cluster = std::make_unique<PolledCluster>(std::move(terms));
  }
  BERTH_ASSIGN(RunListing listing, cluster->take(request));
  BERTH_ASSIGN(store::ExecutorEdit edit, cluster->reported().find_edit(services.loop));
  const std::size_t most_leases = request.max_jobs_to_lease();
  if (!edit.changes_nodes()) {
    services.executors.keep_poll(hello.name(), std::move(cluster));
    return reconcile_poll(services, exchange, listing, most_leases);
  }

  const auto reconcile = [&services, exchange, most_leases,
                          runs = std::make_shared<const RunListing>(std::move(listing))] {
    const Status taken = reconcile_poll(services, exchange, *runs, most_leases);
    if (!taken) exchange->finish(taken);
  };
  const auto go_on = [&services, exchange, reconcile](const auto& committed) {
    committed ? services.workers.executors.post(reconcile)
              : exchange->finish(fail(committed.error()));
  };
  BERTH_TRY(cluster->reported().store(services.loop, std::move(edit), go_on));
  services.executors.keep_poll(hello.name(), std::move(cluster));
  return {};
}

// The call does not say whose it is, so each report is taken as from the executor of its run.
Status report_events(Services& services, const ExchangePtr& exchange,
                     const executorapi::EventList& request) {
  google::protobuf::Arena arena;
  auto& batch = *google::protobuf::Arena::CreateMessage<v1::ReportBatch>(&arena);
  for (const armadaevents::EventSequence& sequence : request.events()) {
    for (const armadaevents::EventSequence::Event& event : sequence.events())
      translate(event, batch);
  }
  const auto speaks_for = [&services, exchange](const std::string& executor, RunId run) {
    if (services.gate.speaks_for(exchange->caller(), executor)) return true;
    log::warning(
        "setting aside a report of another cluster's run",
        {{"user", exchange->caller().user}, {"run", to_text(run)}, {"executor", executor}});
    return false;
  };
  const auto news = std::make_shared<RunNews>(speaks_for, batch);
  if (batch.runs_size() + batch.usage_size() <= most_reports_taken_at_once) {
    return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) -> Result<Empty> {
      std::size_t room = SIZE_MAX;
      std::ignore = news->record(ledger, room, now);
      return Empty();
    });
  }
  return services.loop.change([&](Ledger& ledger, Time now) {
    ledger.take_reports(exchange->call().info().peer, std::bind_front(&RunNews::record, news),
                        replying(exchange, Empty()), now);
    return Status();
  });
}

}  // namespace

void add_executor_polling_methods(Router& router) {
  router.add("executorapi.ExecutorApi.LeaseJobRuns", lease_job_runs);
  router.add("executorapi.ExecutorApi.ReportEvents", report_events);
}

}  // namespace berth::server
