#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "scheduler/ties/arrays.h"

namespace berth::scheduler {

// Follows the conditions of jobs and arrays, which it calls children, to a verdict. Each link
// between a parent and a child is handled twice: to note it, and when the parent ends.
//
// Nothing here is stored. After a restart the links are noted again, and the store is asked about
// the parents that have ended.
class Dependencies {
 public:
  struct Verdict {
    JobId child;
    // Empty if its conditions are met. Otherwise why they never will be.
    std::string obstacle;
  };

  Dependencies(jobdb::JobDb& jobs, jobdb::Journal& journal, Arrays& arrays)
      : jobs_(jobs), journal_(journal), arrays_(arrays) {}

  // Returns whether there is anything to wait for. It leaves out `same_index`, which is for tasks.
  bool add(JobId child, ConditionsPtr conditions);
  // No verdict comes before this. Call it once.
  void follow(JobId child) { unlinked_.push_back(child); }
  // Returns whether it was waiting.
  bool remove(JobId child) { return !children_.empty() && children_.erase(child) > 0; }

  void parent_ended(ParentEnding parent);
  // An array that is still live can no longer succeed.
  void array_failed(JobId array);

  // Works until there is a verdict, or `allowance` links have been handled.
  [[nodiscard]] std::optional<Verdict> next_verdict(std::size_t& allowance);
  // Asks the store about as many parents as one commit should look up.
  void inquire();
  [[nodiscard]] bool has_work() const {
    return !unlinked_.empty() || !news_.empty() || !unknown_parents_.empty();
  }

  // Such as "job 01j… to succeed, and for 3 more".
  [[nodiscard]] std::string word_wait(JobId child) const;

 private:
  struct Progress {
    std::uint32_t parents_left = 0;
    bool has_failure = false;
  };
  struct Child {
    ConditionsPtr conditions;
    // One for each condition.
    absl::InlinedVector<Progress, 1> progress;
    std::uint32_t unmet = 0;
    // The conditions before this one have their links.
    std::uint32_t linked = 0;
  };
  struct Link {
    JobId child;
    std::uint32_t condition = 0;
  };
  using Links = absl::InlinedVector<Link, 1>;
  struct News {
    ParentEnding parent;
    bool has_ended = true;
    Links links;
  };

  void link_next_condition(std::size_t& allowance);
  [[nodiscard]] std::optional<Verdict> pass_on(const News& news, Link link);
  [[nodiscard]] bool is_live(JobId parent) const;

  jobdb::JobDb& jobs_;
  jobdb::Journal& journal_;
  Arrays& arrays_;
  absl::flat_hash_map<JobId, Child> children_;
  absl::flat_hash_map<JobId, Links> by_parent_;
  std::deque<JobId> unlinked_;
  std::deque<News> news_;
  std::deque<JobId> unknown_parents_;
};

}  // namespace berth::scheduler
