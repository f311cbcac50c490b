#include "scheduler/health/node_health.h"

#include <algorithm>
#include <cmath>

namespace berth::scheduler {
namespace {

constexpr Work reviews_per_round = 100'000;

std::span<const NodeProblem> problems_of(const Node& node) {
  const NodeConditions* conditions = node.cluster->conditions.get();
  if (conditions == nullptr) return {};
  const auto found = conditions->find(node.name);
  if (found == conditions->end()) return {};
  return found->second.problems;
}

// A pool of two or three could otherwise spare none.
std::size_t most_set_aside(std::size_t nodes, double fraction) {
  constexpr double rounding_error = 1e-9;
  const auto whole =
      static_cast<std::size_t>(std::floor(fraction * static_cast<double>(nodes) + rounding_error));
  return fraction > 0 && nodes > 1 ? std::max<std::size_t>(whole, 1) : whole;
}

}  // namespace

NodeHealth::Bed& NodeHealth::bed_of(Node& node) {
  auto found = beds_.find(node.id);
  if (found == beds_.end()) found = beds_.emplace(node.id, Bed{Patient(node, config())}).first;
  return found->second;
}

void NodeHealth::note(const Allocation& run, const RunReport& report, Time at) {
  if (config().failures == 0 || run.node->shape == nullptr) return;
  if (report.kind == ReportKind::succeeded) return note_success(run);
  // One broken job is one failure, however often it is retried.
  if (may_blame_node(report) && parts_.jobs[run.job].returns == 0) note_failure(run, at);
}

void NodeHealth::note_success(const Allocation& run) {
  if (const auto found = beds_.find(run.node->id); found != beds_.end()) {
    Patient& patient = found->second.patient;
    const bool was_in_doubt = patient.is_accused() || patient.is_on_trial();
    patient.note_success(run.run, now());
    if (was_in_doubt) file(found->second);
  }
  const Job& job = parts_.jobs[run.job];
  // A gang's workers may succeed each time that its leader fails.
  if (parts_.jobs.unit(job).size() > 1) return;
  if (const CohortPtr cohort = cohorts_.find(job)) {
    cohort->note_success(run, now());
    spread_news(cohort);
  }
}

void NodeHealth::note_failure(const Allocation& run, Time at) {
  const Job& job = parts_.jobs[run.job];
  const CohortPtr cohort = cohorts_.find_or_make(job);
  cohort->note_failure(run, now());
  cohorts_.look_around(job, *cohort, now());
  spread_news(cohort);
  if (bed_of(*run.node).patient.note_failure(cohort, run, at, now())) {
    to_review_.insert(run.node->id);
  }
}

void NodeHealth::spread_news(const CohortPtr& cohort) {
  if (!cohort->accused.empty() && !std::exchange(cohort->has_news, true)) {
    with_news_.push_back(cohort);
  }
}

void NodeHealth::follow_cluster(Cluster& cluster, const nodedb::FleetChange& change) {
  for (Node* node : change.gone) discharge(*node);
  must_choose_ = must_choose_ || !change.gone.empty() || !change.reshaped.empty();
  for (auto& [id, bed] : beds_) {
    if (bed.patient.has_problems() && bed.patient.node().cluster == &cluster) examine(bed);
  }
  const auto is_bad = [&](const NodeProblem& problem) {
    return std::ranges::count(config().conditions, problem.type) > 0;
  };
  if (cluster.conditions != nullptr) {
    for (const auto& [name, condition] : *cluster.conditions) {
      if (std::ranges::none_of(condition.problems, is_bad)) continue;
      const auto node = cluster.nodes.find(name);
      if (node != cluster.nodes.end() && node->second.shape != nullptr) {
        examine(bed_of(node->second));
      }
    }
  }
  choose_whom_to_spare();
}

void NodeHealth::examine(Bed& bed) {
  bed.patient.note_problems(problems_of(bed.patient.node()), now());
  file(bed);
}

void NodeHealth::recall(const HealthRecords& records) {
  for (const auto& [address, record] : records) {
    Node* node = parts_.capacity.fleet().find_node(address);
    if (!record || node == nullptr || node->shape == nullptr) {
      unstored_[address] = std::nullopt;
      continue;
    }
    Bed& bed = bed_of(*node);
    bed.record = record;
    bed.patient.recall(*record, now());
    examine(bed);
  }
  choose_whom_to_spare();
}

void NodeHealth::take_over_from(const NodeHealth& earlier, const Counterparts& same) {
  CohortCopies copies(same);
  cohorts_.take_over_from(earlier.cohorts_, same, copies);
  for (const auto& [id, before] : earlier.beds_) {
    Node* node = same.node(id);
    if (node == nullptr) continue;
    Bed& bed = bed_of(*node);
    bed.patient.take_over_from(before.patient, copies);
    examine(bed);
    if (earlier.to_review_.contains(id)) to_review_.insert(node->id);
  }
  for (const CohortPtr& cohort : earlier.with_news_) spread_news(copies.of(cohort));
  must_choose_ = true;
  choose_whom_to_spare();
}

// A node that comes back under the same name has likely been repaired or replaced.
void NodeHealth::discharge(Node& node) {
  const auto found = beds_.find(node.id);
  if (found == beds_.end()) return;
  found->second.patient.forgive({});
  file(found->second);
  to_review_.erase(node.id);
  beds_.erase(found);
}

void NodeHealth::forgive(const NodeAddress& address) {
  const Node* node = parts_.capacity.fleet().find_node(address);
  const auto found = node == nullptr ? beds_.end() : beds_.find(node->id);
  if (found == beds_.end()) return;
  found->second.patient.forgive(problems_of(*node));
  file(found->second);
  choose_whom_to_spare();
}

void NodeHealth::act() {
  for (const CohortPtr& cohort : std::exchange(with_news_, {})) {
    cohort->has_news = false;
    to_review_.insert(cohort->accused.begin(), cohort->accused.end());
    parts_.work.add(cohort->accused.size());
  }
  const Work start = parts_.work.total();
  while (parts_.work.since(start) < reviews_per_round) {
    if (!timers_.empty() && timers_.begin()->first <= now()) {
      review(beds_.at(timers_.begin()->second));
    } else if (!to_review_.empty()) {
      review(beds_.at(to_review_.extract(to_review_.begin()).value()));
    } else {
      break;
    }
  }
  choose_whom_to_spare();
  // The slots of runs from before the trial go as those end.
  for (const std::uint32_t id : on_trial_) {
    const Bed& bed = beds_.at(id);
    parts_.work.add(bed.patient.node().runs.size());
    restrain(bed.patient.node(), bed.patient.restraint(bed.is_spared, parts_.runs));
  }
}

void NodeHealth::review(Bed& bed) {
  Patient& patient = bed.patient;
  parts_.work.add();
  patient.follow_time(now());
  patient.follow(
      patient.evidence().diagnose(patient.node(), parts_.runs, parts_.capacity, parts_.work),
      now());
  file(bed);
}

void NodeHealth::file(Bed& bed) {
  Patient& patient = bed.patient;
  const std::uint32_t id = patient.node().id;
  const auto list_if = [&](std::set<std::uint32_t>& ids, bool belongs) {
    if (belongs) {
      ids.insert(id);
    } else {
      ids.erase(id);
    }
  };
  if (std::optional<HealthRecord> record = patient.record(); record != bed.record) {
    unstored_[{patient.node().cluster->name, patient.node().name}] = record;
    bed.record = std::move(record);
  }
  timers_.erase({bed.due, id});
  bed.due = patient.next_change();
  if (bed.due != Time::max()) timers_.emplace(bed.due, id);
  patient.evidence().set_accused(patient.node(), patient.is_accused());
  list_if(on_trial_, patient.is_on_trial());
  if (std::exchange(bed.urgency, patient.urgency()) != patient.urgency()) {
    list_if(candidates_, bed.urgency != Patient::Urgency::none);
    bed.is_spared = bed.is_spared && bed.urgency != Patient::Urgency::none;
    must_choose_ = true;
  }
  restrain(patient.node(), patient.restraint(bed.is_spared, parts_.runs));
}

void NodeHealth::choose_whom_to_spare() {
  if (!std::exchange(must_choose_, false)) return;
  std::vector<Bed*> line;
  for (const std::uint32_t id : candidates_) line.push_back(&beds_.at(id));
  std::ranges::stable_sort(line, [](const Bed* a, const Bed* b) {
    return a->urgency != b->urgency ? a->urgency > b->urgency
                                    : a->patient.sick_since() < b->patient.sick_since();
  });
  parts_.work.add(line.size());
  ById<std::size_t> spared;
  for (Bed* bed : line) {
    Node& node = bed->patient.node();
    const nodedb::NodeDb& pool = *node.group->pool;
    bed->is_spared = spared[pool.id()]++ < most_set_aside(pool.size(), config().max_fraction);
    restrain(node, bed->patient.restraint(bed->is_spared, parts_.runs));
  }
}

void NodeHealth::restrain(Node& node, nodedb::Restraint restraint) {
  if (node.restraint == restraint) return;
  const bool changes_room = node.restraint.is_closed != restraint.is_closed ||
                            node.restraint.most_runs != restraint.most_runs;
  parts_.capacity.fleet().restrain(node, std::move(restraint));
  const Pool* pool = parts_.capacity.pool_of(node);
  if (pool == nullptr || !changes_room) return;
  parts_.changes.node_changed(*pool, node);
  parts_.changes.conditions_changed();
  parts_.changes.begin_epoch(*pool);
}

std::optional<Time> NodeHealth::next_wakeup() const {
  if (must_choose_ || !to_review_.empty() || !with_news_.empty()) return Time{};
  return timers_.empty() ? std::nullopt : std::optional(timers_.begin()->first);
}

std::optional<Sickness> NodeHealth::sickness_of(const NodeAddress& address) const {
  if (candidates_.empty()) return std::nullopt;
  const Node* node = parts_.capacity.fleet().find_node(address);
  const auto found = node == nullptr ? beds_.end() : beds_.find(node->id);
  if (found == beds_.end()) return std::nullopt;
  return found->second.patient.sickness(found->second.is_spared);
}

std::vector<SickNode> NodeHealth::sick_nodes() const {
  std::vector<SickNode> sick;
  for (const std::uint32_t id : candidates_) {
    const Bed& bed = beds_.at(id);
    const Node& node = bed.patient.node();
    if (std::optional<Sickness> sickness = bed.patient.sickness(bed.is_spared)) {
      sick.push_back({{node.cluster->name, node.name}, node.shape->pool, std::move(*sickness)});
    }
  }
  std::ranges::sort(sick, {}, &SickNode::address);
  return sick;
}

}  // namespace berth::scheduler
