#include "store/schema/codec.h"

#include "support/catch.h"

namespace berth::store {

TEST_CASE("A key's wishes for a place come back as they were stored") {
  const SchedulingKey key{.gpu_memory = 1 << 30,
                          .preferences = {{7, {.on_labels = {{"k", Operator::in, {"a", "b"}}}}}},
                          .topology = {"block", "rack", 60, "host", 2},
                          .spreading = {{"avoided"}, {"matched", "too"}}};
  CHECK(decode_key(encode(key)).value() == key);
}

// A key's id is the digest of its bytes.
TEST_CASE("A key without such wishes has no bytes for them") {
  CHECK(encode(SchedulingKey()).empty());
}

TEST_CASE("A node's sharing and a run's GPUs come back as they were stored") {
  const ExecutorShape shape{.nodes = {{.name = "n", .gpu_sharing = GpuSharing::within_namespace}}};
  CHECK(decode_shape(encode(shape)).value().nodes == shape.nodes);
  for (const std::vector<std::uint16_t>& gpus : {std::vector<std::uint16_t>(), {0}, {3, 300}}) {
    CHECK(decode_gpus(encode_gpus(gpus)) == gpus);
  }
}

}  // namespace berth::store
