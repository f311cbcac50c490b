#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>

#include "jobdb/job.h"
#include "jobdb/key_table.h"
#include "model/error.h"

namespace berth::jobdb {

// The live jobs, by id, queue, job set and gang. A job keeps its address until it is removed.
class JobDb {
 public:
  // The jobs of one queue.
  struct Roster {
    std::uint32_t id = 0;
    std::map<std::string, Ref, std::less<>> job_sets;
    std::map<std::string, Ref, std::less<>> gangs;
    std::uint64_t jobs = 0;
  };

  JobDb();
  JobDb(const JobDb&) = delete;
  JobDb& operator=(const JobDb&) = delete;

  // Makes it if it is new. Ids are dense and never reused.
  Roster& roster(std::string_view queue);
  [[nodiscard]] const Roster* find_roster(std::string_view queue) const;

  // Nothing for one who has had no job.
  [[nodiscard]] std::optional<UserId> find_user(const std::string& name) const;
  // Makes the user if they are new.
  UserId user(const std::string& name);
  // By id.
  [[nodiscard]] std::vector<std::string_view> user_names() const {
    std::vector<std::string_view> names;
    for (const auto& name : user_names_) names.emplace_back(*name);
    return names;
  }
  [[nodiscard]] const std::shared_ptr<const std::string>& owner(const Job& job) const {
    return user_names_[job.owner];
  }

  // Refuses members that contradict each other or a live gang, naming the difference.
  [[nodiscard]] Status check_gangs(std::string_view queue, std::span<const JobTraits> jobs) const;
  // The id must be new. A gang member should have passed `check_gangs`.
  Job& add(const NewJob& job, const JobProgress& progress);
  void remove(Job& job);
  // Removes a job as if it had never been added, so that its gang awaits that member again.
  void undo_add(Job& job);
  void change_key(Job& job, const KeyPtr& key);
  void set_extras(Job& job, const JobExtras& extras);
  void set_awaits_parents(Job& job, bool awaits);

  [[nodiscard]] Job* find(JobId id);
  [[nodiscard]] Job* find(Ticket ticket) {
    return jobs_[ticket.ref].id == ticket.id ? &jobs_[ticket.ref] : nullptr;
  }
  [[nodiscard]] Job& operator[](Ref ref) { return jobs_[ref]; }
  [[nodiscard]] const Job& operator[](Ref ref) const { return jobs_[ref]; }
  [[nodiscard]] std::size_t size() const { return jobs_.size(); }

  [[nodiscard]] const KeyPtr& key(const Job& job) const { return keys_[job.key]; }
  [[nodiscard]] const JobSetPtr& job_set(const Job& job) const { return sets_[job.job_set].name; }
  [[nodiscard]] std::uint32_t queue_id(const Job& job) const {
    return sets_[job.job_set].roster->id;
  }
  [[nodiscard]] JobExtras extras(const Job& job) const {
    return job.has_extras ? extras_.at(job.self) : JobExtras();
  }
  [[nodiscard]] std::uint32_t name_stem(const Job& job) const {
    return job.self < name_stems_.size() ? name_stems_[job.self] : 0;
  }
  // Higher than any that a job has, or that was given out before.
  [[nodiscard]] std::uint32_t next_promotion() { return ++highest_promotion_; }
  // Whether it, or a member of its gang, is held or awaits parents.
  [[nodiscard]] bool is_hindered(const Job& job) const {
    return job.gang == no_ref ? job.held || job.awaits_parents : gangs_[job.gang].hindrances > 0;
  }
  [[nodiscard]] bool may_be_in_line(const Job& job) const {
    return !is_hindered(job) && (job.array == no_ref || job.has_slot);
  }
  // For a member of a gang.
  [[nodiscard]] TopologyWait& wait_of(const Job& job) { return gangs_[job.gang].wait; }
  // Null for a job that runs alone.
  [[nodiscard]] const Gang* gang(const Job& job) const {
    return job.gang == no_ref ? nullptr : &gangs_[job.gang];
  }
  // The jobs that start and stop with this one, itself included. Removing one ends the view.
  [[nodiscard]] std::span<const Ref> unit(const Job& job) const {
    return job.gang == no_ref ? std::span(&job.self, 1) : std::span(gangs_[job.gang].members);
  }
  // The member that stands for the unit in a line.
  [[nodiscard]] Job& leader(const Job& job) { return jobs_[unit(job).front()]; }
  // False for a gang of which a member has finished or is yet to come.
  [[nodiscard]] bool is_whole(const Job& job) const {
    return job.gang == no_ref || gangs_[job.gang].is_whole();
  }
  // Whether all members are to be queued again if they are preempted.
  [[nodiscard]] bool asks_for_requeue(const Job& job) const {
    return std::ranges::all_of(unit(job), [&](Ref ref) { return jobs_[ref].requeue_if_preempted; });
  }
  // A copy of the unit, so that the caller may remove jobs.
  [[nodiscard]] absl::InlinedVector<Job*, 1> members(const Job& job) {
    absl::InlinedVector<Job*, 1> members;
    for (const Ref ref : unit(job)) members.push_back(&jobs_[ref]);
    return members;
  }

  // In the order of adding. `visit` must not add or remove jobs.
  template <typename Visitor>
  void for_each_in_set(Ref job_set, const Visitor& visit) {
    for (Ref ref = sets_[job_set].first; ref != no_ref; ref = jobs_[ref].next_in_set) {
      visit(jobs_[ref]);
    }
  }

 private:
  struct SetEntry {
    JobSetPtr name;
    Roster* roster = nullptr;
    Ref first = no_ref;
    Ref last = no_ref;
  };

  // Hashes and compares references by their jobs' ids, so that the index holds no second copy.
  struct ById {
    using is_transparent = void;
    const Slab<Job>* jobs;

    [[nodiscard]] JobId id(Ref ref) const { return (*jobs)[ref].id; }
    [[nodiscard]] static JobId id(JobId id) { return id; }
    std::size_t operator()(const auto& item) const { return absl::Hash<JobId>()(id(item)); }
    bool operator()(const auto& a, const auto& b) const { return id(a) == id(b); }
  };

  using IdIndex = absl::flat_hash_set<Ref, ById, ById>;

  // One index of a million jobs takes over a tenth of a second to grow. Neighbouring ids share a
  // part, so the parts grow one at a time.
  static constexpr std::size_t index_parts = 64;
  [[nodiscard]] IdIndex& index_of(JobId id) { return by_id_[id.low / 1024 % index_parts]; }

  void join_set(Job& job, const JobSetPtr& name);
  void leave_set(Job& job);
  void join_gang(Job& job, const std::shared_ptr<const GangSpec>& spec);
  void leave_gang(Job& job);
  void count_hindrances(const Job& job, int sign);

  Slab<Job> jobs_;
  std::vector<IdIndex> by_id_;
  KeyTable keys_;
  Slab<SetEntry> sets_;
  Slab<Gang> gangs_;
  absl::flat_hash_map<Ref, JobExtras> extras_;
  // By reference, as far as jobs have had names.
  std::vector<std::uint32_t> name_stems_;
  std::uint32_t highest_promotion_ = 0;
  std::map<std::string, Roster, std::less<>> rosters_;
  absl::flat_hash_map<std::string, UserId> users_;
  std::vector<std::shared_ptr<const std::string>> user_names_;
  // Jobs arrive by the request, so most join the set that the last one did.
  std::pair<JobSetPtr, Ref> last_joined_;
};

}  // namespace berth::jobdb
