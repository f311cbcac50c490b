// A job's output, as our stream and as Armada's single reply.

#include "armada/binoculars.pb.h"
#include "berth/v1/jobs.pb.h"
#include "model/long_lines.h"
#include "model/text.h"
#include "server/api/jobs/log_pump.h"

namespace berth::server {
namespace {

class LogStream final : public LogPump {
 public:
  LogStream(Services& services, ExchangePtr exchange, LogQuery query, bool timestamps)
      : LogPump(services, std::move(exchange), std::move(query)), timestamps_(timestamps) {}

 private:
  void take(std::span<const Line> lines, Gaps gaps) override {
    v1::LogChunk chunk;
    chunk.set_container(container());
    chunk.set_truncated(gaps.before);
    chunk.set_lacks_end(gaps.after);
    std::string& text = *chunk.mutable_text();
    for (const Line& line : lines) {
      if (timestamps_ && !line.time.empty()) text.append(line.time).push_back(' ');
      text.append(timestamps_ ? line.text : as_printed(line.time, line.text));
    }
    exchange().send(chunk);
  }

  void take_unfinished(const v1::LogText& text) override {
    v1::LogChunk chunk;
    chunk.set_container(container());
    chunk.set_unfinished(text.unfinished());
    chunk.set_unfinished_offset(text.unfinished_offset());
    exchange().send(chunk);
  }

  void take_why_missing(const std::string& reason) override {
    v1::LogChunk chunk;
    chunk.set_why_missing(reason);
    exchange().send(chunk);
  }

  void end() override { finish({}); }
  [[nodiscard]] ErrorCode too_early() const override { return ErrorCode::failed_precondition; }

  const bool timestamps_;
};

// Armada's limit.
constexpr std::size_t most_binoculars_bytes = 2'000'000;

class LogReply final : public LogPump {
 public:
  using LogPump::LogPump;

 private:
  void take(std::span<const Line> lines, Gaps /*gaps*/) override {
    for (auto [time, text] : lines) {
      if (text.ends_with('\n')) text.remove_suffix(1);
      std::string clean = clean_text(text, most_binoculars_bytes / 2);
      bytes_ += time.size() + clean.size() + 2;
      if (bytes_ > most_binoculars_bytes) return;
      binoculars::LogLine& line = *response_.add_log();
      line.set_timestamp(clean_text(time));
      line.set_line(std::move(clean));
    }
  }

  void end() override {
    exchange().send(response_);
    finish({});
  }
  [[nodiscard]] ErrorCode too_early() const override { return ErrorCode::not_found; }

  binoculars::LogResponse response_;
  std::size_t bytes_ = 0;
};

std::chrono::seconds within_log_range(std::int64_t seconds) {
  return std::chrono::seconds(std::clamp<std::int64_t>(seconds, 0, std::int64_t{1} << 36));
}

Status read_logs(Services& services, const ExchangePtr& exchange,
                 const v1::ReadLogsRequest& request) {
  LogQuery query{.job_id = request.job_id()};
  query.lines.set_run_id(request.run_id());
  query.lines.set_container(request.container());
  query.lines.set_follow(request.follow());
  query.lines.set_tail_lines(request.tail_lines());
  query.lines.set_since_unix_millis(Duration(within_log_range(request.since().seconds())).count() +
                                    std::clamp(request.since().nanos() / 1'000'000, 0, 999));
  std::make_shared<LogStream>(services, exchange, std::move(query), request.timestamps())->start();
  return {};
}

Result<Time> first_time_wanted(const binoculars::LogRequest& request) {
  const auto& options = request.log_options();
  if (!request.since_time().empty()) {
    if (const std::optional<Time> since = parse_time(request.since_time())) return *since;
    return invalid("since_time is not an RFC 3339 time, such as 2026-01-31T09:00:00Z");
  }
  if (options.has_sinceseconds()) {
    return std::max(os::now() - within_log_range(options.sinceseconds()), Time{});
  }
  return Time(within_log_range(options.sincetime().seconds()));
}

// The job's id finds its pod, so the namespace in the request is not needed.
Status read_binoculars_logs(Services& services, const ExchangePtr& exchange,
                            const binoculars::LogRequest& request) {
  const auto& options = request.log_options();
  if (request.pod_number() != 0 || !parse_job_id(request.job_id())) {
    return fail(ErrorCode::not_found, "there is no such pod; give a job's id and pod number 0");
  }
  if (options.previous() || !(options.stream().empty() || options.stream() == "All")) {
    return fail(ErrorCode::unimplemented,
                "log_options.previous and log_options.stream are not supported; leave them out");
  }
  BERTH_ASSIGN(const Time since, first_time_wanted(request));
  LogQuery query{.job_id = request.job_id()};
  query.lines.set_container(clean_text(options.container()));
  query.lines.set_since_unix_millis(since.time_since_epoch().count());
  query.lines.set_tail_lines(std::max<std::int64_t>(options.taillines(), 0));
  query.lines.set_limit_bytes(most_binoculars_bytes);
  std::make_shared<LogReply>(services, exchange, std::move(query))->start();
  return {};
}

}  // namespace

void add_log_methods(Router& router) {
  router.add("berth.v1.Jobs.ReadLogs", read_logs);
  router.add("binoculars.Binoculars.Logs", read_binoculars_logs);
}

}  // namespace berth::server
