#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "scheduler/queueing/wait_reason.h"
#include "scheduler/ties/dependencies.h"

namespace berth::scheduler {

// What keeps a queued job out of its queue's line: a hold, its parents or its array's throttle.
// A job that is kept out comes through the arrivals again when that ends.
class Ties {
 public:
  using Cancel = std::function<void(Job&, const std::shared_ptr<const Request>&)>;

  struct Hindrance {
    WaitReason reason = WaitReason::held;
    std::string words;
    std::string outlook;
  };

  Ties(jobdb::JobDb& jobs, jobdb::Journal& journal, Arrivals& arrivals)
      : jobs_(jobs), journal_(journal), arrivals_(arrivals) {}

  [[nodiscard]] Arrays& arrays() { return arrays_; }

  // An array comes before its tasks.
  void add(const NewArray& array);
  void add(Job& job, const ConditionsPtr& conditions);
  // For a job that was stored, but is not taken in.
  void reject(const NewJob& job);
  // Call it while the job is still there.
  void end(Job& job);
  void learn(std::span<const ParentEnding> parents);

  // For a queued job or a whole gang that is in no lane. A task that may join takes a slot.
  [[nodiscard]] bool lets_into_line(Job& leader);

  // Lets in the jobs that wait no longer, and cancels up to `most_cancels` that wait in vain.
  void act(std::size_t most_cancels, const Cancel& cancel);
  [[nodiscard]] bool has_work() const { return dependencies_.has_work() || arrays_.are_due(); }

  // Nothing if the job is not kept out.
  [[nodiscard]] std::optional<Hindrance> find_hindrance(const Job& job);

 private:
  void end_task(Array& array, JobId id, Job* task, bool has_succeeded);
  void act_on(const Dependencies::Verdict& verdict, std::size_t& cancels_left,
              const Cancel& cancel);
  void cancel_tasks(JobId array, std::size_t& cancels_left, const Cancel& cancel);

  jobdb::JobDb& jobs_;
  jobdb::Journal& journal_;
  Arrivals& arrivals_;
  Arrays arrays_{jobs_, journal_, arrivals_};
  Dependencies dependencies_{jobs_, journal_, arrays_};
  // By gang. Its members' conditions are followed once it is whole, so that it is cancelled whole.
  absl::flat_hash_map<Ref, std::vector<JobId>> unfollowed_;
};

}  // namespace berth::scheduler
