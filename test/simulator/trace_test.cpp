#include "simulator/traces/trace.h"

#include <algorithm>

#include "support/catch.h"

namespace berth::simulator {
namespace {

// Submit time, run time, requested time, size and queue of each job, or else the error.
std::string trace_summary(const Result<Trace>& trace) {
  if (!trace) return trace.error().message;
  std::string text;
  for (const TraceJob& job : trace->jobs) {
    text +=
        fmt::format("{} {} {} {} {}; ", format_duration(job.submitted), format_duration(job.length),
                    format_duration(job.requested), job.size, job.queue);
  }
  return text + fmt::format("dropped {}", trace->dropped_rows);
}

std::string read_as_swf(const std::string& text, QueueBy queue_by = QueueBy::nothing) {
  return trace_summary(parse_swf(text, "t.swf", queue_by));
}

std::string read_as_itp(const std::string& text, QueueBy queue_by = QueueBy::nothing) {
  return trace_summary(parse_itp(text, "t.csv", queue_by));
}

constexpr const char* swf_rows =
    "1 5 9 30 3 -1 -1 4 50 -1 1 7 2 -1 -1 -1 -1 -1\n"
    "2 6 9 90 2 -1 -1 -1 40 -1 1 -1 2 -1 -1 -1 -1 -1\n"
    "3 7 9 -1 2 -1 -1 2 40 -1 0 8 2 -1 -1 -1 -1 -1\n"
    "4 8 9 20 1 -1 -1 1 -1 -1 1 8 3 -1 -1 -1 -1 -1\n";

TEST_CASE("SWF jobs are sized by their request, clipped to it, and dropped without a run time") {
  CHECK(read_as_swf(swf_rows, QueueBy::user) ==
        "5s 30s 50s 4 user-7; 6s 40s 40s 2 user-unknown; 8s 20s 0s 1 user-8; dropped 1");
  CHECK(read_as_swf(swf_rows, QueueBy::group) ==
        "5s 30s 50s 4 group-2; 6s 40s 40s 2 group-2; 8s 20s 0s 1 group-3; dropped 1");
}

TEST_CASE("An SWF header gives the machine's size") {
  const auto size = [](const std::string& header) {
    return parse_swf(header + swf_rows, "t.swf", QueueBy::nothing)->node_count.value_or(0);
  };
  CHECK(size("; MaxNodes: 4\n; MaxProcs: 16\n") == 16);
  CHECK(size(";MaxNodes:4\n; MaxProcs: -1\n") == 4);
  CHECK(size("") == 0);
}

TEST_CASE("SWF reads the same with other separators, blank rows and a title") {
  for (const char separator : {' ', ',', ';', '\t', '|'}) {
    std::string rows = std::string(swf_rows) + "   \n";
    std::ranges::replace(rows, ' ', separator);
    const std::string text = "1996 jobs, exported\n\n; A comment\n" + rows + "\n";
    CHECK(looks_like_swf(text));
    CHECK(read_as_swf(text) == read_as_swf(swf_rows));
  }
}

TEST_CASE("A bad SWF row is reported with its line") {
  const std::string start = std::string("; A comment\n") + swf_rows;
  CHECK(read_as_swf(start + "5 9 9 20\n").starts_with("t.swf:6: the row has 4 fields"));
  CHECK(read_as_swf("5 9 9 20\n" + start).starts_with("t.swf:1: the row has 4 fields"));
  CHECK(read_as_swf(start + "Total\n").starts_with("t.swf:6: "));
  const std::string rest = " -1 -1 1 8 3 -1 -1 -1 -1 -1\n";
  CHECK(read_as_swf("1 8 9 x 1 -1 -1 1" + rest).starts_with("t.swf:1: run time: \"x\" is not a"));
  CHECK(read_as_swf("1 -1 9 2 1 -1 -1 1" + rest).starts_with("t.swf:1: submit time: -1 is out"));
  CHECK(read_as_swf("1 8 9 2 1 -1 -1 1e9" + rest).starts_with("t.swf:1: requested processors: "));
}

TEST_CASE("Columns past SWF's eighteen are left alone, whatever they hold") {
  const std::string text =
      "1 5 0 30 4 1 9 4 50 -1 1 7 1 1 -1 1 -1 -1 {1,1,1,1,2,2,2,2,3,3,3,3,4,4} short 1:ppn=4\n"
      "2 6 0 20 1 1 9 1 50 -1 1 7 1 1 -1 1 -1 -1\n";
  CHECK(looks_like_swf(text));
  CHECK(read_as_swf(text) == "5s 30s 50s 4 default; 6s 20s 50s 1 default; dropped 0");
  CHECK(read_as_swf("1,5,0,30,4,1,9,4,50,-1,1,7,1,1,-1,1,-1,-1\n"
                    "2,5,0,3,600,4,1,9,4,50,-1,1,7,1,1,-1,1,-1,-1\n")
            .starts_with("t.swf:2: the row has 19 fields and the first has 18"));
}

TEST_CASE("The partial runs of an SWF job are one job, with or without a row that sums them up") {
  const auto row = [](int number, int submitted, int length, int status) {
    return fmt::format("{} {} 0 {} 2 -1 -1 2 50 -1 {} 1 1 -1 -1 -1 -1 -1\n", number, submitted,
                       length, status);
  };
  const std::string summed_up = row(1, 5, 30, 1) + row(1, 5, 10, 2) + row(1, -1, 20, 3);
  const std::string in_parts = row(2, 6, 15, 2) + row(3, 7, 9, 5) + row(2, -1, 25, 4);
  CHECK(read_as_swf(summed_up + in_parts) ==
        "5s 30s 50s 2 default; 6s 40s 50s 2 default; 7s 9s 50s 2 default; dropped 0");
  CHECK(read_as_swf(row(4, -1, 9, 3)).starts_with("t.swf:1: the row continues a job that no"));
}

TEST_CASE("An ITP file reads the same however it was saved") {
  for (const std::string text : {
           "job_id,submission_time,duration,num_gpu\na,5,30,16\nb,6,0,1\nc,7,0.5,2\n",
           "Cluster 4\n\nJob ID;Submission Time;Duration;Num GPU;\na;5;30;16;\n;;;;\nb;6;0;1\n"
           "c; 7 ;0.5;2.0",
           "num_gpu\tduration\tsubmission_time\tnote\n16\t30\t5\t\n1\t0\t6\tx y\n2\t0.5\t7\n",
           "\"job_id\",\"submission_time\",\"duration\",\"num_gpu\"\n\"a,\"\"\nb\",\"5\",30,16\n"
           "b,6,0,1\njob_id,submission_time,duration,num_gpu\nc,7,0.5,2\n",
           "job_id  submission_time duration num_gpu\n a  5 30 16\n b 6 0 1\n c 7 0.5 2 \n",
       }) {
    INFO(text);
    CHECK(looks_like_itp(text));
    CHECK(read_as_itp(text) == "5s 30s 0s 16 default; 7s 500ms 0s 2 default; dropped 1");
  }
}

TEST_CASE("An ITP file may name users") {
  const std::string text = "submission_time,duration,num_gpu,user\n1,2,3,ada\n1,2,3,\n";
  CHECK(read_as_itp(text, QueueBy::user) == "1s 2s 0s 3 ada; 1s 2s 0s 3 unknown; dropped 0");
  CHECK(read_as_itp(text, QueueBy::group).starts_with("t.csv:1: the header has no column group"));
}

TEST_CASE("A bad ITP row is reported with its line") {
  const std::string start = "job_id,submission_time,duration,num_gpu\n\"a\nb\",1,2,3\n\n";
  CHECK(read_as_itp(start + "c,1,soon,3").starts_with("t.csv:5: duration: \"soon\" is not a"));
  CHECK(read_as_itp(start + "Total:,1,2,3").starts_with("t.csv:5: the row looks like a"));
  CHECK(read_as_itp(start + "c,1,2").starts_with("t.csv:5: num_gpu: is empty"));
  CHECK(read_as_itp(start + "c,1,2,0.5").starts_with("t.csv:5: num_gpu: 0.5 is a fraction"));
  CHECK(read_as_itp(start + "c,1,-2,1").starts_with("t.csv:5: duration: -2 is out of range"));
  CHECK(read_as_itp(start + "c,1,2,000,1").starts_with("t.csv:5: the row has 5 cells"));
  CHECK(read_as_itp(start + "c,1,\"2,000\",1").starts_with("t.csv:5: duration: \"2,000\" could"));
  CHECK(read_as_itp("submission_time;duration;num_gpu\n1;2.000;1").starts_with("t.csv:2: dur"));
  CHECK(read_as_itp("submission_time,duration\n1,2").starts_with("t.csv:1: the header has no"));
  CHECK(read_as_itp("a,1,2,3").starts_with("t.csv:1: no header names the columns"));
}

TEST_CASE("A job file is not taken for a trace") {
  const std::string text = "queue: a\njobs:\n- podSpec: {args: [1,2,3,4,5,6,7,8,9,10,11,12]}\n";
  CHECK_FALSE(looks_like_swf(text));
  CHECK_FALSE(looks_like_itp(text));
  CHECK_FALSE(
      looks_like_job_list(R"({"queue": "submitted", "jobs": [{"containers": "request"}]})"));
  CHECK_FALSE(
      looks_like_sacct("#!/bin/sh\nsacct -j 1 --format JobID,State,Submit,Elapsed,NCPUS\n"));
}

}  // namespace
}  // namespace berth::simulator
