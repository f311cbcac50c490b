// Armada's executor, which polls for leases and reports in calls of their own.

#include "server/api/services.h"
#include "server/executors/armada_reports.h"
#include "server/executors/listing.h"
#include "server/executors/reported_cluster.h"
#include "server/executors/run_news.h"
#include "server/messages/conversions.h"

namespace berth::server {
namespace {

RunListing listing_of(const executorapi::LeaseRequest& request) {
  RunListing listing{.executor = request.executor_id(), .resend = true};
  for (const executorapi::NodeInfo& node : request.nodes()) {
    for (const auto& [run_id, state] : node.run_ids_by_state()) {
      // A finished pod is listed until we cancel it, but takes no room on its node.
      const bool finished = state == api::SUCCEEDED || state == api::FAILED;
      add_listed_run(listing, run_id, finished ? "" : node.name());
    }
  }
  for (const std::string& run_id : request.unassigned_job_run_ids()) {
    add_listed_run(listing, run_id, "");
  }
  return listing;
}

Status answer_poll(Services& services, Exchange& exchange, const LeasesAndStops& orders) {
  executorapi::LeaseStreamMessage message;
  for (const RunId run : orders.stops) {
    message.mutable_cancel_runs()->add_job_run_ids_to_cancel(to_text(run));
  }
  if (!orders.stops.empty()) exchange.send(message);
  BERTH_ASSIGN(auto leases, write_out(orders.leases, services.specs, *services.config.get()));
  for (v1::RunLease& lease : leases) {
    *message.mutable_lease() = std::move(*lease.mutable_lease());
    exchange.send(message);
  }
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
    LeasesAndStops orders = std::move(split_by_executor((*committed)->changes)[executor]);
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
  BERTH_ASSIGN(ReportedCluster cluster, ReportedCluster::from(hello));
  BERTH_TRY(services.executors.note_poll(request.executor_id(), services.loop.now()));
  for (const executorapi::NodeInfo& node : request.nodes()) cluster.put(node);

  // The exchange owns the request.
  return cluster.store(services.loop, [&services, exchange, &request](const auto& committed) {
    if (!committed) return exchange->finish(fail(committed.error()));
    services.workers.executors.post([&services, exchange, &request] {
      const Status taken =
          reconcile_poll(services, exchange, listing_of(request), request.max_jobs_to_lease());
      if (!taken) exchange->finish(taken);
    });
  });
}

// The call does not say whose it is, so each report is taken as from the executor of its run.
// Reports of runs that are over, or that are not the caller's, are left out.
std::map<std::string, v1::ReportBatch> sort_by_executor(v1::ReportBatch& all, Engine& engine,
                                                        const Gate& gate, const Caller& caller) {
  std::map<std::string, v1::ReportBatch> batches;
  const auto batch_for = [&](const std::string& run_id) -> v1::ReportBatch* {
    const std::optional<RunView> view = engine.find_run(parse_run_id(run_id).value_or(RunId{}));
    if (!view) return nullptr;
    const std::string& executor = view->run.placement->address.executor;
    if (gate.speaks_for(caller, executor)) return &batches[executor];
    log::warning("setting aside a report of another cluster's run",
                 {{"user", caller.user}, {"run", run_id}});
    return nullptr;
  };
  for (v1::UsageReport& report : *all.mutable_usage()) {
    if (auto* batch = batch_for(report.run_id())) *batch->add_usage() = std::move(report);
  }
  for (v1::RunReport& report : *all.mutable_runs()) {
    if (auto* batch = batch_for(report.run_id())) *batch->add_runs() = std::move(report);
  }
  return batches;
}

Status report_events(Services& services, const ExchangePtr& exchange,
                     const executorapi::EventList& request) {
  v1::ReportBatch all;
  for (const armadaevents::EventSequence& sequence : request.events()) {
    for (const armadaevents::EventSequence::Event& event : sequence.events()) translate(event, all);
  }
  return reply_after_commit(services, exchange, [&](Ledger& ledger, Time now) {
    for (const auto& [executor, batch] :
         sort_by_executor(all, ledger.engine(), services.gate, exchange->caller())) {
      // Armada's executor sends few reports in a call, and waits for each answer.
      std::size_t room = SIZE_MAX;
      std::ignore = RunNews(executor, batch).record(ledger, room, now);
    }
    return Result<Empty>(Empty());
  });
}

}  // namespace

void add_executor_polling_methods(Router& router) {
  router.add("executorapi.ExecutorApi.LeaseJobRuns", lease_job_runs);
  router.add("executorapi.ExecutorApi.ReportEvents", report_events);
}

}  // namespace berth::server
