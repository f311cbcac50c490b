#include <algorithm>

#include "simulator/trace_cluster.h"
#include "simulator/traces/trace.h"
#include "support/catch.h"

namespace berth::simulator {
namespace {

// For each job its arrival after the first's, run time, limit, pods and name. Or else the error.
std::string read_as_sacct(const std::string& text) {
  const Result<Trace> trace = parse_sacct(text, "s.txt", QueueBy::nothing);
  if (!trace) return trace.error().message;
  std::string summary;
  for (const TraceJob& job : trace->jobs) {
    summary += fmt::format("{} {} {} {}x[{}] {}; ",
                           format_duration(job.submitted - trace->jobs.front().submitted),
                           format_duration(job.length), format_duration(job.requested), job.size,
                           describe_amounts(job.pod_request), job.name);
  }
  return summary +
         fmt::format("dropped {}, {} running", trace->dropped_rows, trace->unfinished_lines.size());
}

// On one day, so that rows stay short: @09:00 stands for nine o'clock.
std::string with_dates(std::string text) {
  for (std::size_t at = 0; (at = text.find('@', at)) != std::string::npos;) {
    text.replace(at, 6, fmt::format("2025-03-01T{}:00", text.substr(at + 1, 5)));
  }
  return text;
}

constexpr const char* short_sacct_header = "JobID|Submit|Elapsed|AllocTRES|JobName\n";

TEST_CASE("sacct's steps are no jobs, and those that never started or still run are dropped") {
  const std::string text = with_dates(
      "JobID|State|Submit|Eligible|Start|End|Elapsed|Timelimit|AllocTRES|JobName\n"
      "1|COMPLETED|@09:00|@09:00|@09:05|@09:35|00:30:00|1-00:00:00|cpu=4,mem=8G,node=1|a\n"
      "1.batch|COMPLETED|@09:05|@09:05|@09:05|@09:35|00:30:00||cpu=4,mem=8G,node=1|batch\n"
      "2_7|TIMEOUT|@09:01|@09:20|@09:20|@10:20|01:00:19|01:00:00|cpu=1,node=1|b\n"
      "2_7.0|CANCELLED|@09:20|@09:20|@09:20|@10:20|01:00:19||cpu=1,node=1|step\n"
      "2_[8-99%4]|PENDING|@09:01|Unknown|Unknown|Unknown|00:00:00|01:00:00||b\n"
      "3|CANCELLED by 7|@09:02|@09:02|None|@09:03|00:00:00|Partition_Limit||c\n"
      "4|RUNNING|@09:03|@09:03|@09:04|Unknown|05:00:00|UNLIMITED|cpu=1,node=1|d\n"
      "5+1|FAILED|@09:04|@09:04|@09:04|@09:05|01:00|UNLIMITED|cpu=2,node=2|e\n");
  CHECK(looks_like_sacct(text));
  CHECK(read_as_sacct(text) ==
        "0s 30m 1d 1x[4 CPUs, 8Gi of memory] a; 20m 1h 1h 1x[1 CPU] b; 4m 1m 0s 2x[1 CPU] e; "
        "dropped 3, 1 running");
}

TEST_CASE("A Slurm job is a pod for each node, with an even part of its TRES") {
  const auto pods = [](const std::string& tres) {
    const std::string read = read_as_sacct(
        with_dates(fmt::format("{}1|@09:00|00:01:00|{}|\n", short_sacct_header, tres)));
    return read.substr(9, read.find(" ;") - 9);
  };
  CHECK(pods("billing=9,cpu=16,gres/gpu:a100=8,gres/gpu=8,gres/gpumem=80G,mem=0.50T,node=2") ==
        "2x[8 CPUs, 256Gi of memory, 4 GPUs]");
  CHECK(pods("cpu=3,gres/gpu:a=1,gres/gpu:b=2,mem=2048,node=2") ==
        "2x[1.5 CPUs, 1Gi of memory, 2 GPUs]");
  CHECK(pods("cpu=2K,node=1K") == "1024x[2 CPUs]");
}

TEST_CASE("sacct's columns may come in any order, and in their other spellings") {
  for (const std::string text : {
           "NNodes|End|NCPUS|Timelimit|Start|JobID|Submit\n2|@09:30|8|02:00:00|@09:00|1|@08:00\n",
           "JobIDRaw|Submit|ElapsedRaw|TimelimitRaw|ReqTRES|\n1|1740819600|1800|120|cpu=8,node=2|"
           "\n",
           "Last month\n\njobid,submit,elapsed,timelimit,alloctres\n"
           "1,2025-03-01 09:00:00,0:30:00,2:00:00,\"cpu=8,node=2\"\n,,,,\n",
       }) {
    INFO(text);
    CHECK(read_as_sacct(with_dates(text)) == "0s 30m 2h 2x[4 CPUs] ; dropped 0, 0 running");
  }
  const auto without_nodes = parse_sacct(
      with_dates("JobID|Submit|Elapsed|AllocCPUS\n1|@09:00|10:00|96\n"), "s", QueueBy::nothing);
  CHECK(without_nodes->unit == TraceUnit::processor);
  CHECK(without_nodes->jobs.at(0).size == 96);
}

TEST_CASE("A name in sacct may hold bars and quotes") {
  CHECK(read_as_sacct(with_dates("JobID|JobName|Submit|Elapsed|AllocTRES|Account\n"
                                 "1|\"a|b|\"|@09:00|01:00|cpu=1|\n")) ==
        "0s 1m 0s 1x[1 CPU] \"a|b|\"; dropped 0, 0 running");
  CHECK(read_as_sacct(with_dates("JobID|JobName|Submit|Comment|Elapsed|NCPUS\n"
                                 "1|a|b|@09:00||01:00|1\n"))
            .starts_with("s.txt:2: the row has 7 cells and the header 6"));
}

TEST_CASE("A job that is in two joined exports counts once, and each run of a requeued one does") {
  const std::string header = "JobID|Submit|Start|End|NNodes|NCPUS\n";
  CHECK(read_as_sacct(with_dates(header + "1|@09:00|@09:00|Unknown|1|1\n" + header +
                                 "1|@09:00|@09:00|@09:10|1|1\n1|@09:10|@09:15|@09:20|1|1\n")) ==
        "0s 10m 0s 1x[1 CPU] ; 10m 5m 0s 1x[1 CPU] ; dropped 0, 0 running");
}

TEST_CASE("sacct's users, groups and accounts can be queues") {
  const std::string text =
      with_dates("JobID|User|Account|Submit|Elapsed|NCPUS\n1|ada|lab|@09:00|01:00|1\n");
  CHECK(parse_sacct(text, "s", QueueBy::user)->jobs.at(0).queue == "ada");
  CHECK(parse_sacct(text, "s", QueueBy::account)->jobs.at(0).queue == "lab");
  CHECK(parse_sacct(text, "s", QueueBy::account)->jobs.at(0).user == "ada");
  CHECK(parse_sacct(text, "s", QueueBy::group)
            .error()
            .message.starts_with("s:1: the header has no column group"));
}

TEST_CASE("A bad export of sacct is reported with its line and column") {
  const auto refusal = [](const std::string& row) {
    return read_as_sacct(with_dates(short_sacct_header + row));
  };
  CHECK(refusal("1|03/01/25 09:00|01:00|cpu=1|a").starts_with("s.txt:2: Submit: \"03/01/25"));
  CHECK(refusal("1|45717|01:00|cpu=1|a").starts_with("s.txt:2: Submit: \"45717\" is not a time"));
  CHECK(refusal("1|Unknown|01:00|cpu=1|a").starts_with("s.txt:2: Submit: has no time"));
  CHECK(refusal("1|@09:00|60|cpu=1|a").starts_with("s.txt:2: Elapsed: \"60\" is not a length"));
  CHECK(refusal("1|@09:00|01:00|cpu=-1|a").starts_with("s.txt:2: AllocTRES: \"-1\" is not a"));
  CHECK(refusal("1|@09:00|01:00|cpu=1,mem=9X|a").starts_with("s.txt:2: AllocTRES: \"mem=9X\""));
  CHECK(refusal("1.0|@09:00|01:00|cpu=1|a").starts_with("s.txt: every JobID has a dot"));
  CHECK(refusal("1|@09:00|01:00|cpu=1").starts_with("s.txt:2: the row has 4 cells"));

  for (const auto& [text, error] : std::vector<std::pair<std::string, std::string>>{
           {"JobID|JobName|Partition|AllocCPUS|State\n", "the header has no column Submit"},
           {"JobID|Submit|Start|NCPUS\n", "the header has no column Elapsed"},
           {"JobID   Submit   Elapsed  NCPUS\n", "padded columns"},
           {"1|@09:00|01:00|cpu=1|a\n", "no header names the columns"}}) {
    CHECK(looks_like_sacct(with_dates(text)));
    CHECK(read_as_sacct(with_dates(text)).starts_with("s.txt:1: " + error));
  }
}

}  // namespace
}  // namespace berth::simulator
