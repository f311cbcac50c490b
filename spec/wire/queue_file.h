#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "berth/v1/queues.pb.h"
#include "model/error.h"

namespace berth::spec {

// Every document of a file such as `armadactl create -f` takes: `kind: Queue` or `kind:
// RetryPolicy`. A queue may also have the other fields of a `berth.v1.QueueDefinition`.
struct QueueFile {
  // A missing `priorityFactor` is 1.
  std::vector<v1::QueueDefinition> queues;
  std::vector<api::RetryPolicy> retry_policies;
  // Keys of queues that were skipped. In a retry policy they are errors.
  std::vector<std::string> warnings;
};

// The file holds at least one of the two. The path "-" is standard input.
[[nodiscard]] Result<QueueFile> read_queue_file(const std::filesystem::path& path);
[[nodiscard]] Result<QueueFile> parse_queue_file(std::string text, std::string source);

}  // namespace berth::spec
