#include "cli/commands/queues/queue_settings.h"

#include "support/catch.h"

namespace berth::cli {
namespace {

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

}  // namespace
}  // namespace berth::cli
