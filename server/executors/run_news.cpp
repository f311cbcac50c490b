#include "server/executors/run_news.h"

#include "berth/storage.pb.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/log.h"
#include "server/streams/client_events.h"
#include "spec/wire/log_tail.h"
#include "spec/wire/wire_values.h"
#include "store/schema/codec.h"

namespace berth::server {
namespace {

constexpr std::size_t longest_word = 253;
constexpr int most_containers = 100;
// Of one commit. Further runs in it keep only their short tails.
constexpr std::size_t most_bytes_in_long_tails = 32 << 20;

Result<RunId> to_run_id(const std::string& text) {
  if (const std::optional<RunId> id = parse_run_id(text)) return *id;
  return invalid("its run id is not a UUID");
}

// Postgres must be able to store it, whatever an executor's clock says.
Time to_report_time(std::int64_t unix_millis) {
  constexpr Time year_9999 = std::chrono::sys_days(std::chrono::year(9999) / 1 / 1);
  const Time time{Duration(unix_millis)};
  return time > Time{} && time < year_9999 ? time : os::now();
}

Cause to_cause(api::Cause cause) {
  return api::Cause_IsValid(cause) ? static_cast<Cause>(cause) : Cause::error;
}

FailurePtr to_failure(const v1::Failure& wire) {
  Failure failure{.cause = to_cause(wire.cause()),
                  .message = clean_text(wire.message()),
                  .category = clean_text(wire.category(), longest_word),
                  .subcategory = clean_text(wire.subcategory(), longest_word)};
  for (int i = 0; i < std::min(wire.containers_size(), most_containers); ++i) {
    const api::ContainerStatus& container = wire.containers(i);
    failure.containers.push_back({.name = clean_text(container.name(), longest_word),
                                  .exit_code = container.exitcode(),
                                  .reason = clean_text(container.reason(), longest_word),
                                  .message = clean_text(container.message()),
                                  .cause = to_cause(container.cause())});
  }
  return std::make_shared<const Failure>(std::move(failure));
}

Result<ReportKind> to_report_kind(v1::RunReport::Kind kind) {
  static_assert(static_cast<int>(ReportKind::stopped) + 1 == v1::RunReport::STOPPED);
  if (kind < v1::RunReport::PENDING || kind > v1::RunReport::STOPPED) {
    return invalid("its kind, {}, is unknown", static_cast<int>(kind));
  }
  return static_cast<ReportKind>(kind - 1);
}

bool carries_failure(ReportKind kind) {
  return kind == ReportKind::failed || kind == ReportKind::returned ||
         kind == ReportKind::preempted;
}

// Nothing unless the run is known and is that executor's.
std::optional<RunView> own_run(Ledger& ledger, RunId id, std::string_view executor) {
  std::optional<RunView> view = ledger.engine().find_run(id);
  if (view && view->run.placement->address.executor != executor) view.reset();
  return view;
}

template <typename Event>
void describe_run(Event& event, const RunView& view, Time now) {
  name_job(event, view.run.job, *view.job_set, now);
  name_pod(event, view.run.placement->address, view.run.key->pod_namespace);
}

}  // namespace

RunNews::RunNews(std::string executor, const v1::ReportBatch& batch, std::size_t log_tail_bytes)
    : executor_(std::move(executor)), log_tail_bytes_(log_tail_bytes) {
  const auto read_all = [this](const auto& reports) {
    for (const auto& report : reports) {
      if (const Status outcome = read(report); !outcome) {
        log::warning("setting a report aside", {{"executor", executor_},
                                                {"run", clean_text(report.run_id(), 60)},
                                                {"cause", outcome.error().message}});
      }
    }
  };
  progress_.reserve(batch.runs_size());
  read_all(batch.usage());
  read_all(batch.runs());
}

RunNews::RunNews(SpeaksFor speaks_for, const v1::ReportBatch& batch)
    : RunNews(std::string(), batch) {
  speaks_for_ = std::move(speaks_for);
}

bool RunNews::adopt_executor_of(Ledger& ledger, RunId run) {
  if (!speaks_for_) return true;
  const std::optional<RunView> view = ledger.engine().find_run(run);
  if (!view) return false;
  const std::string& executor = view->run.placement->address.executor;
  if (executor != executor_ && !speaks_for_(executor, run)) return false;
  executor_ = executor;
  return true;
}

Status RunNews::read(const v1::UsageReport& report) {
  BERTH_ASSIGN(const RunId run, to_run_id(report.run_id()));
  BERTH_ASSIGN(const ResourceList peak, spec::to_resources(report.peak()));
  BERTH_ASSIGN(const ResourceList mean, spec::to_resources(report.mean()));
  BERTH_ASSIGN(const ResourceList cumulative, spec::to_resources(report.cumulative()));
  Use use{.run = run};
  // By the report's own names, since a resource that sat idle is the one that matters most.
  for (const auto& [resource, quantity] : report.peak()) {
    use.samples.push_back({.run = run,
                           .resource = clean_text(resource, longest_word),
                           .samples = std::max<std::int64_t>(report.samples(), 1),
                           .mean = to_whole_units(resource, mean.get(resource)),
                           .peak = to_whole_units(resource, peak.get(resource)),
                           .at = to_report_time(report.unix_millis())});
  }
  *use.event.mutable_maxresourcesforperiod() = report.peak();
  *use.event.mutable_avgresourcesforperiod() = report.mean();
  spec::set_quantities(*use.event.mutable_total_cumulative_usage(), cumulative);
  uses_.push_back(std::move(use));
  return {};
}

Status RunNews::read(const v1::RunReport& report) {
  Progress progress{.report = {.at = to_report_time(report.unix_millis()),
                               .pod_uid = clean_text(report.pod_uid(), longest_word),
                               .attempted = report.attempted(),
                               .concerns_cluster = report.concerns_cluster()}};
  BERTH_ASSIGN(progress.report.run, to_run_id(report.run_id()));
  BERTH_ASSIGN(progress.report.kind, to_report_kind(report.kind()));
  if (carries_failure(progress.report.kind)) progress.report.failure = to_failure(report.failure());
  // A run that succeeded was heard from, so it takes no row to say that it printed nothing.
  const v1::LogText& tail = report.log_tail();
  const bool is_blank = tail.lines().empty() && !tail.truncated() && !tail.lacks_end();
  if (report.has_log_tail() && (!is_blank || progress.report.kind > ReportKind::succeeded)) {
    read_tail(tail, progress);
  }
  for (const auto& [port, address] : report.ingress_addresses()) {
    progress.addresses[port] = clean_text(address);
  }
  progress_.push_back(std::move(progress));
  return {};
}

void RunNews::read_tail(v1::LogText tail, Progress& progress) const {
  if (tail.longer().size() > log_tail_bytes_) {
    spec::unpack_tail(tail);
    spec::pack_tail(tail, log_tail_bytes_);
  }
  if (!tail.longer().empty()) progress.long_tail = store::compress(tail);
  tail.clear_longer();
  progress.short_tail = store::compress(tail);
}

bool RunNews::record(Ledger& ledger, std::size_t& room, Time now) {
  for (; recorded_ < uses_.size() + progress_.size(); ++recorded_, --room) {
    if (room == 0) return false;
    if (recorded_ < uses_.size()) {
      const Use& use = uses_[recorded_];
      if (adopt_executor_of(ledger, use.run)) record_use(ledger, use, now);
    } else {
      const Progress& progress = progress_[recorded_ - uses_.size()];
      if (adopt_executor_of(ledger, progress.report.run)) record_progress(ledger, progress, now);
    }
  }
  return true;
}

void RunNews::record_progress(Ledger& ledger, const Progress& progress, Time now) const {
  if (!progress.addresses.empty()) record_addresses(ledger, progress, now);
  if (!progress.short_tail.empty()) record_tail(ledger.next_batch(), progress);
  ledger.engine().report(executor_, progress.report, now);
}

void RunNews::record_tail(store::Batch& batch, const Progress& progress) const {
  const bool is_long =
      !progress.long_tail.empty() && batch.bytes_in_long_tails < most_bytes_in_long_tails;
  if (is_long) batch.bytes_in_long_tails += progress.long_tail.size();
  batch.log_tails.push_back(
      {progress.report.run, executor_, is_long ? progress.long_tail : progress.short_tail});
}

void RunNews::record_use(Ledger& ledger, const Use& use, Time now) const {
  store::Batch& batch = ledger.next_batch();
  const std::optional<RunView> view = own_run(ledger, use.run, executor_);
  const bool is_live = view && !is_final(view->run.state);
  for (const store::UsageSample& sample : use.samples) {
    store::UsageSample& added = batch.usage.emplace_back(sample);
    added.executor = executor_;
    added.is_current = is_live;
  }
  if (!is_live) return;
  api::EventMessage message;
  describe_run(*message.mutable_utilisation() = use.event, *view, now);
  batch.verbatim_events.push_back({view->job_set, message.SerializeAsString()});
}

void RunNews::record_addresses(Ledger& ledger, const Progress& progress, Time now) const {
  const std::optional<RunView> view = own_run(ledger, progress.report.run, executor_);
  if (!view || is_final(view->run.state)) return;
  storage::IngressAddresses stored;
  stored.mutable_by_port()->insert(progress.addresses.begin(), progress.addresses.end());
  api::EventMessage message;
  api::JobIngressInfoEvent& event = *message.mutable_ingress_info();
  describe_run(event, *view, now);
  event.set_kubernetes_id(progress.report.pod_uid);
  *event.mutable_ingress_addresses() = stored.by_port();

  store::Batch& batch = ledger.next_batch();
  batch.ingresses.push_back({progress.report.run, executor_, stored.SerializeAsString()});
  batch.verbatim_events.push_back({view->job_set, message.SerializeAsString()});
}

std::vector<RunId> RunNews::ended_runs() const {
  std::vector<RunId> runs;
  for (const Progress& progress : progress_) {
    if (progress.report.kind > ReportKind::running) runs.push_back(progress.report.run);
  }
  return runs;
}

}  // namespace berth::server
