#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "berth/v1/pools.pb.h"
#include "cli/client/client.h"
#include "cli/framework/output.h"
#include "spec/job_files/job_file.h"

// A job file on its way to the server.

namespace berth::cli {

struct JobFileFlags {
  std::string path;
  std::string queue;
  std::string image;
  bool strict = false;
};

void add_job_file_options(Command& command, JobFileFlags& flags);

// Reads the whole file, prints its warnings, and applies --queue and --image.
[[nodiscard]] Result<spec::JobFile> load_job_file(const JobFileFlags& flags,
                                                  spec::ScriptOptions script);

// A server that is too old to say has none.
[[nodiscard]] Result<spec::SiteDefaults> ask_for_site_defaults(const Client& client);

// The items of a batch that go into one request.
struct Slice {
  const spec::JobBatch* batch = nullptr;
  // How many items of the file come before the batch.
  std::size_t start = 0;
  std::vector<int> indices;

  [[nodiscard]] std::size_t place_in_file(std::size_t item) const { return start + indices[item]; }
  [[nodiscard]] spec::JobItems items() const;
  [[nodiscard]] api::JobSubmitRequest submit_request() const;
  // Puts file and line on the server's complaint about an item.
  [[nodiscard]] tl::unexpected<Error> locate(Error error) const;
};

// In file order, or in this order of places. A gang is cut only where a request would grow too
// large to be accepted, and its last part then ends a slice.
[[nodiscard]] std::vector<Slice> slice_jobs(const spec::JobFile& file, int jobs_per_slice,
                                            std::span<const std::size_t> order = {});

// Also validates the items as a submission would.
[[nodiscard]] Result<v1::AssignPoolsResponse> ask_for_pools(const Client& client,
                                                            const Slice& slice);

[[nodiscard]] Json assignment_json(const v1::PoolAssignment& assignment);

// Names each job of the file for people: its number, and its name or client id if it has one.
[[nodiscard]] std::vector<std::string> job_labels(const spec::JobFile& file);

// Random letters and digits that no other submission will have.
[[nodiscard]] std::string unique_token();

}  // namespace berth::cli
