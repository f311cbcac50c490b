#include "server/api/jobs/log_pump.h"

#include "model/text.h"
#include "os/clock.h"
#include "server/messages/conversions.h"
#include "spec/wire/log_tail.h"
#include "store/history/run_output.h"

namespace berth::server {
namespace {

constexpr std::size_t most_unsent_log_bytes = 1 << 20;
constexpr std::size_t most_held_log_bytes = 16 << 20;

}  // namespace

LogPump::LogPump(Services& services, ExchangePtr exchange, LogQuery query)
    : Pump(std::move(exchange), services.workers.streams),
      services_(services),
      query_(std::move(query)) {}

Status LogPump::step() {
  if (client_is_behind(most_unsent_log_bytes)) return {};
  return inbox_ ? pass_replies() : begin();
}

Status LogPump::begin() {
  BERTH_ASSIGN(const store::JobRecord job,
               services_.database.read(
                   [&](store::Connection& database) { return find_job(database, query_.job_id); }));
  BERTH_ASSIGN(const std::optional<Run> run, find_run(job));
  if (!run || run->state < RunState::running) return wait_or_give_up(job);
  query_.lines.set_run_id(to_text(run->id));

  const Result<LinkPtr> link = services_.executors.require(run->placement->address.executor);
  if (link && !refusal_) {
    ask(*link);
    return {};
  }
  // Armada's executor stores no tail either.
  if (!link && link.error().code == ErrorCode::failed_precondition) return fail(link.error());
  if (is_final(run->state)) return pass_stored_tail(job, *run);
  if (!link) return fail(link.error());
  // The run has ended, and the report of that is on its way.
  if (refusal_->code == ErrorCode::not_found && query_.lines.follow()) return wait_or_give_up(job);
  return fail(*refusal_);
}

Result<std::optional<Run>> LogPump::find_run(const store::JobRecord& job) const {
  const std::string& wanted = query_.lines.run_id();
  if (wanted.empty()) {
    const bool next_is_awaited = query_.lines.follow() && job.state == JobState::queued;
    if (!job.latest_run || next_is_awaited) return std::nullopt;
    return job.latest_run->run;
  }
  const std::array ids{parse_run_id(wanted).value_or(RunId{})};
  BERTH_ASSIGN(const auto runs, services_.database.read([&](store::Connection& database) {
    return store::find_runs(database, ids);
  }));
  // The caller was admitted for this job's queue, so the run must be this job's.
  if (!runs.empty() && runs.front().run.job == job.id) return runs.front().run;
  return fail(ErrorCode::not_found, "job {} has no run \"{}\"; berth describe lists its runs",
              to_text(job.id), printable(clean_text(wanted, 60)));
}

Status LogPump::wait_or_give_up(const store::JobRecord& job) {
  if (!query_.lines.follow()) {
    if (is_final(job.state)) {
      return fail(ErrorCode::not_found, "job {} never ran, so it has no output", to_text(job.id));
    }
    return fail(too_early(), "job {0} has not started; berth logs -f {0} waits for it",
                to_text(job.id));
  }
  if (is_final(job.state)) {
    end();
  } else if (!feed_) {
    feed_ = services_.events.open(job.job_set);
    feed_->follow(weak_from_this());
    // The job may have moved on just before that.
    wake();
  }
  return {};
}

void LogPump::ask(const LinkPtr& link) {
  v1::ServerMessage message;
  *message.mutable_log() = query_.lines;
  link_ = link;
  inbox_ = std::make_shared<Inbox>();
  order_ = link->ask(message, [inbox = inbox_, pump = weak_from_this()](const v1::Reply& reply) {
    {
      const std::lock_guard lock(inbox->mutex);
      inbox->overflowed = inbox->overflowed || inbox->bytes > most_held_log_bytes;
      if (inbox->overflowed) return;
      inbox->bytes += reply.log().lines().size() + reply.log().unfinished().size();
      inbox->replies.push_back(reply);
    }
    if (const std::shared_ptr<Pump> alive = pump.lock()) alive->wake();
  });
}

Status LogPump::pass_replies() {
  std::unique_lock lock(inbox_->mutex);
  const std::deque<v1::Reply> replies = std::exchange(inbox_->replies, {});
  inbox_->bytes = 0;
  const bool overflowed = inbox_->overflowed;
  lock.unlock();

  for (const v1::Reply& reply : replies) {
    pass(reply.log(), 0);
    // While lines come again, it could be a piece of one that has been passed.
    const bool has_caught_up = LogOverlap(overlap_).is_new(overlap_.latest());
    if (!reply.log().unfinished().empty() && has_caught_up) take_unfinished(reply.log());
    if (reply.last()) return conclude(outcome_of(reply));
  }
  if (overflowed) {
    hang_up();
    wake();
  }
  return {};
}

Status LogPump::conclude(const Status& answer) {
  const bool passed_any = overlap_.has_seen_any();
  hang_up();
  if (answer) {
    end();
    return {};
  }
  if (passed_any && answer.error().code != ErrorCode::not_found) return answer;
  refusal_ = answer.error();
  wake();
  return {};
}

Status LogPump::pass_stored_tail(const store::JobRecord& job, const Run& run) {
  BERTH_ASSIGN(auto tail, services_.database.read([&](store::Connection& database) {
    return store::read_log_tail(database, run.id);
  }));
  if (const std::string& container = query_.lines.container(); tail && !container.empty()) {
    std::string kept = tail->container();
    if (kept.empty()) {
      BERTH_ASSIGN(const auto specs, services_.specs.read(std::array{job.spec}));
      kept = specs.front().item.pod_spec().containers(0).name();
    }
    if (container != kept) {
      return fail(ErrorCode::not_found,
                  "the run is over, and only the output of its container {} is kept", kept);
    }
  }
  if (tail) {
    spec::unpack_tail(*tail);
    pass(*tail, query_.lines.tail_lines());
  } else if (const std::string reason = word_missing_tail(run); !reason.empty()) {
    take_why_missing(reason);
  }
  end();
  return {};
}

// Empty if the run is known to have printed nothing.
std::string LogPump::word_missing_tail(const Run& run) const {
  if (run.started_at == Time{}) return {};
  const Duration kept_for = services_.config->retention.log_tails;
  if (kept_for != Duration(0) && os::now() - run.ended_at > kept_for) {
    return fmt::format("output is kept for only {} after its run", format_duration(kept_for));
  }
  if (run.state == RunState::succeeded) return {};
  return fmt::format("the executor of cluster {} has not sent the end of this run's output",
                     run.placement->address.executor);
}

void LogPump::pass(const v1::LogText& text, std::uint64_t last_lines) {
  if (!text.container().empty()) container_ = clean_text(text.container());
  std::vector<Line> lines;
  // Those of `lines` that come right after a gap.
  std::vector<std::size_t> after_gaps;
  bool has_repeats = false;
  bool is_after_gap = false;
  for (std::string_view rest = text.lines(); !rest.empty();) {
    const std::string_view whole = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(whole.size());
    const bool follows_gap = std::exchange(is_after_gap, whole == spec::gap_line);
    if (is_after_gap) continue;
    const std::size_t space = whole.find(' ');
    const Line line = space == std::string_view::npos
                          ? Line{{}, whole}
                          : Line{whole.substr(0, space), whole.substr(space + 1)};
    if (is_new(line)) {
      if (follows_gap) after_gaps.push_back(lines.size());
      lines.push_back(line);
    } else {
      has_repeats = true;
    }
  }
  const bool cut = last_lines != 0 && lines.size() >= last_lines;
  Gaps gaps{.before = text.truncated() && !cut && !has_repeats, .after = text.lacks_end()};
  if (lines.empty() && !gaps.before && !gaps.after) return;
  std::size_t start = cut ? lines.size() - last_lines : 0;
  for (const std::size_t end : after_gaps) {
    if (cut && end <= start) continue;
    if (end > start) take(std::span(lines).subspan(start, end - start), {.before = gaps.before});
    gaps.before = true;
    start = end;
  }
  take(std::span(lines).subspan(start), gaps);
}

bool LogPump::is_new(const Line& line) {
  const Time time = parse_time(line.time).value_or(overlap_.latest());
  const bool is_wanted = time >= Time(Duration(query_.lines.since_unix_millis()));
  return is_wanted && overlap_.is_new(time);
}

// Whatever is read next goes on from the last line that was passed.
void LogPump::hang_up() {
  if (link_) std::exchange(link_, nullptr)->abandon(order_);
  inbox_.reset();
  if (!overlap_.has_seen_any()) return;
  query_.lines.set_since_unix_millis(overlap_.latest().time_since_epoch().count());
  query_.lines.set_tail_lines(0);
  overlap_.rewind();
}

}  // namespace berth::server
