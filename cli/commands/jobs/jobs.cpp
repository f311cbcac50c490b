#include <fmt/ranges.h>

#include "cli/client/format.h"
#include "cli/client/job_query.h"
#include "cli/commands/commands.h"
#include "cli/framework/json_list.h"
#include "model/text.h"
#include "os/clock.h"
#include "spec/wire/wire_values.h"

namespace berth::cli {
namespace {

struct JobsFlags {
  ClientOptions client;
  v1::JobFilter filter;
  std::optional<std::size_t> limit;
  bool all = false;
  bool count = false;
};

struct OneJobFlags {
  ClientOptions client;
  v1::JobRequest job;
};

std::string place_of(const v1::RunSummary& run) {
  return run.cluster().empty() ? "" : run.cluster() + "/" + run.node();
}

void print_job_table(std::span<const v1::JobSummary> jobs) {
  Table table({"JOB", "QUEUE", "JOB SET", "STATE", "AGE", "POOL", "NODE", "REQUEST"});
  for (const v1::JobSummary& job : jobs) {
    // A job that is back in its queue is nowhere.
    const v1::RunSummary run = job.state() == api::QUEUED ? v1::RunSummary() : job.latest_run();
    table.add({job.job_id(), job.queue(), job.job_set(), state_name(job.state()),
               age(job.submitted()), run.pool(), place_of(run), amounts_text(job.request())});
  }
  table.print();
}

Status show_jobs(const JobsFlags& flags) {
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  BERTH_TRY(check_filter(client, flags.filter));
  if (flags.count) {
    BERTH_ASSIGN(const Tally tally, count_jobs(client, flags.filter));
    flags.client.json ? print_json(tally.json()) : print_line(tally.text());
    return {};
  }

  // A script that asks for JSON must not get part of the answer without asking for that.
  const bool wants_all = flags.all || flags.client.json || !flags.filter.job_ids().empty();
  const std::size_t limit = flags.limit.value_or(wants_all ? 0 : 50);
  BERTH_ASSIGN(const auto jobs, list_jobs(client, flags.filter, limit));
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

void print_description(const v1::JobDescription& description, const std::string& waiting) {
  const v1::JobSummary& job = description.job();
  print_field("Job", job.job_id());
  print_field("State", fmt::format("{} for {}", state_name(job.state()), age(job.last_change())));
  print_field("Reason", job.reason());
  print_field("Waiting", waiting);
  if (const int code = job.latest_run().exit_code(); code != 0) {
    print_field("Exit code", std::to_string(code));
  }
  print_field("Queue", job.queue());
  print_field("Job set", job.job_set());
  print_field("Submitted",
              fmt::format("{} by {}", format_time(spec::to_time(job.submitted())), job.owner()));
  print_field("Client id", job.client_id());
  print_field("Namespace", job.namespace_());
  print_field("Priority", fmt::format("{} in class {}", job.priority(), job.priority_class()));
  print_field("Gang", job.gang_id());
  print_field("Request", amounts_text(job.request()));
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
  if (!description.runs().empty()) print_runs(description);
}

Status describe_job(const OneJobFlags& flags) {
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  BERTH_ASSIGN(const auto description,
               client.call<v1::JobDescription>("berth.v1.Jobs/DescribeJob", flags.job));
  if (flags.client.json) {
    Json job = job_json(description.job());
    job["runs"] = json_list(description.runs(), run_json);
    job["spec"] = description.has_spec() ? message_json(description.spec()) : Json();
    print_json(job);
    return {};
  }

  std::string waiting;
  if (description.job().state() == api::QUEUED || description.job().state() == api::PENDING) {
    const auto why = client.call<v1::Explanation>("berth.v1.Jobs/ExplainJob", flags.job);
    waiting = why ? why->summary() : why.error().message;
  }
  print_description(description, waiting);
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
  BERTH_ASSIGN(const auto why, client.call<v1::Explanation>("berth.v1.Jobs/ExplainJob", flags.job));
  if (flags.client.json) {
    print_json({{"id", flags.job.job_id()},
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
  add_job_argument(command, *flags.job.mutable_job_id());
  add_client_options(command, flags.client);
  command.action([&flags, show] { return show(flags); });
}

}  // namespace

void add_jobs_command(Command& root) {
  Command& command = root.add(
      "jobs", "List jobs, newest first",
      {"berth jobs --queue research --state queued,running", "berth jobs --since 1d --count"});
  auto& flags = command.keep<JobsFlags>();
  add_job_arguments(command, flags.filter);
  add_filter_options(command, flags.filter);
  command.option("--limit", flags.limit, "The most jobs to list")
      .value("N")
      .by_default("50 in a table, all in JSON");
  command.flag("--all", flags.all, "List every job");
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
