#include "cli/client/job_query.h"

#include "support/catch.h"

namespace berth::cli {
namespace {

TEST_CASE("A filter with many ids is split newest first, and names each id once") {
  v1::JobFilter filter;
  for (int number = 0; number < 2002; ++number)
    filter.add_job_ids(fmt::format("{:04}", number / 2));
  const std::vector<v1::JobFilter> parts = split_filter(filter);
  REQUIRE(parts.size() == 3);
  CHECK(parts[0].job_ids(0) == "1000");
  CHECK(parts[2].job_ids_size() == 1);
}

}  // namespace
}  // namespace berth::cli
