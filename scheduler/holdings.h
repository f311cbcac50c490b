#pragma once

#include <cstdint>

#include <absl/container/flat_hash_map.h>

#include "model/run.h"
#include "scheduler/site.h"

namespace berth::scheduler {

enum class Phase : std::uint8_t {
  // Room that is promised to a job. It becomes a run once nothing that is stopping is in its way.
  claim,
  live,
  // The run is over for its job and its queue, but keeps its room until the executor lets go.
  stopping,
};

// Room on a node that one job has, or is about to have or to lose.
struct Holding {
  Ref self = no_ref;
  // None once its run is over, and in a dry run.
  Ref job = no_ref;
  Phase phase = Phase::claim;
  // The executor has listed it or reported on it.
  bool acknowledged = false;
  // Listings in a row that have lacked it.
  std::uint8_t missed = 0;

  Node* node = nullptr;
  // The pool that is charged, and the node's. The host is null once the node has gone.
  Pool* pool = nullptr;
  Pool* host = nullptr;
  Queue* queue = nullptr;
  const JobClass* job_class = nullptr;
  Amounts charge;
  Amounts need;
  Time ends;

  std::uint64_t serial = 0;
  // The serial of the reservation whose room it uses, if it must yield that room.
  std::uint64_t passed = 0;
  std::uint64_t listed_in = 0;
  std::uint64_t sent_in = 0;
  // Until it is leased, only `key`, `scheduled_priority` and `leased_at` are set.
  Run run;
  JobSetPtr job_set;

  [[nodiscard]] Rank rank() const { return rank_of(run.scheduled_priority, pool != host); }
  [[nodiscard]] bool is_about_to_leave() const {
    return phase == Phase::stopping && is_known(ends);
  }
};

// Keeps nodes, accounts, executors and the pools' indexes in step with the holdings.
class Holdings {
 public:
  explicit Holdings(Site& site) : site_(site) {}

  // Takes the room, even if that puts the node in debt.
  Holding& add(Holding holding);
  void release(Holding& holding);

  // The only way to change a holding's phase, host or times.
  template <typename Change>
  void edit(Holding& holding, const Change& change) {
    count(holding, -1);
    change(holding);
    count(holding, 1);
  }
  // Frees its queue of it. Its job forgets it unless the caller means to undo this.
  void begin_stopping(Holding& holding);
  // Makes a claim a live run that `find` knows. The run must have its id.
  void open(Holding& claim, Time ends);
  void acknowledge(Holding& holding);

  [[nodiscard]] Holding& operator[](Ref ref) { return holdings_[ref]; }
  [[nodiscard]] Holding* find(RunId run);
  // What the node's stopping runs will give back, unless they are overdue.
  [[nodiscard]] Amounts leaving(const Node& node);
  [[nodiscard]] std::vector<Ref> in_cluster(const Cluster& cluster) const;

  template <typename Visitor>
  void for_each_run(const Visitor& visit) {
    for (const auto& [id, ref] : by_run_) visit(holdings_[ref]);
  }

 private:
  void count(Holding& holding, int sign);
  void count_charge(Holding& holding, int sign);
  void count_unacknowledged(const Holding& holding, int sign);
  void wake_capped(const Holding& holding);

  Site& site_;
  jobdb::Slab<Holding> holdings_;
  absl::flat_hash_map<RunId, Ref> by_run_;
  std::uint64_t serials_ = 0;
};

}  // namespace berth::scheduler
