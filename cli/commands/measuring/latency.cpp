#include <algorithm>
#include <cctype>

#include "cli/client/job_choice.h"
#include "cli/client/job_query.h"
#include "cli/commands/commands.h"
#include "cli/commands/measuring/latency_kube.h"
#include "cli/commands/measuring/latency_report.h"
#include "cli/framework/signals.h"
#include "os/clock.h"
#include "spec/documents/names.h"
#include "spec/documents/scalars.h"
#include "spec/wire/wire_values.h"

namespace berth::cli {
namespace {

struct LatencyFlags {
  ClientOptions client;
  v1::JobFilter filter;
  std::optional<std::string> kubeconfig;
  BatchJobSelection batch_jobs;
  Duration timeout{0};
  std::uint64_t expected_jobs = 1;
  std::string format = "table";
  std::string report_folder;
  std::string identifier;
};

struct Completion {
  std::uint64_t jobs = 0;
  std::uint64_t unfinished = 0;
};

// Returns when enough jobs exist and all have ended, at the timeout, or on Ctrl-C.
Status await_completion(const LatencyFlags& flags,
                        const std::function<Result<Completion>()>& look) {
  if (flags.timeout <= Duration(0)) return {};
  catch_stop_signals();
  Progress progress("Waiting for jobs to end");
  const Time deadline = os::now() + flags.timeout;
  for (Duration pause(50);; pause = std::min<Duration>(pause * 2, std::chrono::seconds(1))) {
    BERTH_ASSIGN(const Completion now, look());
    if (now.unfinished == 0 && now.jobs >= flags.expected_jobs) return {};
    progress.update(now.jobs - now.unfinished, std::max(now.jobs, flags.expected_jobs));
    const Duration left = deadline - os::now();
    if (left <= Duration(0) || wait_for_stop(std::min(pause, left)) != 0) return {};
  }
}

Result<v1::LatencyResponse> measure_own_jobs(const LatencyFlags& flags) {
  const BatchJobSelection& kube = flags.batch_jobs;
  if (!kube.context.empty() || !kube.name_space.empty() || !kube.labels.empty()) {
    return invalid("--namespace, --selector and --kube-context need --kubeconfig");
  }
  BERTH_ASSIGN(const Client client, Client::connect(flags.client));
  BERTH_ASSIGN(const v1::JobFilter filter, resolve_filter(client, flags.filter));
  BERTH_TRY(await_completion(flags, [&]() -> Result<Completion> {
    BERTH_ASSIGN(const Tally tally, count_jobs(client, filter));
    return Completion{tally.total(), tally.live()};
  }));
  return client.call<v1::LatencyResponse>("berth.v1.Jobs/GetLatency", filter);
}

Result<v1::LatencyResponse> measure_batch_jobs(const LatencyFlags& flags) {
  BatchJobSelection selection = flags.batch_jobs;
  selection.kubeconfig = flags.kubeconfig.value_or("");
  if (selection.kubeconfig.empty()) return invalid("--kubeconfig is empty; name a file");
  if (flags.filter.ByteSizeLong() > 0) {
    return invalid(
        "with --kubeconfig, choose Jobs by --namespace and --selector; --queue, --since "
        "and the other filters are for Berth's own jobs");
  }
  if (!selection.name_space.empty() && !spec::is_dns_label(selection.name_space)) {
    return invalid("--namespace: {} is not a namespace's name", spec::quote(selection.name_space));
  }
  BERTH_ASSIGN(const auto times, BatchJobTimes::watch(selection));
  BERTH_TRY(await_completion(flags, [&]() -> Result<Completion> {
    const v1::LatencyResponse latency = times->measure();
    return Completion{latency.jobs(), latency.unfinished_jobs()};
  }));
  if (times->is_stale()) warn("the watch on the Jobs is failing, so these figures may be behind");
  return times->measure();
}

bool suits_file_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '-' || letter == '_' ||
         letter == '.';
}

Result<std::string> report_identifier(const LatencyFlags& flags) {
  constexpr std::size_t longest = 200;
  if (!flags.identifier.empty()) {
    if (flags.report_folder.empty()) return invalid("--identifier needs --report-dir");
    if (std::ranges::all_of(flags.identifier, suits_file_name) &&
        flags.identifier.size() <= longest) {
      return flags.identifier;
    }
    return invalid("--identifier may hold at most {} letters, digits, dashes, underscores and dots",
                   longest);
  }
  for (std::string name :
       {flags.filter.job_set(), flags.filter.queue(), flags.batch_jobs.name_space}) {
    std::ranges::replace_if(name, std::not_fn(suits_file_name), '_');
    if (!name.empty()) return name.substr(0, longest);
  }
  return "all";
}

// Before the wait, which may be long.
Status make_report_folder(const std::string& folder) {
  std::error_code error;
  if (!folder.empty()) std::filesystem::create_directories(folder, error);
  if (error) return invalid("--report-dir: cannot create {}: {}", folder, error.message());
  return {};
}

Status show_latency(const LatencyFlags& flags) {
  BERTH_ASSIGN(const std::string identifier, report_identifier(flags));
  BERTH_TRY(make_report_folder(flags.report_folder));
  BERTH_ASSIGN(const v1::LatencyResponse latency,
               flags.kubeconfig ? measure_batch_jobs(flags) : measure_own_jobs(flags));
  print_latency(latency, flags.format);
  if (latency.jobs() < flags.expected_jobs) {
    warn(latency.jobs() == 0 ? "no job matches"
                             : fmt::format("only {} of {} exist", with_commas(latency.jobs()),
                                           count_of(flags.expected_jobs, "job")));
  }
  if (latency.unfinished_jobs() > 0) {
    warn(fmt::format("{} of {} unfinished; {} waits for them",
                     with_commas(latency.unfinished_jobs()), count_of(latency.jobs(), "job"),
                     flags.timeout > Duration(0) ? "a longer --timeout" : "--timeout"));
  }
  if (flags.report_folder.empty()) return {};
  BERTH_ASSIGN(const auto path, save_latency(latency, flags.report_folder, identifier));
  note("Saved " + path.string());
  return {};
}

// Fills a field of the filter, which stays unset unless the flag is given.
Option::Reader moment_reader(v1::JobFilter& filter,
                             google::protobuf::Timestamp* (v1::JobFilter::*field)()) {
  return [&filter, field](const std::string& text) -> Status {
    const std::optional<Time> time = parse_time(text);
    if (!time) return invalid("{} is not a time such as 2025-03-01T09:00:00Z", spec::quote(text));
    *(filter.*field)() = spec::to_timestamp(*time);
    return {};
  };
}

void add_latency_sources(Command& command, LatencyFlags& flags) {
  add_filter_options(command, flags.filter);
  command
      .custom("--from", "Only jobs submitted at or after this time, in RFC 3339",
              moment_reader(flags.filter, &v1::JobFilter::mutable_submitted_from))
      .value("WHEN");
  command
      .custom("--until", "Only jobs submitted before this time",
              moment_reader(flags.filter, &v1::JobFilter::mutable_submitted_until))
      .value("WHEN");
  command.option("--kubeconfig", flags.kubeconfig, "Measure this cluster's batch/v1 Jobs instead")
      .value("FILE");
  command.option("--kube-context", flags.batch_jobs.context, "The kubeconfig's context")
      .value("NAME")
      .by_default("its current one");
  command.option("-n,--namespace", flags.batch_jobs.name_space, "The namespace of those Jobs")
      .value("NAME")
      .by_default("the context's");
  command.option("-l,--selector", flags.batch_jobs.labels, "Only Jobs with these labels, as a=b")
      .value("LABELS");
}

}  // namespace

void add_latency_command(Command& root) {
  Command& command =
      root.add("latency", "Give percentiles of how long jobs took to start and to complete",
               {"berth latency --queue research --since 1d",
                "berth latency --kubeconfig ~/.kube/config -n load -l test=a --timeout 10m "
                "-o perfdata"});
  command.details = "queued, leased and pending are the three parts of create_to_start.";
  auto& flags = command.keep<LatencyFlags>();
  add_latency_sources(command, flags);
  command.option("--timeout", flags.timeout, "Wait up to this long for the jobs to end")
      .value("TIME")
      .by_default("no wait");
  command.option("--expect", flags.expected_jobs, "Also wait until this many jobs exist")
      .value("N")
      .by_default("1");
  command.option("-o,--output", flags.format, "perfdata is clusterloader2's JSON")
      .one_of({"table", "json", "perfdata"});
  command.option("--report-dir", flags.report_folder, "Also save the perfdata in this folder")
      .value("DIR");
  command.option("--identifier", flags.identifier, "Save it as JobLifecycleLatency_NAME.json")
      .value("NAME")
      .by_default("the job set, queue or namespace");
  add_connection_options(command, flags.client);
  command.action([&flags] { return show_latency(flags); });
}

}  // namespace berth::cli
