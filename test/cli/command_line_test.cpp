#include <algorithm>

#include "cli/client/format.h"
#include "cli/client/job_query.h"
#include "cli/client/log_reader.h"
#include "cli/client/submission.h"
#include "cli/commands/jobs/run_request.h"
#include "cli/commands/queues/queue_settings.h"
#include "spec/documents/names.h"
#include "support/catch.h"

namespace berth::cli {
namespace {

struct SeenOutput {
  std::string text;
  LogLines lines{[this](std::string_view, std::string_view line) { text += line; }};
};

std::string stamped(int second, std::string_view line) {
  return fmt::format("2030-01-01T00:00:{:02}Z {}\n", second, line);
}

TEST_CASE("Output that is read again after a break repeats no line and loses none") {
  const std::vector<std::string> all{stamped(1, "a"), stamped(2, "b"), stamped(2, "b"),
                                     stamped(2, "c"), stamped(3, "d")};
  const std::string whole = fmt::format("{}", fmt::join(all, ""));
  for (std::size_t cut = 0; cut <= whole.size(); ++cut) {
    CAPTURE(cut);
    SeenOutput seen;
    seen.lines.take(whole.substr(0, cut));
    seen.lines.rewind();
    seen.lines.take(whole);
    seen.lines.finish();
    CHECK(seen.text == "a\nb\nb\nc\nd\n");
  }
}

TEST_CASE("The second reading of output may start later than the first") {
  SeenOutput seen;
  seen.lines.take(stamped(1, "a") + stamped(2, "b"));
  seen.lines.rewind();
  seen.lines.take(stamped(2, "b") + stamped(3, "c"));
  CHECK(seen.text == "a\nb\nc\n");
}

std::vector<int> slice_sizes(const spec::JobFile& file, int jobs_per_slice) {
  std::vector<int> sizes;
  for (const Slice& slice : slice_jobs(file, jobs_per_slice)) sizes.push_back(slice.count);
  return sizes;
}

TEST_CASE("A job file is cut into requests between gangs, and below the size of a message") {
  spec::JobFile file;
  spec::JobItems& items = file.batches.emplace_back().items;
  for (int index = 0; index < 7; ++index) items.Add();
  CHECK(slice_sizes(file, 2) == std::vector{2, 2, 2, 1});

  for (const int member : {1, 2, 4}) {
    auto& annotations = *items[member].mutable_annotations();
    annotations[spec::annotation::gang_id] = "three";
    annotations[spec::annotation::gang_cardinality] = "3";
  }
  CHECK(slice_sizes(file, 2) == std::vector{5, 2});

  for (auto& item : items) item.set_client_id(std::string(1 << 20, 'x'));
  CHECK(slice_sizes(file, 100) == std::vector{3, 3, 1});
}

TEST_CASE("A command becomes a gang whose members can be sent twice") {
  const RunSpec run{.command = {"train"}, .gpus = "8", .time = Duration(90'500), .gang = 2};
  const auto request = make_run_request(run, "token");
  REQUIRE(request);
  REQUIRE(request->job_request_items_size() == 2);
  const api::JobSubmitRequestItem& last = request->job_request_items(1);
  CHECK(last.client_id() == "token-1");
  CHECK(last.annotations().at(spec::annotation::gang_cardinality) == "2");
  CHECK(last.pod_spec().activedeadlineseconds() == 91);
  CHECK(last.pod_spec().containers(0).resources().limits().at("nvidia.com/gpu").string() == "8");
}

TEST_CASE("A limit replaces only the one for the same resource and pool") {
  v1::QueueDefinition queue;
  REQUIRE(apply_settings({.limits = {"cpu=4", "memory=1024Mi"}}, queue));
  REQUIRE(apply_settings({.limits = {"cpu=2"}, .pool = "gpu"}, queue));
  REQUIRE(apply_settings({.limits = {"cpu=none", "memory=2048Mi"}}, queue));
  REQUIRE(queue.limits_size() == 2);
  CHECK(queue.limits(0).amount() == "2Gi");
  CHECK(queue.limits(1).pool() == "gpu");
  CHECK_FALSE(apply_settings({.limits = {"cpu"}}, queue));
}

TEST_CASE("A filter with many ids is split newest first, and names each id once") {
  v1::JobFilter filter;
  for (int number = 0; number < 2002; ++number)
    filter.add_job_ids(fmt::format("{:04}", number / 2));
  const std::vector<v1::JobFilter> parts = split_filter(filter);
  REQUIRE(parts.size() == 3);
  CHECK(parts[0].job_ids(0) == "1000");
  CHECK(parts[2].job_ids_size() == 1);
}

TEST_CASE("A table aligns by characters, and keeps each row on one line") {
  Table table({"NAME", "NOTE"});
  table.add({"größe", ""});
  CHECK(table.text() == "NAME   NOTE\ngröße  -\n");

  table.add({"\x1b[2J", "a\nb"});
  const std::string text = table.text();
  CHECK(text.find('\x1b') == std::string::npos);
  CHECK(std::ranges::count(text, '\n') == 3);
}

TEST_CASE("A suggested command quotes what a shell would act on") {
  CHECK(shell_word("team-a/1") == "team-a/1");
  CHECK(shell_word("") == "''");
  CHECK(shell_word("it's $(x)") == R"('it'\''s $(x)')");
}

}  // namespace
}  // namespace berth::cli
