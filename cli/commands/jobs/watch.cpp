#include <set>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "armada/event.pb.h"
#include "cli/client/format.h"
#include "cli/client/job_choice.h"
#include "cli/client/job_query.h"
#include "cli/commands/commands.h"
#include "model/job.h"
#include "model/text.h"
#include "spec/wire/wire_values.h"

namespace berth::cli {
namespace {

struct WatchFlags {
  ClientOptions client;
  std::vector<std::string> targets;
  JobSet job_set;
  std::string from;
  bool no_follow = false;
  bool until_done = false;
};

// The fields that the kinds of event have in common. Most are empty for most kinds.
struct PlainEvent {
  std::string kind;
  std::string job_id;
  google::protobuf::Timestamp time;
  std::string pool;
  std::string cluster;
  std::string node;
  std::string reason;
  std::string user;
  bool ends_job = false;
};

std::optional<PlainEvent> to_plain_event(const api::EventMessage& message) {
  const auto* kind = api::EventMessage::descriptor()->FindFieldByNumber(message.events_case());
  if (kind == nullptr) return std::nullopt;
  const auto& body = api::EventMessage::GetReflection()->GetMessage(message, kind);
  const auto text = [&](const char* name) {
    const auto* field = body.GetDescriptor()->FindFieldByName(name);
    return field == nullptr ? "" : body.GetReflection()->GetString(body, field);
  };
  PlainEvent event{.kind = std::string(kind->name()),
                   .job_id = text("job_id"),
                   .pool = text("pool"),
                   .cluster = text("cluster_id"),
                   .node = text("node_name"),
                   .reason = text("reason"),
                   .user = text("requestor"),
                   .ends_job = message.has_succeeded() || message.has_cancelled() ||
                               (message.has_failed() && !message.failed().retryable())};
  event.time.CheckTypeAndMergeFrom(
      body.GetReflection()->GetMessage(body, body.GetDescriptor()->FindFieldByName("created")));
  return event;
}

void print_event(const PlainEvent& event, const std::string& position, bool json) {
  if (json) {
    return print_json_line({{"event", event.kind},
                            {"job_id", event.job_id},
                            {"time", time_json(event.time)},
                            {"pool", text_json(event.pool)},
                            {"cluster", text_json(event.cluster)},
                            {"node", text_json(event.node)},
                            {"reason", text_json(event.reason)},
                            {"user", text_json(event.user)},
                            {"final", event.ends_job},
                            {"position", position}});
  }
  std::string line =
      fmt::format("{}  {}  {}", format_time(spec::to_time(event.time)), event.job_id, event.kind);
  if (!event.cluster.empty()) line += " on " + event.cluster;
  if (!event.node.empty()) line += "/" + event.node;
  if (!event.pool.empty()) line += " in pool " + event.pool;
  if (!event.user.empty()) line += " by " + event.user;
  if (!event.reason.empty()) line += ": " + event.reason;
  print_line(printable(line));
}

// Prints a job set's events, or those of some of its jobs.
class Watcher {
 public:
  Watcher(Client client, const WatchFlags& flags) : client_(std::move(client)), flags_(flags) {}

  Status watch() {
    BERTH_TRY(choose_jobs());
    request_.set_from_message_id(flags_.from);
    // The history comes first, since a moment without live jobs in the midst of it means nothing.
    BERTH_TRY(read_events());
    if (flags_.no_follow || done()) return {};
    if (request_.from_message_id().empty()) note("Waiting for the job set's first job.");
    request_.set_watch(true);
    return read_events();
  }

 private:
  Status choose_jobs() {
    JobSet job_set = flags_.job_set;
    const auto& targets = flags_.targets;
    if (targets.size() == 2 && !parse_job_id(targets[0])) {
      job_set = {targets[0], targets[1]};
    } else if (!targets.empty()) {
      BERTH_ASSIGN(job_set, choose_jobs_by_id());
    }
    if (job_set.queue.empty() && !job_set.name.empty()) {
      BERTH_ASSIGN(job_set.queue, find_queue_of_job_set(client_, job_set.name));
    }
    if (job_set.queue.empty() || job_set.name.empty()) {
      return invalid("name jobs by their ids, or a job set as QUEUE JOB_SET");
    }
    request_.set_queue(job_set.queue);
    request_.set_id(job_set.name);
    if (!only_.empty() || !flags_.until_done || flags_.from.empty()) return {};

    // The events that announced the live jobs will not come again.
    v1::JobFilter filter;
    filter.set_queue(job_set.queue);
    filter.set_job_set(job_set.name);
    BERTH_ASSIGN(const auto jobs, list_jobs(client_, keep_live(filter)));
    for (const v1::JobSummary& job : jobs) live_.insert(job.job_id());
    return {};
  }

  Result<JobSet> choose_jobs_by_id() {
    v1::JobFilter named;
    named.mutable_job_ids()->Add(flags_.targets.begin(), flags_.targets.end());
    BERTH_ASSIGN(named, resolve_filter(client_, named));
    BERTH_ASSIGN(const auto jobs, list_jobs(client_, named));
    if (jobs.empty()) return fail(ErrorCode::not_found, "the job is no longer stored");
    JobSet job_set{jobs.front().queue(), jobs.front().job_set()};
    for (const v1::JobSummary& job : jobs) {
      if (JobSet{job.queue(), job.job_set()} != job_set) {
        return invalid("these jobs are in different job sets; watch one set at a time");
      }
      only_.insert(job.job_id());
      if (!has_ended(job.state())) live_.insert(job.job_id());
    }
    return job_set;
  }

  Status read_events() {
    api::EventStreamMessage message;
    const auto take = [&] {
      request_.set_from_message_id(message.id());
      const std::optional<PlainEvent> event = to_plain_event(message.message());
      if (!event || (!only_.empty() && !only_.contains(event->job_id))) return true;
      if (flags_.client.json || !message.message().has_utilisation()) {
        print_event(*event, message.id(), flags_.client.json);
      }
      if (message.message().has_submitted()) live_.insert(event->job_id);
      if (event->ends_job) live_.erase(event->job_id);
      return !(request_.watch() && done());
    };
    return client_.read_stream({.method = "api.Event/GetJobSetEvents",
                                .request = request_,
                                .message = message,
                                .on_message = take});
  }

  [[nodiscard]] bool done() const {
    if (!live_.empty()) return false;
    return !only_.empty() || (flags_.until_done && !request_.from_message_id().empty());
  }

  Client client_;
  const WatchFlags& flags_;
  api::JobSetRequest request_;
  std::set<std::string> only_;
  std::set<std::string> live_;
};

}  // namespace

void add_watch_command(Command& root) {
  Command& command = root.add(
      "watch", "Print the events of jobs or of a job set as they happen",
      {"berth watch 01jq3x5v8k2m9c4t7w6y0zr1ab", "berth watch research sweep --until-done"});
  command.details = "Watching jobs ends when they do. With -o json, each event is one line.";
  auto& flags = command.keep<WatchFlags>();
  command.argument("WHAT", flags.targets, "A name, job ids, or a queue and a job set");
  command.option("-q,--queue", flags.job_set.queue, "The queue, as a flag").value("NAME");
  command.option("--job-set", flags.job_set.name, "The job set, as a flag").value("NAME");
  command.flag("--until-done", flags.until_done, "End when the job set has no unfinished job");
  command.flag("--no-follow", flags.no_follow, "Print what has happened so far, and end");
  command.option("--from", flags.from, "Begin after this `position` of the JSON output")
      .value("POSITION");
  add_client_options(command, flags.client);
  command.action([&flags]() -> Status {
    BERTH_ASSIGN(Client client, Client::connect(flags.client));
    return Watcher(std::move(client), flags).watch();
  });
}

}  // namespace berth::cli
