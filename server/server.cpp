#include "server/server.h"

#include "server/api/services.h"
#include "server/messages/conversions.h"
#include "server/metrics/process.h"
#include "server/metrics/snapshot.h"
#include "server/relay/queue_lookup.h"
#include "server/reloading/reloader.h"
#include "store/schema/schema.h"

namespace berth::server {
namespace {

void add_all_methods(Router& router) {
  add_submit_methods(router);
  add_dry_run_methods(router);
  add_pool_query_methods(router);
  add_control_methods(router);
  add_rerun_methods(router);
  add_target_methods(router);
  add_tie_methods(router);
  add_tunnel_methods(router);
  add_queue_methods(router);
  add_queue_list_methods(router);
  add_report_methods(router);
  add_retry_policy_methods(router);
  add_cluster_methods(router);
  add_scope_methods(router);
  add_window_methods(router);
  add_pool_methods(router);
  add_node_methods(router);
  add_timeline_methods(router);
  add_client_aid_methods(router);
  add_job_list_methods(router);
  add_job_detail_methods(router);
  add_explanation_methods(router);
  add_event_methods(router);
  add_log_methods(router);
  add_executor_stream_methods(router);
  add_executor_polling_methods(router);
}

// Joins the parts. They are declared in the order in which they need each other.
class RunningServer final : public Server {
 public:
  explicit RunningServer(ServerOptions options)
      : options_(std::move(options)),
        config_(std::make_shared<const spec::Config>(options_.config)),
        allowances_(options_.config.server.limits),
        database_(options_.database_url),
        history_(database_, options_.read_database_url),
        specs_(database_),
        events_(database_, specs_),
        loop_({.connect = [this] { return store::open_session(*config_.get(), database_); }},
              options_.config),
        relay_(options_.database_url, options_.config.leader_lease, relay_host()) {}

  ~RunningServer() override {
    loop_.stop();
    // The last commit's replies wait for their records.
    if (gate_) gate_->flush_audit();
    relay_.stop();
    door_.reset();
    workers_.calls.join();
    workers_.large_calls.join();
    workers_.questions.join();
    workers_.executors.join();
    workers_.streams.join();
    if (gate_) gate_->flush_audit();
  }

  Status open() {
    const auto standby =
        store::connection_settings(options_.read_database_url, store::ServerRole::standby);
    if (!standby) return invalid("--read-database: {}", standby.error().message);
    BERTH_ASSIGN(gate_, Gate::create(options_.config, options_.listen, directory()));
    BERTH_ASSIGN(const auto connection, store::Connection::open(options_.database_url));
    BERTH_TRY(store::migrate(*connection));

    reloader_.emplace(options_.config_source, options_.config, config_, loop_, *gate_);
    services_.emplace(Services{config_, loop_, database_, history_, specs_, pool_answers_, workers_,
                               *gate_, relay_, events_, executors_, activity_});
    const Entrance entrance{options_.config.server.limits, *gate_, relay_};
    add_all_methods(router_.emplace(*services_, workers_, allowances_, entrance));
    BERTH_ASSIGN(door_, FrontDoor::open(options_.listen, options_.config, handlers()));
    loop_.start(observers());
    relay_.start();
    return {};
  }

  void follow_config(bool is_asked) override { reloader_->look(is_asked); }

  [[nodiscard]] Status readiness() const override { return relay_.readiness(); }
  [[nodiscard]] Ports ports() const override { return door_->ports(); }

 private:
  Directory directory() {
    Directory directory;
    directory.queue = [this](std::string_view name) -> Result<store::QueuePtr> {
      Result<store::QueuePtr> queue = look_up_queue(loop_, database_, name);
      if (!queue && queue.error().code == ErrorCode::not_found) return nullptr;
      return queue;
    };
    directory.queues = [this] { return look_up_queues(loop_); };
    directory.queues_of = [this](std::span<const std::string> job_ids) {
      const std::vector<JobId> ids = valid_job_ids(Strings(job_ids.begin(), job_ids.end()));
      return database_.read(
          [&](store::Connection& connection) { return store::find_queues_of(connection, ids); });
    };
    return directory;
  }

  Handlers handlers() {
    return {.methods = router_->methods(),
            .handler = [this](auto call) { return router_->accept(std::move(call)); },
            .is_from_replica =
                [this](const net::CallInfo& call) {
                  return relay_.vouched_peer(call.relay).has_value();
                },
            .readiness = [this] { return readiness(); },
            .metrics = [this] { return metrics(); }};
  }

  RelayHost relay_host() {
    return {.leading = [this] { return loop_.readiness(); },
            .health = [this] { return loop_.health(); },
            .contact = [this] { return contact(); },
            .readiness_changed = [this](bool ready) { door_->set_serving(ready); }};
  }

  [[nodiscard]] store::LeaderContact contact() const {
    const auto [address, executor_address, certificate] = door_->whereabouts();
    return {.epoch = loop_.epoch(),
            .address = address,
            .executor_address = executor_address,
            .certificate = certificate};
  }

  void stand_by() {
    events_.announce_all();
    relay_.note_standing_by();
    database_.close_unused();
    history_.close_unused();
  }

  LoopObservers observers() {
    return {.committed = [this](const store::Batch& batch) { publish(batch); },
            .scheduled = [this](auto took) { activity_.count_round(took); },
            .stored = [this] { activity_.count_commit(); },
            .commit_failed = [this] { activity_.count_failed_commit(); },
            .role_changed = [this](bool leading) { change_role(leading); },
            .stood_by = [this] { stand_by(); }};
  }

  void publish(const store::Batch& batch) {
    executors_.deliver(batch.changes);
    for (const auto& [name, edit] : batch.executor_edits) {
      if (edit.remove) executors_.forget_poller(name);
    }
    events_.announce(batch.job_sets_with_events);
    activity_.count_batch(batch);
    database_.close_unused();
    history_.close_unused();
  }

  void change_role(bool leading) {
    relay_.look_again();
    events_.announce_all();
    if (leading) return;
    executors_.drop_all({ErrorCode::unavailable, "this server no longer leads; connect again"});
    specs_.forget();
    activity_.forget_runs();
  }

  std::string metrics() {
    Samples samples;
    const bool leading = loop_.readiness().has_value();
    samples.gauge("berth_leader", "One if this server leads and is ready.", {}, leading ? 1 : 0);
    activity_.report(samples);
    reloader_->report(samples);
    report_process(history_, samples);
    const Result<Snapshot> snapshot = take_snapshot(loop_, pool_answers_);
    if (snapshot) report_clusters(*snapshot, samples);
    if (snapshot && leading) {
      report_sick_nodes(*snapshot, samples);
      report_queues(*snapshot, samples);
      report_windows(*snapshot, samples);
      report_queued_jobs(*snapshot, config_->primary_pool_order, samples);
      report_runs(*snapshot, activity_.use(), samples);
    }
    return samples.text();
  }

  // With the configuration as it was at the start.
  const ServerOptions options_;
  os::Replaceable<const spec::Config> config_;
  Allowances allowances_;
  Workers workers_;
  store::ConnectionPool database_;
  store::HistoryReader history_;
  store::SpecReader specs_;
  PoolAnswers pool_answers_;
  EventHub events_;
  ConnectedExecutors executors_;
  Activity activity_;
  CommitLoop loop_;
  Relay relay_;
  std::unique_ptr<Gate> gate_;
  std::optional<Reloader> reloader_;
  std::optional<Services> services_;
  std::optional<Router> router_;
  std::unique_ptr<FrontDoor> door_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::start(ServerOptions options) {
  auto server = std::make_unique<RunningServer>(std::move(options));
  BERTH_TRY(server->open());
  return server;
}

}  // namespace berth::server
