#include "spec/jobs/job_graph.h"

#include <algorithm>
#include <numeric>

#include <absl/container/flat_hash_set.h>

#include "spec/documents/field_error.h"
#include "spec/documents/scalars.h"

namespace berth::spec {

Result<JobGraph> JobGraph::of(std::vector<Item> items) {
  JobGraph graph;
  graph.items_ = std::move(items);
  graph.has_references_ = std::ranges::any_of(
      graph.items_, [](const Item& item) { return !item.ties.references.empty(); });
  if (!graph.has_references_) {
    graph.order_.resize(graph.items_.size());
    std::iota(graph.order_.begin(), graph.order_.end(), 0);
    return graph;
  }
  graph.index_names();
  for (std::size_t place = 0; place < graph.items_.size(); ++place) {
    if (Status valid = graph.check_references(place); !valid) {
      return within("jobs", place, std::move(valid.error()));
    }
  }
  BERTH_TRY(graph.sort());
  return graph;
}

void JobGraph::index_names() {
  absl::flat_hash_map<std::string_view, std::size_t> gangs;
  absl::flat_hash_set<std::tuple<std::size_t, ConditionKind, std::string>> seen;
  for (Item& item : items_) {
    const std::size_t unit = item.gang.empty()
                                 ? units_.size()
                                 : gangs.try_emplace(item.gang, units_.size()).first->second;
    if (unit == units_.size()) units_.emplace_back();
    units_[unit].push_back(unit_of_.size());
    unit_of_.push_back(unit);
    std::erase_if(item.ties.references, [&](const Reference& reference) {
      return !seen.emplace(unit, reference.kind, reference.text).second;
    });
    if (item.ties.name.empty()) continue;
    std::size_t& named = by_name_.try_emplace(item.ties.name, unit).first->second;
    if (named != unit) named = ambiguous;
  }
}

Result<std::optional<JobGraph::Target>> JobGraph::look_up(const Reference& reference) const {
  auto named = by_name_.find(reference.text);
  const auto task = named == by_name_.end() ? split_task_reference(reference.text) : std::nullopt;
  if (task) named = by_name_.find(std::string(task->array));
  if (named == by_name_.end()) return std::nullopt;
  if (named->second == ambiguous) {
    return invalid(
        "{}: several of these jobs are called {}; give each its own name, or make them an array",
        reference.field(), quote(named->first));
  }
  Target target{units_[named->second]};
  if (!task) return target;
  const std::optional<ArrayShape>& array = items_[target.places.front()].ties.array;
  if (!array) return std::nullopt;
  const std::optional<std::uint32_t> ordinal = array->indices->ordinal_of(task->index);
  if (!ordinal) {
    return invalid("{}: array {} has no task {}; name one that it has", reference.field(),
                   quote(named->first), task->index);
  }
  return Target{target.places, task->index, *ordinal + 1};
}

std::optional<JobGraph::Target> JobGraph::find(const Reference& reference) const {
  return look_up(reference).value();
}

Status JobGraph::check_references(std::size_t place) const {
  const auto indices_at = [&](std::size_t at) {
    return items_[at].ties.array ? items_[at].ties.array->indices.get() : nullptr;
  };
  for (const Reference& reference : items_[place].ties.references) {
    BERTH_ASSIGN(const std::optional<Target> target, look_up(reference));
    if (!target) continue;
    BERTH_TRY(check_same_index(reference, indices_at(place),
                               target->index ? nullptr : indices_at(target->places.front())));
  }
  return {};
}

Condition JobGraph::condition_on(const Target& target, ConditionKind kind) const {
  Condition condition{kind};
  for (const std::size_t place : target.places) {
    condition.parents.push_back(placeholder_for(place, target.offset));
  }
  if (kind == ConditionKind::same_index) {
    condition.parent_indices = items_[target.places.front()].ties.array->indices;
  }
  return condition;
}

// Depth first, with a stack of its own, since a chain may be as long as the file.
Status JobGraph::sort() {
  enum class Mark : std::uint8_t { unseen, open, done };
  struct Visit {
    std::size_t unit = 0;
    std::size_t member = 0;
    std::size_t reference = 0;
  };
  std::vector<Mark> marks(units_.size());
  std::vector<Visit> stack;
  const auto open = [&](std::size_t unit) {
    if (marks[unit] != Mark::unseen) return;
    marks[unit] = Mark::open;
    stack.push_back({unit});
  };
  for (std::size_t root = 0; root < units_.size(); ++root) {
    for (open(root); !stack.empty();) {
      Visit& visit = stack.back();
      const Unit& members = units_[visit.unit];
      if (visit.member == members.size()) {
        marks[visit.unit] = Mark::done;
        order_.insert(order_.end(), members.begin(), members.end());
        stack.pop_back();
        continue;
      }
      const std::size_t place = members[visit.member];
      const std::vector<Reference>& references = items_[place].ties.references;
      if (visit.reference == references.size()) {
        visit = {visit.unit, visit.member + 1};
        continue;
      }
      const Reference& reference = references[visit.reference++];
      const std::optional<Target> target = find(reference);
      if (!target) continue;
      const std::size_t parent = unit_of_[target->places.front()];
      if (marks[parent] == Mark::open) {
        return invalid(
            "jobs[{}].{}: {} {}, which makes a cycle; remove one of the dependencies", place,
            reference.field(), quote(reference.text),
            parent == visit.unit ? "is this job or its own gang" : "in turn waits for this job");
      }
      open(parent);
    }
  }
  return {};
}

}  // namespace berth::spec
