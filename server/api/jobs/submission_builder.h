#pragma once

#include "server/api/jobs/parents.h"
#include "store/jobs/new_jobs.h"

namespace berth::server {

[[nodiscard]] spec::Submitter submitter_of(const Caller& caller);

// Gathers the jobs that are to be stored together, and hands them to the ledger.
class SubmissionBuilder {
 public:
  SubmissionBuilder(Services& services, const Caller& caller);

  // The jobs that are added from now on are that user's. The caller must be entitled to this.
  void act_for(const spec::Submitter& submitter);
  // Each item is an encoded JobSubmitRequestItem. An error counts the items of this call.
  [[nodiscard]] Status add(const JobSet& job_set, std::span<const std::string_view> items);
  // One of these two, once all are added.
  [[nodiscard]] Status resolve_references();
  void set_conditions(std::size_t place, ConditionsPtr conditions) {
    submission_.jobs.at(place).asked_conditions = std::move(conditions);
  }

  // Unless it fails, the waiter is called.
  [[nodiscard]] Status submit(SubmitWaiter waiter) &&;

 private:
  // What a queue gains. Jobs that are sent again under their client ids add nothing.
  struct Arrivals {
    std::uint64_t jobs = 0;
    std::vector<JobTraits> gang_members;
  };
  using ArrivalsByQueue = std::map<std::string, Arrivals>;

  [[nodiscard]] Status add_job(const JobSetPtr& job_set, const api::JobSubmitRequestItem& item,
                               const JobTraits& traits, spec::JobTies ties);
  [[nodiscard]] ArrivalsByQueue count_arrivals(std::optional<store::ClientIds> known) const;
  [[nodiscard]] Status check_room(const ArrivalsByQueue& arrivals) const;

  Services& services_;
  const Caller& caller_;
  std::string owner_;
  store::Submission submission_;
  store::SpecPacker packer_;
  std::vector<spec::JobGraph::Item> graph_items_;
};

}  // namespace berth::server
