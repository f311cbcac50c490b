#include "executor/pods/log_tails.h"

#include <algorithm>
#include <semaphore>

#include "executor/log_lines.h"
#include "executor/pods/log_stream.h"
#include "os/clock.h"
#include "spec/wire/log_tail.h"

namespace berth::executor {
namespace {

constexpr std::uint64_t short_tail_lines = 1000;
constexpr std::uint64_t long_tail_lines = 30'000;
// When many talkative pods end at once, reading all their long tails would hold up their reports.
constexpr std::size_t most_long_bytes_per_period = 128 << 20;
constexpr Duration long_tail_period = std::chrono::seconds(10);
constexpr Duration tail_timeout = std::chrono::seconds(10);
constexpr Duration deaf_node_pause = std::chrono::minutes(1);
constexpr std::size_t most_bytes_in_copies = 64 << 20;
constexpr std::size_t least_bytes_in_a_copy = 1 << 10;
constexpr std::size_t most_followers = 32;
constexpr Duration last_words_patience = std::chrono::seconds(2);

}  // namespace

v1::LogText LogTails::Copy::before(Time first_line) const {
  const std::string_view lines = text.lines();
  std::size_t length = 0;
  for (std::size_t start = 0; start < lines.size();) {
    const std::size_t end = std::min(lines.find('\n', start), lines.size() - 1) + 1;
    const std::optional<Time> time = time_of_first_line(lines.substr(start, end - start));
    if (time >= first_line) break;
    if (time) length = end;
    start = end;
  }
  v1::LogText earlier;
  if (length == 0) return earlier;
  earlier.set_truncated(text.truncated());
  earlier.set_lines(std::string(lines.substr(0, length)));
  if (!earlier.lines().ends_with('\n')) earlier.mutable_lines()->push_back('\n');
  return earlier;
}

bool LogTails::refresh(const PodState& pod, const std::stop_token& stop) {
  std::optional<v1::LogText> text = read_now(pod, short_tail_lines, stop);
  return text && compare_with_copy(pod, *text);
}

void LogTails::follow_to_end(const PodState& pod, const std::stop_token& stop) {
  if (!refresh(pod, stop)) return;
  std::unique_lock lock(mutex_);
  if (followers_.size() >= most_followers || followers_.contains(pod.run_id)) return;
  std::promise<std::optional<v1::LogText>> promise;
  const auto opened = std::make_shared<std::counting_semaphore<>>(0);
  Follower& follower = followers_[pod.run_id];
  follower.text = promise.get_future();
  follower.thread = std::jthread(
      [this, pod, opened, promise = std::move(promise)](const std::stop_token& own_stop) mutable {
        promise.set_value(read_to_end(pod, own_stop, [&] { opened->release(); }));
        opened->release();
      });
  lock.unlock();
  // A pod that stops at once could otherwise be gone before its log is asked for.
  std::ignore = opened->try_acquire_for(tail_timeout);
}

// A stream also ends at a rotation, so the end is reached only when another brings nothing new.
std::optional<v1::LogText> LogTails::read_to_end(const PodState& pod, const std::stop_token& stop,
                                                 std::function<void()> on_opened) {
  const std::uint64_t lines = lines_for_final_tail();
  kube::Request request = log_request(pod, pod.telling_container, lines, stop);
  request.on_accepted = std::move(on_opened);
  request.query.emplace_back("follow", "true");
  std::string last_stream;
  for (std::optional<v1::LogText> last;;) {
    Result<v1::LogText> text = read(request, lines);
    if (!text) return is_log_gone(text.error()) ? last : std::nullopt;
    if (last && text->lines() == last_stream) return last;
    last_stream = text->lines();
    last = std::move(*text);
    // After a rotation, the next stream will lack these lines.
    std::ignore = compare_with_copy(pod, *last);
    last->set_container(pod.telling_container);
  }
}

v1::LogText LogTails::final_tail(const PodState& pod, const std::stop_token& stop) {
  if (!pod.has_started) return {};
  std::optional<v1::LogText> text = take_followed(pod.run_id);
  if (!text || text->container() != pod.telling_container) {
    text = read_now(pod, lines_for_final_tail(), stop);
  }
  if (text && compare_with_copy(pod, *text)) {
    spec::pack_tail(*text);
    return std::move(*text);
  }
  v1::LogText kept = copy_of(pod.run_id, pod.telling_container).text;
  spec::pack_tail(kept);
  kept.set_lacks_end(true);
  return kept;
}

LogTails::Copy LogTails::copy_of(const std::string& run_id, const std::string& container) const {
  const std::lock_guard lock(mutex_);
  const auto copy = copies_.find(run_id);
  if (copy == copies_.end() || copy->second.container != container) return {};
  return copy->second;
}

void LogTails::drop(const std::string& run_id) {
  std::unique_lock lock(mutex_);
  auto follower = followers_.extract(run_id);
  lock.unlock();
  // Its thread could make the copy again.
  follower = {};
  lock.lock();
  copies_.erase(run_id);
}

std::uint64_t LogTails::lines_for_final_tail() {
  const std::lock_guard lock(mutex_);
  if (const Time now = os::now(); now >= period_end_) {
    period_end_ = now + long_tail_period;
    bytes_in_period_ = 0;
  }
  return bytes_in_period_ < most_long_bytes_per_period ? long_tail_lines : short_tail_lines;
}

Result<v1::LogText> LogTails::read(const kube::Request& request, std::uint64_t lines_asked) {
  v1::LogText text;
  LogCursor cursor;
  std::uint64_t lines = 0;
  BERTH_TRY(client_.stream(request, [&](std::string_view piece) {
    lines += std::ranges::count(piece, '\n');
    text.mutable_lines()->append(cursor.add(piece));
    spec::bound_growing_tail(text);
    const std::lock_guard lock(mutex_);
    if (lines_asked == long_tail_lines) bytes_in_period_ += piece.size();
    return true;
  }));
  text.mutable_lines()->append(cursor.finish());
  if (cursor.has_complaint()) return fail(ErrorCode::not_found, "the node has lost the log");
  spec::keep_tail(text, spec::long_tail_bytes);
  if (lines >= lines_asked) {
    text.set_truncated(true);
    text.clear_skipped_lines();
  }
  return text;
}

std::optional<v1::LogText> LogTails::read_now(const PodState& pod, std::uint64_t lines,
                                              const std::stop_token& stop) {
  if (!pod.has_started || pod.is_gone) return std::nullopt;
  {
    const std::lock_guard lock(mutex_);
    absl::erase_if(deaf_nodes_, [](const auto& node) { return node.second <= os::now(); });
    if (deaf_nodes_.contains(pod.node)) return std::nullopt;
  }
  kube::Request request = log_request(pod, pod.telling_container, lines, stop);
  request.timeout = tail_timeout;
  Result<v1::LogText> text = read(request, lines);
  if (text) return std::move(*text);
  if (text.error().code == ErrorCode::deadline_exceeded) {
    const std::lock_guard lock(mutex_);
    deaf_nodes_[pod.node] = os::now() + deaf_node_pause;
  }
  return std::nullopt;
}

std::optional<v1::LogText> LogTails::take_followed(const std::string& run_id) {
  std::unique_lock lock(mutex_);
  const auto follower = followers_.extract(run_id);
  lock.unlock();
  if (!follower ||
      follower.mapped().text.wait_for(last_words_patience) != std::future_status::ready) {
    return std::nullopt;
  }
  return follower.mapped().text.get();
}

// Keeps the text. If the log has been rotated, the text first gets what the copy has from before,
// or else is marked. False if rotation has left nothing.
bool LogTails::compare_with_copy(const PodState& pod, v1::LogText& text) {
  const std::optional<Time> first_line = time_of_first_line(text.lines());
  const std::lock_guard lock(mutex_);
  Copy& copy = copies_[pod.run_id];
  if (copy.container != pod.telling_container) copy = {.container = pod.telling_container};
  if (!first_line) return !copy.oldest_line;
  if (!copy.oldest_line || *first_line < *copy.oldest_line) copy.oldest_line = first_line;
  if (*first_line > *copy.oldest_line && !text.truncated()) {
    const v1::LogText earlier = copy.before(*first_line);
    text.set_truncated(earlier.lines().empty() || earlier.truncated());
    if (!earlier.lines().empty()) {
      text.mutable_lines()->insert(0, spec::gap_line).insert(0, earlier.lines());
    }
  }
  copy.text = text;
  spec::keep_tail(copy.text, std::clamp(most_bytes_in_copies / copies_.size(),
                                        least_bytes_in_a_copy, spec::short_tail_bytes));
  copy.text.mutable_lines()->shrink_to_fit();
  return true;
}

}  // namespace berth::executor
