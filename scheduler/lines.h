#pragma once

#include <cstdint>
#include <vector>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include "jobdb/job_db.h"
#include "scheduler/assigner.h"

namespace berth::scheduler {

using jobdb::Job;

// An ask that some waiting job has, with its verdict.
struct Shape {
  VerdictPtr verdict;
  // Without a deadline.
  Wants wants;
  // By queue id and deadline.
  absl::flat_hash_map<std::pair<std::uint32_t, std::uint32_t>, Lane*> lanes;
};

// The waiting jobs of one queue that are interchangeable: if the first cannot start, none can. A
// round therefore looks at lanes, however many jobs they hold. A gang's leader stands for it.
struct Lane {
  Ref self = no_ref;
  Queue* queue = nullptr;
  Shape* shape = nullptr;
  std::uint32_t deadline_seconds = 0;
  absl::btree_set<Place> jobs;
  // The pool in which a search for victims last failed, and its `changes` then.
  const Pool* unyielding_pool = nullptr;
  std::uint64_t unyielding_at = 0;

  [[nodiscard]] const Verdict& verdict() const { return *shape->verdict; }
};

// Every queue's line, and the demand that it makes on each pool.
class Lines {
 public:
  Lines(Site& site, jobdb::JobDb& jobs, Assigner& assigner)
      : site_(site), jobs_(jobs), assigner_(assigner) {}

  // Judges every shape again if the fleet's layout has changed, and says whether it had. Call this
  // before using a lane's verdict.
  bool catch_up();
  [[nodiscard]] bool is_behind() const { return layout_ != site_.fleet.layout(); }

  [[nodiscard]] Ask ask_of(const Job& member) const;
  [[nodiscard]] Place place_of(const Job& leader, const Verdict& verdict) const;
  // The longest of its gang's, or zero if one is unknown.
  [[nodiscard]] std::uint32_t deadline_of(const Job& member) const;

  // The shape lasts until `tidy`, and longer if a job joins it. Its verdict is as old as the
  // others.
  Shape& shape_of(const Job& member);
  void join(Job& leader, Shape& shape);
  // Does nothing for a job that is in no lane. Call it before its gang or its priority changes.
  void leave(Job& leader);
  // Frees what has become empty. No pointer to a lane or a shape may be kept across it.
  void tidy();

  [[nodiscard]] Lane* lane_of(const Job& leader) {
    return leader.lane == no_ref ? nullptr : &lanes_[leader.lane];
  }

 private:
  void judge(Shape& shape, const Ask& ask);
  void enrol(Shape& shape, bool enrolled);
  void count(const Lane& lane, std::int64_t jobs);

  Site& site_;
  jobdb::JobDb& jobs_;
  Assigner& assigner_;
  std::uint64_t layout_ = 0;
  absl::node_hash_map<Ask, Shape, AskHash> shapes_;
  // Jobs come in runs with one shape, and comparing is cheaper than hashing.
  Shape* latest_ = nullptr;
  jobdb::Slab<Lane> lanes_;
  std::vector<Ref> emptied_lanes_;
  std::vector<Shape*> emptied_shapes_;
};

}  // namespace berth::scheduler
