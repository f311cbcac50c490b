#include "executor/pods/pod_logs.h"

#include "executor/log_lines.h"
#include "executor/pods/log_stream.h"
#include "executor/reports.h"
#include "model/text.h"
#include "os/pause.h"
#include "spec/wire/log_tail.h"

namespace berth::executor {
namespace {

constexpr Duration resume_pause{300};

// The answer to one order, over as many streams as that takes.
class LogAnswer {
 public:
  LogAnswer(const v1::LogOrder& order, BackendEvents& events, const std::stop_token& stop)
      : order_(order), events_(events), stop_(stop), filter_(order, 0) {}

  Status read(const kube::Client& client, const PodState& pod, const std::string& container,
              const LogTails& tails, bool follow) {
    const bool is_resumed = has_lines();
    kube::Request request =
        log_request(pod, container, is_resumed ? 0 : order_.tail_lines(), stop_);
    const Time since = is_resumed ? cursor_.latest() : Time(Duration(order_.since_unix_millis()));
    if (since != Time{}) {
      request.query.emplace_back("sinceTime",
                                 format_time(std::chrono::floor<std::chrono::seconds>(since)));
    }
    if (follow) request.query.emplace_back("follow", "true");
    expected_line_.reset();
    if (is_resumed) {
      expected_line_ = since;
    } else if (line_of_copy_) {
      expected_line_ = line_of_copy_;
    } else if (order_.tail_lines() == 0) {
      copy_ = tails.copy_of(pod.run_id, container);
      if (copy_.oldest_line >= since) expected_line_ = copy_.oldest_line;
    }
    cursor_.begin_stream();
    container_ = clean_text(container);
    unfinished_sent_ = 0;
    Status streamed = client.stream(request, [&](std::string_view piece) {
      const std::string lines = cursor_.add(piece);
      return send(lines, follow ? cursor_.unfinished() : "");
    });
    if (!streamed && !is_log_gone(streamed.error())) at_end_of_stream_.reset();
    if (!streamed) return streamed;
    if (!follow) send(cursor_.finish());
    const bool is_emptied = !follow && expected_line_ && !cursor_.first_time();
    if (cursor_.has_complaint()) return no_log(order_);
    if (is_emptied) {
      at_end_of_stream_.reset();
      // A pod that has ended has a stored tail, which may be longer than the copy.
      return pod.outcome ? no_log(order_) : send_copy_alone();
    }
    if (follow) at_end_of_stream_ = cursor_;
    return {};
  }

  // For when the log can be read no more. A followed stream that came to its end just before
  // that has ended with its container, and left nothing out.
  Status give_up() {
    if (!at_end_of_stream_ || at_end_of_stream_->latest() != cursor_.latest())
      return no_log(order_);
    send(at_end_of_stream_->finish());
    return {};
  }

  [[nodiscard]] Time latest() const { return cursor_.latest(); }
  [[nodiscard]] bool has_lines() const { return cursor_.latest() != Time{}; }
  [[nodiscard]] bool is_full() const { return filter_.is_full(); }

 private:
  // A node serves only the newest file of a log, so the copy stands in for those before it.
  void send_copy_before(Time first_line) {
    const v1::LogText earlier = std::exchange(copy_, {}).before(first_line);
    bool follows_gap = earlier.truncated();
    for (const std::string_view part : spec::split_at_gaps(earlier.lines())) {
      const std::uint64_t part_start = filter_.next_line();
      v1::LogText text = filter_.pass(part);
      const bool is_from_start = text.skipped_lines() == part_start;
      text.set_truncated(std::exchange(follows_gap, true) && is_from_start);
      if (text.lines().empty()) continue;
      text.clear_skipped_lines();
      text.set_container(container_);
      events_.reply(make_log_reply(order_.order(), std::move(text)));
      expected_line_ = line_of_copy_ = time_of_first_line(part);
    }
  }

  Status send_copy_alone() {
    send_copy_before(Time::max());
    v1::LogText end;
    end.set_lacks_end(true);
    events_.reply(make_log_reply(order_.order(), std::move(end)));
    return {};
  }

  bool send(std::string_view lines, std::string_view unfinished = {}) {
    const std::optional<Time> first_line =
        cursor_.first_time() ? cursor_.first_time() : time_of_first_line(unfinished);
    if (first_line && !copy_.text.lines().empty()) send_copy_before(*first_line);
    v1::LogText text = filter_.pass(lines);
    text.clear_skipped_lines();
    if (!text.lines().empty()) {
      const std::optional<Time> expected = std::exchange(expected_line_, std::nullopt);
      text.set_truncated(expected && first_line > expected);
    }
    if (!lines.empty()) unfinished_sent_ = 0;
    if (unfinished.size() > unfinished_sent_ && !filter_.is_too_early(unfinished)) {
      text.set_unfinished(std::string(unfinished.substr(unfinished_sent_)));
      text.set_unfinished_offset(std::exchange(unfinished_sent_, unfinished.size()));
    }
    if (!text.lines().empty() || !text.unfinished().empty()) {
      text.set_container(container_);
      events_.reply(make_log_reply(order_.order(), std::move(text)));
    }
    while (events_.replies_backed_up() && os::pause(Duration(20), stop_)) {
    }
    return !filter_.is_full();
  }

  const v1::LogOrder& order_;
  BackendEvents& events_;
  const std::stop_token& stop_;
  LineFilter filter_;
  LogCursor cursor_;
  // Until the first line has come.
  LogTails::Copy copy_;
  // The time of one that has been sent from it.
  std::optional<Time> line_of_copy_;
  std::string container_;
  std::size_t unfinished_sent_ = 0;
  std::optional<LogCursor> at_end_of_stream_;
  // A stream that starts after this time comes from a log that has been rotated.
  std::optional<Time> expected_line_;
};

}  // namespace

// A followed stream also ends when the API server restarts or the log is rotated, so it is taken
// up again until the pod has ended.
Status PodLogs::answer(const v1::LogOrder& order, BackendEvents& events,
                       const std::stop_token& stop) const {
  LogAnswer answer(order, events, stop);
  std::string container = order.container();
  while (true) {
    const std::optional<PodState> pod = pods_.find(order.run_id());
    if (!pod || pod->is_gone) return answer.give_up();
    if (order.container().empty() && !answer.has_lines()) container = pod->telling_container;
    const bool is_last = !order.follow() || pod->outcome;
    const Time latest = answer.latest();
    Status read = answer.read(client_, *pod, container, tails_, !is_last);
    if (!read && pod->outcome) return answer.give_up();
    const bool is_refused =
        !read && (read.error().code == ErrorCode::permission_denied ||
                  read.error().message.find("is not valid for pod") != std::string::npos);
    if (is_last || is_refused || answer.is_full() || stop.stop_requested()) return read;
    // After a rotation, a pod that is being deleted could be gone by the end of a pause.
    const bool has_advanced = read && answer.latest() != latest;
    if (!has_advanced && !os::pause(resume_pause, stop)) return read;
  }
}

}  // namespace berth::executor
