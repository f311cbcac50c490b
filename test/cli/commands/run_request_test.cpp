#include "cli/commands/submitting/run_request.h"

#include "spec/documents/names.h"
#include "support/catch.h"

namespace berth::cli {
namespace {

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

}  // namespace
}  // namespace berth::cli
