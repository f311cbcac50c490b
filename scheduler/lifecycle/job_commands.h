#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "scheduler/commands.h"
#include "scheduler/lifecycle/endings.h"

namespace berth::scheduler {

// What users tell Berth to do with jobs. Commands take effect in order, and so many jobs at a time
// that one for a million jobs stalls nothing.
class JobCommands {
 public:
  enum class Verb : std::uint8_t {
    cancel,
    preempt,
    // The request's reason is the whole message.
    requeue,
    reprioritize,
    promote,
    hold,
    release,
    // For a task whose array has a lower throttle.
    line_up_again
  };

  struct Parts {
    jobdb::JobDb& jobs;
    jobdb::Journal& journal;
    const Queues& queues;
    const Capacity& capacity;
    Runs& runs;
    Arrivals& arrivals;
    Ties& ties;
    Lines& lines;
    Plan& plan;
    Endings& endings;
    WorkMeter& work;
  };

  explicit JobCommands(const Parts& parts) : parts_(parts) {}

  // Returns how many jobs the command covers. `priority` is the promotion for `promote`.
  std::size_t give(Verb verb, const JobSelector& selector, Request request,
                   std::uint32_t priority = 0);
  // A job that the selector would cover if it named no owner, and that is not that owner's.
  [[nodiscard]] std::optional<JobId> find_foreign(JobSelector selector);
  // Returns whether the array is live.
  bool throttle(JobId array, std::uint32_t most_tasks);
  void carry_out();
  void limit_step(std::size_t jobs) { jobs_per_step_ = std::min(jobs, usual_jobs_per_step); }
  [[nodiscard]] std::size_t jobs_per_step() const { return jobs_per_step_; }
  [[nodiscard]] bool are_unfinished() const { return !commands_.empty(); }

  // Stops the runs on a node or a cluster and requeues their jobs, at once. Returns how many.
  std::size_t drain(const NodeAddress& place, const Request& request);

 private:
  // A step's commit is what leases wait for.
  static constexpr std::size_t usual_jobs_per_step = 2500;

  struct Command {
    Verb verb;
    std::shared_ptr<const Request> request;
    std::uint32_t priority = 0;
    bool names_jobs = false;
    std::vector<jobdb::Ticket> jobs;
    std::size_t done = 0;
    std::size_t out_of_line = 0;
  };

  template <typename Visitor>
  void for_each_candidate(const JobSelector& selector, const Visitor& visit);
  [[nodiscard]] bool is_selected(const Job& job, const JobSelector& selector);
  [[nodiscard]] bool is_in_pools(const Job& job, const std::vector<std::string>& pools);
  void clear_lines();
  void preempt(Job& job, const Command& command);
  void reprioritize(Job& job, const Command& command);
  void move_in_line(Job& job, std::uint32_t priority, std::uint32_t promotion);
  void set_held(Job& job, bool is_held);
  void leave_line(Job& job);
  void apply(const Command& command, Job& job);
  void enqueue(Command command);

  const Parts parts_;
  std::deque<Command> commands_;
  std::size_t jobs_per_step_ = usual_jobs_per_step;
  // Of the unit with this leader, while a command is being given.
  std::pair<JobId, VerdictPtr> latest_verdict_;
};

}  // namespace berth::scheduler
