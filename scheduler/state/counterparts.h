#pragma once

#include <cstdint>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "scheduler/state/accounts/queues.h"
#include "scheduler/state/capacity/capacity.h"

namespace berth::scheduler {

// Each engine numbers its nodes, queues, users and arrays in its own way. For one that takes over
// from another, this says what the earlier one's numbers stand for.
class Counterparts {
 public:
  using Arrays = absl::flat_hash_map<Ref, Ref>;

  void match_nodes(const nodedb::Fleet& earlier, const nodedb::Fleet& own);
  void match_queues(const Queues& earlier, const Queues& own);
  void match_users(const jobdb::JobDb& earlier, jobdb::JobDb& own);
  void set_arrays(Arrays arrays) { arrays_ = std::move(arrays); }

  // Null, or `no_ref`, for one that has gone.
  [[nodiscard]] Node* node(std::uint32_t id) const;
  [[nodiscard]] const Queue* queue(std::uint32_t id) const { return queues_.at(id); }
  [[nodiscard]] Ref array(Ref ref) const;
  [[nodiscard]] UserId user(UserId id) const { return users_.at(id); }

 private:
  absl::flat_hash_map<std::uint32_t, Node*> nodes_;
  std::vector<const Queue*> queues_;
  std::vector<UserId> users_;
  Arrays arrays_;
};

}  // namespace berth::scheduler
