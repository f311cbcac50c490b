#include <fmt/ranges.h>

#include "cli/client/format.h"
#include "cli/client/job_choice.h"
#include "cli/client/job_query.h"
#include "cli/commands/commands.h"
#include "cli/framework/json_list.h"
#include "model/text.h"
#include "os/clock.h"
#include "spec/documents/names.h"
#include "spec/wire/wire_values.h"

namespace berth::cli {
namespace {

struct JobsFlags {
  ClientOptions client;
  v1::JobFilter filter;
  std::optional<std::size_t> limit;
  bool all = false;
  bool count = false;
  bool tasks = false;
};

struct OneJobFlags {
  ClientOptions client;
  std::string job;
};

std::string place_of(const v1::RunSummary& run) {
  return run.cluster().empty() ? "" : run.cluster() + "/" + run.node();
}

std::string state_text(const v1::JobSummary& job) {
  return job.held() ? "held" : state_name(job.state());
}

// Such as 0-199%10.
std::string array_text(const v1::ArraySummary& array) {
  return clean_text(array.indices(), 30) +
         (array.throttle() == 0 ? "" : fmt::format("%{}", array.throttle()));
}

std::string tasks_text(const v1::ArraySummary& array) {
  return to_tally(array.by_state()).value_or(Tally()).text();
}

void print_job_table(std::span<const v1::JobSummary> jobs) {
  Table table({"JOB", "NAME", "OWNER", "QUEUE", "JOB SET", "STATE", "AGE", "POOL", "NODE",
               "REQUEST", "REASON"});
  for (const v1::JobSummary& job : jobs) {
    const bool is_array = job.has_array();
    // A job that is back in its queue is nowhere.
    const v1::RunSummary run =
        is_array || job.state() == api::QUEUED ? v1::RunSummary() : job.latest_run();
    // An array is shown by one task, whose reason will do if all have ended as it has.
    const bool has_reason = has_ended(job.state()) && job.array().by_state().size() <= 1;
    table.add(
        {is_array ? job.array_id() : job.job_id(),
         is_array ? fmt::format("{}[{}]", job.name(), array_text(job.array())) : display_name(job),
         job.owner(), job.queue(), job.job_set(),
         is_array ? tasks_text(job.array()) : state_text(job), age(job.submitted()), run.pool(),
         place_of(run), amounts_text(job.request()),
         has_reason ? clean_text(job.reason(), 100) : ""});
  }
  table.print();
}

Status show_jobs(const JobsFlags& flags) {
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  BERTH_ASSIGN(const v1::JobFilter filter, resolve_filter(client, flags.filter));
  if (flags.count) {
    BERTH_ASSIGN(const Tally tally, count_jobs(client, filter));
    flags.client.json ? print_json(tally.json()) : print_line(tally.text());
    return {};
  }

  // A script that asks for JSON must not get part of the answer without asking for that.
  const bool wants_all = flags.all || flags.client.json || names_jobs(filter);
  const std::size_t limit = flags.limit.value_or(wants_all ? 0 : 50);
  BERTH_ASSIGN(const auto jobs,
               list_jobs(client, filter, limit,
                         flags.tasks || flags.client.json ? Arrays::as_tasks : Arrays::folded));
  if (flags.client.json) {
    print_json_list(jobs, job_json);
  } else if (jobs.empty()) {
    note("No jobs.");
  } else {
    print_job_table(jobs);
    if (jobs.size() == limit && !flags.limit) {
      note(fmt::format("These are the newest {}; --all lists every one.", limit));
    }
  }
  return {};
}

void print_runs(const v1::JobDescription& description) {
  Table table({"RUN", "STATE", "POOL", "NODE", "LEASED", "RAN FOR", "REASON"});
  for (const v1::RunSummary& run : description.runs()) {
    const Time end = run.ended().seconds() != 0 ? spec::to_time(run.ended()) : os::now();
    const Duration length = std::max(end - spec::to_time(run.started()), Duration(0));
    table.add({run.run_id(), state_name(run.state()), run.pool(), place_of(run),
               age(run.leased()) + " ago",
               run.started().seconds() != 0 ? format_duration(length) : "",
               clean_text(run.reason(), 200)});
  }
  print_raw("\n" + table.text());
}

void print_ties(const v1::JobDescription& description) {
  const v1::JobSummary& job = description.job();
  if (job.has_array()) {
    print_field("Array", fmt::format("{} [{}]: {}", job.array_id(), array_text(job.array()),
                                     tasks_text(job.array())));
  }
  std::vector<std::string> parts;
  for (const auto& [key, value] : sorted(job.labels()))
    parts.push_back(fmt::format("{}={}", key, value));
  print_field("Labels", comma_list(std::exchange(parts, {})));
  for (const v1::Dependency& each : description.dependencies()) {
    parts.push_back(fmt::format("{} {}{}", each.kind(),
                                each.parent_ids_size() > 1 ? "the gang of " : "",
                                each.parent_ids(0)));
  }
  print_field("Depends", clean_text(comma_list(parts), 1000));
}

void print_description(const v1::JobDescription& description, const std::string& waiting,
                       bool is_of_array) {
  const v1::JobSummary& job = description.job();
  if (is_of_array) {
    print_field("Name", job.name());
  } else {
    print_field("Job", job.job_id());
    print_field("Name", display_name(job));
    print_field("State", fmt::format("{} for {}", state_text(job), age(job.last_change())));
    print_field("Reason", job.reason());
    if (const int code = job.latest_run().exit_code(); code != 0)
      print_field("Exit code", std::to_string(code));
  }
  constexpr std::string_view lead = "Waiting: ";
  print_field("Waiting", waiting.substr(waiting.starts_with(lead) ? lead.size() : 0));
  print_ties(description);
  print_field("Queue", job.queue());
  print_field("Job set", job.job_set());
  print_field("Submitted",
              fmt::format("{} by {}", format_time(spec::to_time(job.submitted())), job.owner()));
  print_field("Client id", job.client_id());
  print_field("Namespace", job.namespace_());
  print_field("Priority", fmt::format("{} in class {}", job.priority(), job.priority_class()));
  print_field("Gang", job.gang_id());
  print_field("Request", amounts_text(job.request()));
  if (const auto gpu_memory = description.spec().annotations().find(spec::annotation::gpu_memory);
      gpu_memory != description.spec().annotations().end()) {
    print_field("GPU memory", gpu_memory->second + "Mi");
  }
  if (job.state() != api::QUEUED) {
    print_field("GPU indices", fmt::format("{}", fmt::join(job.latest_run().gpus(), ", ")));
  }
  if (job.state() == api::RUNNING) {
    const auto& hosts = job.latest_run().ingress_addresses();
    for (const auto& [port, host] : std::map<int, std::string>(hosts.begin(), hosts.end())) {
      print_field("Ingress", fmt::format("{} for port {}", host, port));
    }
  }

  const auto& pod = description.spec().pod_spec();
  if (pod.activedeadlineseconds() > 0) {
    print_field("Time limit", format_duration(std::chrono::seconds(pod.activedeadlineseconds())));
  }
  for (const auto& container : pod.containers()) {
    std::vector<std::string> words;
    for (const std::string& word : container.command()) words.push_back(shell_word(word));
    for (const std::string& word : container.args()) words.push_back(shell_word(word));
    print_field("Container", fmt::format("{} ({}) {}", container.name(), container.image(),
                                         fmt::join(words, " ")));
  }
  if (!description.runs().empty() && !is_of_array) print_runs(description);
}

Json dependency_json(const v1::Dependency& dependency) {
  return {{"kind", dependency.kind()}, {"parents", json_list(dependency.parent_ids())}};
}

Json array_json(const v1::ArraySummary& array) {
  return {{"indices", array.indices()},
          {"tasks", array.tasks()},
          {"throttle", array.throttle() == 0 ? Json() : Json(array.throttle())},
          {"states", to_tally(array.by_state()).value_or(Tally()).json()}};
}

Result<v1::JobRequest> request_about(const Client& client, const OneJobFlags& flags) {
  v1::JobRequest request;
  BERTH_ASSIGN(*request.mutable_job_id(), resolve_job(client, flags.job));
  return request;
}

Status describe_job(const OneJobFlags& flags) {
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  BERTH_ASSIGN(const v1::JobRequest request, request_about(client, flags));
  BERTH_ASSIGN(const auto description,
               client.call<v1::JobDescription>("berth.v1.Jobs/DescribeJob", request));
  const v1::JobSummary& summary = description.job();
  if (flags.client.json) {
    Json job = job_json(summary);
    job["array"] = summary.has_array() ? array_json(summary.array()) : Json();
    job["dependencies"] = json_list(description.dependencies(), dependency_json);
    job["runs"] = json_list(description.runs(), run_json);
    job["spec"] = description.has_spec() ? message_json(description.spec()) : Json();
    print_json(job);
    return {};
  }

  const bool is_of_array = request.job_id() == summary.array_id();
  std::string waiting;
  if (is_of_array ? summary.array().by_state().contains("queued")
                  : summary.state() == api::QUEUED || summary.state() == api::PENDING) {
    const auto why = client.call<v1::Explanation>("berth.v1.Jobs/ExplainJob", request);
    waiting = why ? why->summary() : why.error().message;
  }
  print_description(description, waiting, is_of_array);
  return {};
}

Json pool_wait_json(const v1::Explanation::Pool& pool) {
  return {{"pool", pool.pool()},
          {"code", pool.code()},
          {"reason", pool.reason()},
          {"estimated_start", time_json(pool.estimated_start())}};
}

Status explain_job(const OneJobFlags& flags) {
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  BERTH_ASSIGN(const v1::JobRequest request, request_about(client, flags));
  BERTH_ASSIGN(const auto why, client.call<v1::Explanation>("berth.v1.Jobs/ExplainJob", request));
  if (flags.client.json) {
    print_json({{"id", request.job_id()},
                {"state", state_name(why.state())},
                {"summary", why.summary()},
                {"estimated_start", time_json(why.estimated_start())},
                {"pools", json_list(why.pools(), pool_wait_json)}});
    return {};
  }

  print_line(printable(why.summary()));
  const bool adds_nothing =
      why.pools().empty() ||
      (why.pools_size() == 1 && why.summary().find(why.pools(0).reason()) != std::string::npos);
  if (adds_nothing) return {};
  Table table({"POOL", "WHY NOT THERE NOW"});
  for (const auto& pool : why.pools()) table.add({pool.pool(), pool.reason()});
  print_raw("\n" + table.text());
  return {};
}

void add_one_job_command(Command& command, Status (*show)(const OneJobFlags&)) {
  auto& flags = command.keep<OneJobFlags>();
  add_job_argument(command, flags.job);
  add_client_options(command, flags.client);
  command.action([&flags, show] { return show(flags); });
}

}  // namespace

void add_jobs_command(Command& root) {
  Command& command =
      root.add("jobs", "List jobs, newest first",
               {"berth jobs --queue research --state queued,running",
                "berth jobs --mine --ended-since 1d --state failed", "berth jobs sweep --tasks"});
  auto& flags = command.keep<JobsFlags>();
  add_job_arguments(command, flags.filter);
  add_filter_options(command, flags.filter);
  command.option("--limit", flags.limit, "The most jobs to list")
      .value("N")
      .by_default("50 in a table, all in JSON");
  command.flag("--all", flags.all, "List every job");
  command.flag("--tasks", flags.tasks, "Give each task of an array its own row, as JSON does");
  command.flag("--count", flags.count, "Only count the jobs in each state");
  add_client_options(command, flags.client);
  command.action([&flags] { return show_jobs(flags); });
}

void add_describe_command(Command& root) {
  add_one_job_command(root.add("describe", "Show a job, its spec and every attempt to run it",
                               {"berth describe 01jq3x5v8k2m9c4t7w6y0zr1ab"}),
                      describe_job);
}

void add_why_command(Command& root) {
  add_one_job_command(root.add("why", "Say what holds a job back, and when it should start",
                               {"berth why 01jq3x5v8k2m9c4t7w6y0zr1ab"}),
                      explain_job);
}

}  // namespace berth::cli
