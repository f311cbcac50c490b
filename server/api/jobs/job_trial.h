#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "berth/v1/jobs.pb.h"
#include "server/api/jobs/parents.h"
#include "spec/jobs/job.h"

namespace berth::server {

// What would become of the items of one or more requests, if all were submitted together. An error
// about an item reads "jobs[PLACE]", and counts those of all requests in turn.
class JobTrial {
 public:
  using Outcomes = google::protobuf::RepeatedPtrField<v1::DryRunResponse::Outcome>;

  explicit JobTrial(Services& services) : services_(services) {}

  // Each item is an encoded JobSubmitRequestItem. After an error none of them has been added.
  [[nodiscard]] Status add(const Caller& caller, const JobSet& job_set,
                           std::span<const std::string_view> items);
  // These are only given their pools, and take no room.
  [[nodiscard]] Status add_untried(const std::string& queue, spec::JobItems items);

  // Comes once, after all items.
  [[nodiscard]] Status prepare(const Caller& caller, UnknownNames unknown_names);
  // Takes the ledger's lock once, and returns whether that was the last step.
  [[nodiscard]] Result<bool> advance();
  // One for each item.
  void describe(Outcomes& outcomes) const;

 private:
  struct Item {
    JobTraits traits;
    std::string client_id;
    ArrayShape array;
    // Why it would be no new job. Empty if it would be one.
    std::string repeat;
    // Why it would not get into line, if that is for a parent.
    std::string wait;
    // How many of the engine's jobs stand for it.
    std::size_t jobs = 0;
  };
  // Places of items, by their queue.
  using Places = std::map<std::string, std::vector<std::size_t>>;

  [[nodiscard]] Status mark_repeats(const std::string& queue, std::span<const std::size_t> places);
  void mark_waits(const std::vector<Parents>& parents);
  [[nodiscard]] Status check_gangs(const std::string& queue, std::span<const std::size_t> places);
  void pose_questions();
  static void describe_tried(v1::DryRunResponse::Outcome& wire, const Item& item,
                             std::span<const DryRunOutcome> outcomes);

  Services& services_;
  std::vector<Item> items_;
  // One for each item.
  std::vector<spec::JobGraph::Item> ties_;
  Places tried_;
  Places untried_;

  std::optional<DryRun> dry_run_;
  // In the order of `untried_`.
  std::vector<PoolQuery> queries_;
  std::size_t queries_done_ = 0;
};

}  // namespace berth::server
