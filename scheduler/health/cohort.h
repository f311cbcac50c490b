#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "jobdb/job_db.h"
#include "scheduler/state/counterparts.h"
#include "scheduler/state/runs/runs.h"
#include "scheduler/state/work_meter.h"

// A cohort is jobs that should fare alike on any node that suits them: one user's, in one job set
// and array, with one scheduling key. So a job that is pinned to a node has no fellows elsewhere.

namespace berth::scheduler {

// A cohort's failures on one node since anything last succeeded there.
struct Streak {
  std::uint32_t failures = 0;
  Time first_lease;
  // When the latest job to fail was submitted.
  Time submitted;
  // Of the latest runs only, since the first to fail may have run well for days.
  std::array<Duration, 5> lengths{};

  void add(const Run& run, Time ended);
  // A fellow that has run for this long is not going to fail in the same way.
  [[nodiscard]] Duration telling_length() const;
};

// How a cohort fares on the other nodes.
struct Testimony {
  // Nodes. Each is in one of these four at most.
  int well = 0;
  // With a run that began well before the streak, and so says less about the present.
  int well_earlier = 0;
  // With a run that is too young to tell.
  int awaited = 0;
  int failing = 0;
  // Those of the failing that have failed only one.
  int failed_once = 0;
  // Runs.
  double failures = 0;
  double successes = 0;
  // When an awaited run may first tell.
  Time review_at = Time::max();
};

// What was lately seen of a cohort, on a few nodes.
class Cohort {
 public:
  void note_failure(const Allocation& run, Time now);
  void note_success(const Allocation& run, Time now);
  void note_live(const Allocation& run, Runs& runs, Time now);

  [[nodiscard]] Testimony testify(const Node& accused_node, const Streak& streak, Runs& runs,
                                  const Capacity& capacity) const;

  // For another engine. It accuses nobody yet.
  [[nodiscard]] Cohort carried_over(const Counterparts& same) const;

  static constexpr std::size_t most_sightings = 16;

  // The ids of the nodes on which news of this cohort may change the verdict.
  absl::btree_set<std::uint32_t> accused;
  bool has_news = false;

 private:
  struct Sighting {
    std::uint32_t node = 0;
    // Since its latest success there.
    std::uint32_t failures = 0;
    Time seen;
    Time failure_leased;
    Time failed;
    Time success_submitted;
    Time success_leased;
    Time succeeded;
    RunId live;
  };

  [[nodiscard]] Sighting* find(const Node& node);
  Sighting& find_or_make(const Node& node, Time now);
  void count_strays(Sighting& sighting);
  static void hear(const Sighting& sighting, const Allocation* live, const Streak& streak, Time now,
                   Testimony& testimony);

  std::vector<Sighting> sightings_;
  // Failures on nodes that did not go on failing. Both fade.
  double stray_failures_ = 0;
  double successes_ = 0;
};

using CohortPtr = std::shared_ptr<Cohort>;

// Copies each cohort of an earlier engine once, however many hold it.
class CohortCopies {
 public:
  explicit CohortCopies(const Counterparts& same) : same_(same) {}

  [[nodiscard]] CohortPtr of(const CohortPtr& earlier);

 private:
  const Counterparts& same_;
  absl::flat_hash_map<const Cohort*, CohortPtr> copies_;
};

// The cohorts that have had a failure. One that nobody else holds may be forgotten.
class Cohorts {
 public:
  Cohorts(const jobdb::JobDb& jobs, Runs& runs, WorkMeter& work)
      : jobs_(jobs), runs_(runs), work_(work) {}

  // Null if there is none.
  [[nodiscard]] CohortPtr find(const Job& job) const;
  CohortPtr find_or_make(const Job& job);
  // Shows the cohort some live runs of the job's fellows.
  void look_around(const Job& job, Cohort& cohort, Time now);
  void take_over_from(const Cohorts& earlier, const Counterparts& same, CohortCopies& copies);

 private:
  struct Likeness {
    JobSetPtr job_set;
    UserId owner = 0;
    Ref array = no_ref;
    KeyPtr key;

    bool operator==(const Likeness& other) const {
      return owner == other.owner && array == other.array && *job_set == *other.job_set &&
             KeyEqual()(key, other.key);
    }
    template <typename Hash>
    friend Hash AbslHashValue(Hash hash, const Likeness& of) {
      return Hash::combine(std::move(hash), of.job_set->name, of.owner, of.array,
                           KeyHash()(of.key));
    }
  };

  [[nodiscard]] Likeness likeness_of(const Job& job) const {
    return {jobs_.job_set(job), job.owner, job.array, jobs_.key(job)};
  }

  const jobdb::JobDb& jobs_;
  Runs& runs_;
  WorkMeter& work_;
  absl::flat_hash_map<Likeness, CohortPtr> cohorts_;
  std::size_t kept_by_last_sweep_ = 0;
};

}  // namespace berth::scheduler
