#include <algorithm>
#include <cmath>
#include <map>

#include <absl/container/flat_hash_map.h>

#include "model/text.h"
#include "simulator/traces/trace.h"
#include "spec/documents/document.h"
#include "spec/documents/scalars.h"

namespace berth::simulator {
namespace {

struct ListedJob {
  TraceJob job;
  std::string_view id;
  // A gang's id is its queue's own.
  std::pair<std::string_view, std::string_view> queue_and_gang;
  std::optional<Duration> ended;
  bool is_running = false;
};

std::string_view listed_text(spec::Value value) { return value.is_null() ? "" : value.text(); }

Result<std::optional<Duration>> read_listed_time(spec::Value value) {
  if (value.is_null()) return std::nullopt;
  if (const std::optional<Time> time = parse_time(value.text())) return time->time_since_epoch();
  return value.error("{} is not a time; write it like 2025-03-01T09:00:00Z",
                     spec::quote(value.text()));
}

Result<Duration> read_listed_seconds(spec::Value value) {
  if (value.is_null()) return Duration(0);
  BERTH_ASSIGN(const double seconds, spec::located(value, spec::parse_number(value.text())));
  if (seconds >= 0 && seconds <= UINT32_MAX) return Duration(std::llround(seconds * 1000));
  return value.error("{} is out of range; give seconds from 0 to {}", value.text(), UINT32_MAX);
}

Status read_listed_times(spec::Value item, ListedJob& listed) {
  BERTH_ASSIGN(const auto submitted, read_listed_time(item["submitted"]));
  BERTH_ASSIGN(const auto started, read_listed_time(item["started"]));
  BERTH_ASSIGN(listed.ended, read_listed_time(item["ended"]));
  if (!submitted) return item.error("has no `submitted`; give what `berth jobs -o json` prints");
  listed.job.submitted = *submitted;
  BERTH_ASSIGN(listed.job.requested, read_listed_seconds(item["time_limit_seconds"]));
  listed.is_running = started && !listed.ended;
  if (!started || !listed.ended) return {};
  // A job that was cancelled while it waited for a retry ended long after its run did.
  Duration length = *listed.ended - *started;
  if (const spec::Value ran = item["run_seconds"]; !ran.is_null()) {
    BERTH_ASSIGN(length, read_listed_seconds(ran));
  }
  if (listed.job.requested > Duration(0)) length = std::min(length, listed.job.requested);
  listed.job.length = std::max(length, Duration(1));
  return {};
}

Status read_listed_needs(spec::Value item, TraceJob& job) {
  if (!item["request"].is_map()) {
    return item.error("has no `request`; give what `berth jobs -o json` prints");
  }
  for (const spec::Value entry : item["request"]) {
    BERTH_ASSIGN(const Amount amount,
                 spec::located(entry, spec::parse_typed_amount(entry.key(), entry.text())));
    job.pod_request.set(entry.key(), amount);
  }
  for (const spec::Value entry : item["node_selector"]) {
    job.node_selector.emplace(entry.key(), entry.text());
  }
  if (const spec::Value given = item["priority"]; !given.is_null()) {
    BERTH_ASSIGN(const Wide priority,
                 spec::located(given, spec::parse_integer(given.text(), 0, UINT32_MAX)));
    job.priority = static_cast<std::uint32_t>(priority);
  }
  return {};
}

Result<ListedJob> read_listed_job(spec::Value item, QueueBy queue_by) {
  BERTH_TRY(spec::expect_kind(item, spec::ValueKind::map));
  const auto text = [&](std::string_view key) { return clean_text(listed_text(item[key])); };
  ListedJob listed{.job = {.line = item.line(),
                           .size = 1,
                           .queue = text(queue_by == QueueBy::user ? "owner" : "queue"),
                           .user = text("owner"),
                           .name = text("name"),
                           .pool = text("pool"),
                           .priority_class = text("priority_class")},
                   .id = listed_text(item["id"]),
                   .queue_and_gang = {listed_text(item["queue"]), listed_text(item["gang"])}};
  if (listed.job.queue.empty()) listed.job.queue = "unknown";
  BERTH_TRY(read_listed_times(item, listed));
  BERTH_TRY(read_listed_needs(item, listed.job));
  return listed;
}

// A gang's id is free again once all its members have ended. `oldest_first` has every job.
void number_gangs(const std::vector<ListedJob*>& oldest_first) {
  struct Gang {
    std::uint32_t number = 0;
    Duration ended = Duration::min();
    // Its first member's, since a queue for each user must not split it.
    std::string queue;
  };
  std::map<std::pair<std::string_view, std::string_view>, Gang> gangs;
  std::uint32_t count = 0;
  for (ListedJob* listed : oldest_first) {
    if (listed->queue_and_gang.second.empty()) continue;
    Gang& gang = gangs[listed->queue_and_gang];
    if (gang.ended < listed->job.submitted) gang = {.number = ++count, .queue = listed->job.queue};
    gang.ended = std::max(gang.ended, listed->ended.value_or(Duration::max()));
    listed->job.gang = gang.number;
    listed->job.queue = gang.queue;
  }
}

// Lists that were joined may have a job twice. The entry that knows its end counts.
Result<std::vector<ListedJob>> read_listed_jobs(const spec::Document& document, QueueBy queue_by) {
  std::vector<spec::Value> items;
  for (const spec::Value root : document.roots()) {
    if (root.is_list()) {
      for (const spec::Value item : root) items.push_back(item);
    } else {
      items.push_back(root);
    }
  }
  std::vector<ListedJob> jobs;
  absl::flat_hash_map<std::string_view, std::size_t> places;
  for (const spec::Value item : items) {
    BERTH_ASSIGN(ListedJob listed, read_listed_job(item, queue_by));
    if (listed.id.empty() || places.try_emplace(listed.id, jobs.size()).second) {
      jobs.push_back(std::move(listed));
    } else if (const std::size_t place = places.at(listed.id); listed.ended) {
      jobs[place] = std::move(listed);
    }
  }
  return jobs;
}

}  // namespace

bool looks_like_job_list(std::string_view text) {
  const std::string_view start = trimmed(text.substr(0, std::size_t{64} << 10));
  const auto has = [&](std::string_view key) { return start.find(key) != std::string_view::npos; };
  return start == "[]" || ((start.starts_with('[') || start.starts_with('{')) &&
                           has("\"submitted\"") && has("\"request\"") && !has("\"containers\""));
}

Result<Trace> parse_job_list(std::string_view text, std::string_view source, QueueBy queue_by) {
  if (queue_by != QueueBy::nothing && queue_by != QueueBy::user) {
    return invalid(
        "{}: Berth's jobs have no {}; give --queue-by user, or leave it out to keep "
        "their own queues",
        source, to_text(queue_by));
  }
  BERTH_ASSIGN(const spec::DocumentPtr document,
               spec::parse_document(std::string(text), std::string(source)));
  BERTH_ASSIGN(std::vector<ListedJob> jobs, read_listed_jobs(*document, queue_by));

  std::vector<ListedJob*> oldest_first;
  oldest_first.reserve(jobs.size());
  for (ListedJob& listed : jobs) oldest_first.push_back(&listed);
  // The list has the newest first, and ids give the order within one submission.
  std::ranges::stable_sort(oldest_first, {}, [](const ListedJob* listed) {
    return std::pair(listed->job.submitted, listed->id);
  });
  number_gangs(oldest_first);

  Trace trace{.unit = TraceUnit::pod};
  for (ListedJob* listed : oldest_first) {
    const std::size_t before = trace.jobs.size();
    if (listed->is_running) trace.unfinished_lines.push_back(listed->job.line);
    trace.add(std::move(listed->job));
    if (trace.jobs.size() > before) {
      trace.jobs.back().position = static_cast<std::uint32_t>(listed - jobs.data());
    }
  }
  return trace;
}

}  // namespace berth::simulator
