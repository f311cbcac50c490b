#pragma once

#include "model/text.h"
#include "os/replaceable.h"
#include "server/core/commit_loop.h"
#include "server/executors/connected_executors.h"
#include "server/messages/pool_answers.h"
#include "server/rpc/router.h"
#include "server/streams/event_hub.h"
#include "store/history/history_reader.h"
#include "store/postgres/connection_pool.h"
#include "store/repositories/specs.h"

namespace berth::server {

class Activity;

// What handlers work with. All of it is thread-safe, and outlives every call.
struct Services {
  const os::Replaceable<const spec::Config>& config;
  CommitLoop& loop;
  store::ConnectionPool& database;
  // For lists, history and reports.
  store::HistoryReader& history;
  store::SpecReader& specs;
  PoolAnswers& pool_answers;
  Workers& workers;
  Gate& gate;
  const Relay& relay;
  EventHub& events;
  ConnectedExecutors& executors;
  const Activity& activity;
};

[[nodiscard]] inline Request to_request(const Caller& caller, std::string_view reason) {
  return {clean_text(caller.user), clean_text(reason)};
}

// For a method whose rule has `lists_jobs`.
[[nodiscard]] inline bool may_see_jobs_of(const Caller& caller, const JobSetPtr& job_set) {
  if (!caller.watchable_queues) return true;
  return job_set && std::ranges::binary_search(*caller.watchable_queues, job_set->queue);
}

template <typename Response>
[[nodiscard]] Waiter replying(const ExchangePtr& exchange, Response response) {
  return [exchange, response = std::move(response)](const auto& committed) {
    if (!committed) return exchange->finish(fail(committed.error()));
    exchange->send(response);
    exchange->finish({});
  };
}

// Calls `use(Ledger&, Time now)`, which returns the Result to reply with, and replies once all
// that it saw and did is committed.
template <typename Use>
[[nodiscard]] Status reply_after_commit(Services& services, const ExchangePtr& exchange,
                                        const Use& use,
                                        void (Ledger::*wait)(Waiter) = &Ledger::after_commit) {
  return services.loop.change([&](Ledger& ledger, Time now) -> Status {
    BERTH_ASSIGN(auto response, use(ledger, now));
    (ledger.*wait)(replying(exchange, std::move(response)));
    return {};
  });
}

void add_submit_methods(Router& router);
void add_dry_run_methods(Router& router);
void add_pool_query_methods(Router& router);
void add_control_methods(Router& router);
void add_rerun_methods(Router& router);
void add_target_methods(Router& router);
void add_tie_methods(Router& router);
void add_tunnel_methods(Router& router);
void add_queue_methods(Router& router);
void add_queue_list_methods(Router& router);
void add_report_methods(Router& router);
void add_retry_policy_methods(Router& router);
void add_cluster_methods(Router& router);
void add_scope_methods(Router& router);
void add_window_methods(Router& router);
void add_pool_methods(Router& router);
void add_node_methods(Router& router);
void add_timeline_methods(Router& router);
void add_client_aid_methods(Router& router);
void add_job_list_methods(Router& router);
void add_job_detail_methods(Router& router);
void add_explanation_methods(Router& router);
void add_event_methods(Router& router);
void add_log_methods(Router& router);
void add_executor_stream_methods(Router& router);
void add_executor_polling_methods(Router& router);

}  // namespace berth::server
