#include "scheduler/ties/dependencies.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

constexpr std::size_t inquiries_per_commit = 5000;

bool is_awaited(const Condition& condition) {
  return !condition.was_met && condition.kind != ConditionKind::same_index;
}

std::string word_parents(const Condition& condition) {
  return fmt::format("{}{}", condition.parents.size() > 1 ? "the gang of " : "",
                     to_text(condition.parents.front()));
}

}  // namespace

bool Dependencies::add(JobId child, ConditionsPtr conditions) {
  Child added{std::move(conditions)};
  for (const Condition& condition : *added.conditions) {
    const auto parents = static_cast<std::uint32_t>(condition.parents.size());
    added.progress.push_back({is_awaited(condition) ? parents : 0});
    added.unmet += is_awaited(condition) ? 1 : 0;
  }
  if (added.unmet == 0) return false;
  children_[child] = std::move(added);
  return true;
}

void Dependencies::parent_ended(ParentEnding parent) {
  if (by_parent_.empty()) return;
  if (auto links = by_parent_.extract(parent.id)) {
    news_.push_back({parent, true, std::move(links.mapped())});
  }
}

void Dependencies::array_failed(JobId array) {
  if (const auto links = by_parent_.find(array); links != by_parent_.end()) {
    news_.push_back({{array, Completion::failure}, false, links->second});
  }
}

std::optional<Dependencies::Verdict> Dependencies::next_verdict(std::size_t& allowance) {
  // Links and news take turns, so that a child of very many parents holds up no other.
  while (allowance > 0 && !(news_.empty() && unlinked_.empty())) {
    if (!unlinked_.empty()) link_next_condition(allowance);
    if (news_.empty()) continue;
    allowance -= std::min<std::size_t>(allowance, 1);
    News& news = news_.front();
    std::optional<Verdict> verdict = pass_on(news, news.links.back());
    news.links.pop_back();
    if (news.links.empty()) news_.pop_front();
    if (!verdict) continue;
    children_.erase(verdict->child);
    return verdict;
  }
  return std::nullopt;
}

void Dependencies::link_next_condition(std::size_t& allowance) {
  const JobId id = unlinked_.front();
  unlinked_.pop_front();
  const auto child = children_.find(id);
  if (child == children_.end()) return;
  const Link link{id, child->second.linked++};
  if (child->second.linked < child->second.conditions->size()) unlinked_.push_back(id);
  const Condition& condition = (*child->second.conditions)[link.condition];
  allowance -= std::min(allowance, condition.parents.size());
  if (!is_awaited(condition)) return;
  for (const JobId parent : condition.parents) {
    Links& links = by_parent_[parent];
    if (links.empty() && !is_live(parent)) unknown_parents_.push_back(parent);
    links.push_back(link);
    if (const Array* array = arrays_.find(parent); array != nullptr && array->has_failure) {
      news_.push_back({{parent, Completion::failure}, false, {link}});
    }
  }
}

std::optional<Dependencies::Verdict> Dependencies::pass_on(const News& news, Link link) {
  const auto found = children_.find(link.child);
  if (found == children_.end()) return std::nullopt;
  Child& child = found->second;
  const Condition& condition = (*child.conditions)[link.condition];
  const auto hopeless = [&](std::string_view what, std::string_view fate) {
    return Verdict{link.child, fmt::format("It depended on {}, which {}.", what, fate)};
  };
  const Completion ending = news.parent.ending;
  if (ending == Completion::unknown && condition.kind != ConditionKind::end) {
    return hopeless(to_text(news.parent.id), "is no longer stored");
  }
  if (ending == Completion::failure && condition.kind == ConditionKind::success) {
    return hopeless(to_text(news.parent.id), "did not succeed");
  }
  if (!news.has_ended) return std::nullopt;
  Progress& progress = child.progress[link.condition];
  progress.has_failure |= ending == Completion::failure;
  if (--progress.parents_left > 0) return std::nullopt;
  if (condition.kind == ConditionKind::failure && !progress.has_failure) {
    return hopeless("a failure of " + word_parents(condition), "succeeded");
  }
  return --child.unmet == 0 ? std::optional(Verdict{link.child}) : std::nullopt;
}

void Dependencies::inquire() {
  for (std::size_t count = 0; count < inquiries_per_commit && !unknown_parents_.empty(); ++count) {
    journal_.inquire(unknown_parents_.front());
    unknown_parents_.pop_front();
  }
}

bool Dependencies::is_live(JobId parent) const {
  if (jobs_.find(parent) != nullptr || arrays_.find(parent) != nullptr) return true;
  const Array* array = arrays_.find_by_task(parent);
  return array != nullptr && ordinal_in(array->id, parent) >= array->tasks.size();
}

std::string Dependencies::word_wait(JobId id) const {
  const Child& child = children_.at(id);
  const auto first = std::ranges::find_if(child.progress, &Progress::parents_left);
  const Condition& condition = (*child.conditions)[first - child.progress.begin()];
  const bool is_array = arrays_.find(condition.parents.front()) != nullptr;
  constexpr std::array verbs{"succeed", "end", "fail"};
  const std::string_view noun = is_array ? "array " : "job ";
  return fmt::format("{}{} to {}{}", condition.parents.size() > 1 ? "" : noun,
                     word_parents(condition), verbs.at(static_cast<std::size_t>(condition.kind)),
                     child.unmet > 1 ? fmt::format(", and for {} more", child.unmet - 1) : "");
}

}  // namespace berth::scheduler
