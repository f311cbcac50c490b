#include "executor/kubernetes/pod_logs.h"

#include "executor/log_lines.h"
#include "executor/reports.h"
#include "model/log_overlap.h"
#include "os/clock.h"
#include "os/pause.h"

namespace berth::executor {
namespace {

constexpr std::uint64_t most_tail_lines = 1000;
constexpr Duration tail_timeout = std::chrono::seconds(10);
constexpr Duration deaf_node_pause = std::chrono::minutes(1);
constexpr Duration resume_pause{300};

kube::Request log_request(const PodState& pod, const std::string& container,
                          std::uint64_t tail_lines, const std::stop_token& stop) {
  return {.path = kube::pods.path(pod.name_space, pod.name) + "/log",
          .query = {{"container", container},
                    {"timestamps", "true"},
                    {"tailLines", tail_lines == 0 ? "" : std::to_string(tail_lines)}},
          .timeout = Duration(0),
          .stop = stop};
}

// Cuts a stream into whole lines, and drops those that an earlier stream has given.
class LogCursor {
 public:
  void begin_stream() {
    unfinished_.clear();
    overlap_.rewind();
  }

  std::string add(std::string_view piece) {
    std::string lines;
    for (std::size_t end = 0; (end = piece.find('\n')) != std::string_view::npos;) {
      keep_if_new(unfinished_.append(piece.substr(0, end + 1)), lines);
      unfinished_.clear();
      piece.remove_prefix(end + 1);
    }
    if (unfinished_.append(piece).size() > max_log_line_bytes) {
      const std::string stamp =
          unfinished_.substr(0, std::min<std::size_t>(unfinished_.find(' '), 40));
      keep_if_new(std::exchange(unfinished_, stamp + ' ') + '\n', lines);
    }
    return lines;
  }

  std::string finish() {
    std::string lines;
    if (!unfinished_.empty()) keep_if_new(std::exchange(unfinished_, {}), lines);
    return lines;
  }

  [[nodiscard]] Time latest() const { return overlap_.latest(); }

 private:
  void keep_if_new(std::string_view line, std::string& lines) {
    const Time time = parse_time(line.substr(0, line.find(' '))).value_or(latest());
    if (overlap_.is_new(time)) lines.append(line);
  }

  std::string unfinished_;
  LogOverlap overlap_;
};

}  // namespace

// A followed stream also ends when the API server restarts or the log is rotated, so it is taken
// up again until the pod has ended.
Status PodLogs::answer(const v1::LogOrder& order, BackendEvents& events,
                       const std::stop_token& stop) const {
  LineFilter filter(order, 0);
  const auto send = [&](std::string_view lines) {
    v1::LogText text = filter.pass(lines);
    text.clear_skipped_lines();
    if (!text.lines().empty()) events.reply(make_log_reply(order.order(), std::move(text)));
    while (events.replies_backed_up() && os::pause(Duration(20), stop)) {
    }
    return !filter.is_full();
  };
  LogCursor cursor;
  for (bool is_first = true;; is_first = false) {
    const std::optional<PodState> pod = pods_.find(order.run_id());
    if (!pod || pod->is_gone) return is_first ? no_log(order) : Status();
    const bool is_resumed = cursor.latest() != Time{};
    kube::Request request =
        log_request(*pod, order.container().empty() ? pod->telling_container : order.container(),
                    is_resumed ? 0 : order.tail_lines(), stop);
    const Time since = is_resumed ? cursor.latest() : Time(Duration(order.since_unix_millis()));
    if (since != Time{}) {
      request.query.emplace_back("sinceTime",
                                 format_time(std::chrono::floor<std::chrono::seconds>(since)));
    }
    const bool is_last = !order.follow() || pod->outcome;
    if (!is_last) request.query.emplace_back("follow", "true");
    cursor.begin_stream();
    Status read =
        client_.stream(request, [&](std::string_view piece) { return send(cursor.add(piece)); });
    if (read && is_last) send(cursor.finish());
    if (!read && pod->outcome) return no_log(order);
    const bool is_refused =
        !read && (read.error().code == ErrorCode::permission_denied ||
                  read.error().message.find("is not valid for pod") != std::string::npos);
    if (is_last || is_refused || filter.is_full() || !os::pause(resume_pause, stop)) return read;
  }
}

std::optional<v1::LogText> PodLogs::tail(const PodState& pod, const std::stop_token& stop) {
  if (!pod.has_started || pod.is_gone) return std::nullopt;
  {
    const std::lock_guard lock(mutex_);
    absl::erase_if(deaf_nodes_, [](const auto& node) { return node.second <= os::now(); });
    if (deaf_nodes_.contains(pod.node)) return std::nullopt;
  }
  kube::Request request = log_request(pod, pod.telling_container, most_tail_lines, stop);
  request.timeout = tail_timeout;
  v1::LogText text;
  std::uint64_t lines = 0;
  const Status read = client_.stream(request, [&](std::string_view piece) {
    lines += std::ranges::count(piece, '\n');
    if (text.mutable_lines()->append(piece).size() > 4 * max_log_tail_bytes) keep_tail(text);
    return true;
  });
  if (!read && read.error().code == ErrorCode::deadline_exceeded) {
    const std::lock_guard lock(mutex_);
    deaf_nodes_[pod.node] = os::now() + deaf_node_pause;
  }
  if (!read) return std::nullopt;
  keep_tail(text);
  if (lines >= most_tail_lines) {
    text.set_truncated(true);
    text.clear_skipped_lines();
  }
  return text;
}

}  // namespace berth::executor
