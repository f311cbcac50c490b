#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "berth/v1/pools.pb.h"
#include "cli/client/client.h"
#include "cli/framework/output.h"
#include "spec/jobs/job_file.h"

// A job file on its way to the server.

namespace berth::cli {

struct JobFileFlags {
  std::string path;
  std::string queue;
  bool strict = false;
};

void add_job_file_options(Command& command, JobFileFlags& flags);

// Reads and checks the whole file, prints its warnings, and applies --queue.
[[nodiscard]] Result<spec::JobFile> load_job_file(const JobFileFlags& flags);

// The items of a batch that go into one request.
struct Slice {
  const spec::JobBatch* batch = nullptr;
  int first = 0;
  int count = 0;

  [[nodiscard]] spec::JobItems items() const;
  [[nodiscard]] api::JobSubmitRequest submit_request() const;
  // Puts file and line on the server's complaint about an item.
  [[nodiscard]] tl::unexpected<Error> locate(Error error) const;
};

// In file order. A gang is cut in two only where a request would grow too large to be accepted.
[[nodiscard]] std::vector<Slice> slice_jobs(const spec::JobFile& file, int jobs_per_slice);

// Also validates the items as a submission would.
[[nodiscard]] Result<v1::AssignPoolsResponse> ask_for_pools(const Client& client,
                                                            const Slice& slice);

[[nodiscard]] Json assignment_json(const v1::PoolAssignment& assignment);

// Names each job of the file for people: its number, and its client id if it has one.
[[nodiscard]] std::vector<std::string> job_labels(const spec::JobFile& file);

// Random letters and digits that no other submission will have.
[[nodiscard]] std::string unique_token();

}  // namespace berth::cli
