#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "berth/v1/jobs.pb.h"
#include "cli/client/client.h"
#include "cli/framework/output.h"

// Finding jobs on the server.

namespace berth::cli {

// The most job ids that go into one request.
constexpr std::size_t ids_per_request = 500;

[[nodiscard]] Result<api::JobState> read_state(std::string_view word);

// Narrows a filter without states to the jobs that have not ended.
[[nodiscard]] v1::JobFilter keep_live(v1::JobFilter filter);
// The filter in parts of at most `ids_per_request` ids each, and one for each array.
[[nodiscard]] std::vector<v1::JobFilter> split_filter(const v1::JobFilter& filter);

enum class Arrays : std::uint8_t { as_tasks, folded };

// Newest first. A limit of zero gives all, and so waits for tasks that are still being stored.
[[nodiscard]] Result<std::vector<v1::JobSummary>> list_jobs(const Client& client,
                                                            const v1::JobFilter& filter,
                                                            std::size_t limit = 0,
                                                            Arrays arrays = Arrays::as_tasks);
// In the order of `ids`. An unknown id is an error.
[[nodiscard]] Result<std::vector<v1::JobSummary>> find_jobs(const Client& client,
                                                            std::span<const std::string> ids);

// How many jobs are in each state.
class Tally {
 public:
  void add(api::JobState state, std::uint64_t jobs);
  void add(const Tally& other);

  [[nodiscard]] std::uint64_t in(api::JobState state) const;
  [[nodiscard]] std::uint64_t total() const;
  [[nodiscard]] std::uint64_t live() const;
  // "3 running, 5 succeeded".
  [[nodiscard]] std::string text() const;
  [[nodiscard]] Json json() const;

 private:
  std::map<api::JobState, std::uint64_t> jobs_;
};

[[nodiscard]] Result<Tally> to_tally(
    const google::protobuf::Map<std::string, std::uint64_t>& by_state);
[[nodiscard]] Result<Tally> count_jobs(const Client& client, const v1::JobFilter& filter);

[[nodiscard]] Json job_json(const v1::JobSummary& job);
[[nodiscard]] Json run_json(const v1::RunSummary& run);

}  // namespace berth::cli
