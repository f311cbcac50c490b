#include "cli/client/submission.h"

#include "spec/documents/names.h"
#include "support/catch.h"

namespace berth::cli {
namespace {

std::vector<int> slice_sizes(const spec::JobFile& file, int jobs_per_slice) {
  std::vector<int> sizes;
  for (const Slice& slice : slice_jobs(file, jobs_per_slice))
    sizes.push_back(std::ssize(slice.indices));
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
  CHECK(slice_sizes(file, 100) == std::vector{3, 2, 2});
}

}  // namespace
}  // namespace berth::cli
