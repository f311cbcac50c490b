#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "spec/jobs/job_ties.h"

namespace berth::spec {

// How the jobs of one request or file name each other. An error reads "jobs[PLACE].FIELD: problem".
class JobGraph {
 public:
  struct Item {
    JobTies ties;
    // The same for the members of a gang. Empty for a job that runs alone.
    std::string gang;
  };

  // A job, a gang or an array among the items, or a task of that array.
  struct Target {
    std::span<const std::size_t> places;
    // For a task: its index, and what to add to the array's id.
    std::optional<std::uint32_t> index;
    std::uint32_t offset = 0;
  };

  // Refuses a cycle, and a reference to a name that several jobs have. A gang waits as one, so a
  // reference that its members repeat is left to the first of them.
  [[nodiscard]] static Result<JobGraph> of(std::vector<Item> items);

  [[nodiscard]] const std::vector<Item>& items() const { return items_; }
  [[nodiscard]] bool has_references() const { return has_references_; }
  // Nothing if the reference is to a job that was submitted earlier.
  [[nodiscard]] std::optional<Target> find(const Reference& reference) const;
  // With placeholders for its parents.
  [[nodiscard]] Condition condition_on(const Target& target, ConditionKind kind) const;
  // The places in their own order, except that no job comes before a parent.
  [[nodiscard]] const std::vector<std::size_t>& order() const { return order_; }

 private:
  using Unit = absl::InlinedVector<std::size_t, 1>;
  static constexpr std::size_t ambiguous = SIZE_MAX;

  void index_names();
  [[nodiscard]] Result<std::optional<Target>> look_up(const Reference& reference) const;
  [[nodiscard]] Status check_references(std::size_t place) const;
  [[nodiscard]] Status sort();

  std::vector<Item> items_;
  bool has_references_ = false;
  // Jobs and gangs, and that of each item.
  std::vector<Unit> units_;
  std::vector<std::size_t> unit_of_;
  absl::flat_hash_map<std::string, std::size_t> by_name_;
  std::vector<std::size_t> order_;
};

}  // namespace berth::spec
