#include "scheduler/refusals.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "model/text.h"
#include "nodedb/selection.h"
#include "scheduler/limits.h"
#include "scheduler/seating.h"

namespace berth::scheduler {
namespace {

using nodedb::Misfit;
using nodedb::MisfitKind;

std::string word_misfit(const nodedb::Requirements& job, const Node& node, const Misfit& misfit) {
  const ExecutorShape& executor = *node.cluster->shape;
  const std::string_view subject = misfit.subject;
  switch (misfit.kind) {
    case MisfitKind::other_cluster:
      return fmt::format("it has no node in the clusters that the job is restricted to ({})",
                         fmt::join(job.key.clusters, ", "));
    case MisfitKind::namespace_not_served:
      return fmt::format("cluster {} does not serve the namespace {}, only {}", executor.name,
                         job.key.pod_namespace, fmt::join(executor.namespaces, ", "));
    case MisfitKind::selector:
      return fmt::format("no node matches the node selector {}={}", subject,
                         job.key.node_selector.find(subject)->second);
    case MisfitKind::affinity:
      return "no node matches the required node affinity";
    case MisfitKind::no_uniformity_label:
      return fmt::format("no node that suits the gang has its uniformity label {}", subject);
    case MisfitKind::taint:
      return fmt::format("the nodes that match have the taint {}, which the job does not tolerate",
                         subject);
    case MisfitKind::tried_before:
      return "earlier attempts failed on all its nodes that suit the job";
    case MisfitKind::below_minimum_size:
      return fmt::format("cluster {} has a minimum job size of {}, and the job asks for {}",
                         executor.name,
                         describe_amount(subject, executor.minimum_job_size.get(subject)),
                         format_amount(subject, job.key.request.get(subject)));
    case MisfitKind::gang_too_large:
      return fmt::format(
          "an AppWrapper in cluster {} holds {} pod sets, and the gang has {} members",
          executor.name, executor.max_pod_sets, job.gang_size);
    case MisfitKind::too_small:
      break;
  }
  return {};
}

// Speaks of the nodes that came closest.
std::string word_no_node(const Site& site, nodedb::NodeDb& pool, const nodedb::Requirements& job) {
  const Node* closest = nullptr;
  Misfit reason{MisfitKind::other_cluster};
  Amounts largest;
  const auto visit = [&](const Node& node, const Misfit& misfit, std::size_t) {
    if (misfit.kind == MisfitKind::too_small) largest.raise_to(node.allocatable);
    if (closest != nullptr && misfit.kind <= reason.kind) return;
    closest = &node;
    reason = misfit;
  };
  nodedb::for_each_misfit(site.fleet, pool, job, visit);
  if (reason.kind != MisfitKind::too_small) return word_misfit(job, *closest, reason);
  return word_shortage(site, job.need, largest, "the most on a node that suits it is",
                       "no node that suits it has all of that");
}

std::string word_unknown_resource(const Site& site, const std::string& name) {
  const std::optional<std::string> meant = nearest(name, site.fleet.slots().names());
  return fmt::format("no node has the resource {}{}", name,
                     meant ? fmt::format(" (did you mean {}?)", *meant) : "");
}

std::string word_silence(const Site& site, const Pool& pool) {
  std::vector<std::string> names;
  for (const auto& [signature, group] : pool.nodes->groups()) {
    const std::string& name = group.cluster->name;
    if (group.cluster->silent && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return fmt::format(
      "the nodes that suit the job are in a cluster{} that has been silent for over {}",
      names.empty() ? "" : fmt::format(" ({})", fmt::join(names, " or ")),
      format_duration(site.config.executor_timeout));
}

std::string word_nodes(const Site& site, const Verdict& verdict, Pool& pool) {
  Option option;
  for (std::size_t index = 0; index < verdict.ask.parts.size(); ++index) {
    const Ask::Part& part = verdict.ask.parts[index];
    const Amounts need = site.need_of(verdict.charges[index]);
    const nodedb::Requirements job{
        *part.key, need, {}, verdict.members, verdict.ask.uniformity_label, true};
    nodedb::NodeSet nodes = nodedb::select(site.fleet, *pool.nodes, job);
    if (nodes.empty()) return word_no_node(site, *pool.nodes, job);
    option.parts.push_back({std::move(nodes), need, part.members});
  }
  nodedb::RoomTally tally(option.parts, verdict.ask.uniformity_label);
  (void)fits_in(tally, option, [](const Node& node) { return std::optional(node.allocatable); });
  return fmt::format("the gang needs {} members at once {}; at most {} fit", verdict.members,
                     word_domain(verdict.ask), std::min(tally.most_members(), verdict.members - 1));
}

}  // namespace

bool allows_pool(const Ask& ask, const Pool& pool) {
  return std::ranges::all_of(ask.parts, [&](const Ask::Part& part) {
    return part.key->pools.empty() || std::ranges::count(part.key->pools, pool.name()) > 0;
  });
}

std::string word_refusal(const Site& site, const Verdict& verdict, const PoolVerdict& refused) {
  Pool& pool = *refused.pool;
  if (!site.takes_work(pool)) return "it is not listed under scheduling.pools, so it gets no work";
  if (!allows_pool(verdict.ask, pool)) return "the annotation berth/pools does not list it";
  if (const std::optional<Slot> slot = find_floating_excess(site, verdict, pool)) {
    const std::string& name = site.fleet.slots().name(*slot);
    return fmt::format("needs {}; the pool has {}", describe_amount(name, verdict.total[*slot]),
                       format_amount(name, pool.capacity[*slot]));
  }
  if (pool.nodes->size() == 0) {
    return pool.lenders.empty() ? "no executor has reported a node in it yet"
                                : "it has no nodes of its own, and none that the job may borrow";
  }
  if (!verdict.unknown_resource.empty())
    return word_unknown_resource(site, verdict.unknown_resource);
  if (refused.fit == Fit::later) return word_silence(site, pool);
  if (pool.config.disable_home_scheduling) return "it takes only guests (disableHomeScheduling)";
  return word_nodes(site, verdict, pool);
}

std::string word_refusals(const PoolAssignment& assignment) {
  if (assignment.refusals.empty()) return "No executor has reported any nodes yet.";
  std::string text =
      assignment.never ? "No pool could ever take the job." : "No pool can take the job for now.";
  for (const PoolReason& refusal : assignment.refusals) {
    text += fmt::format(" Pool {}: {}.", refusal.pool, refusal.reason);
  }
  return text;
}

std::string word_amounts(const Site& site, const Amounts& amounts) {
  std::vector<std::string> words;
  for (Slot slot = 0; slot < amounts.size(); ++slot) {
    if (slot == nodedb::pods_slot || amounts[slot] <= 0) continue;
    words.push_back(describe_amount(site.fleet.slots().name(slot), amounts[slot]));
  }
  if (words.empty()) return "a pod slot";
  if (words.size() == 1) return words.front();
  return fmt::format("{} and {}", fmt::join(words.begin(), words.end() - 1, ", "), words.back());
}

std::string word_shortage(const Site& site, const Amounts& need, const Amounts& most,
                          std::string_view best, std::string_view none) {
  const std::optional<Slot> slot = most.first_shortage(need);
  if (!slot) return fmt::format("needs {}; {}", word_amounts(site, need), none);
  const std::string& name = site.fleet.slots().name(*slot);
  const std::string had = describe_amount(name, std::max<Amount>(most[*slot], 0));
  return fmt::format("needs {}; {} {}", describe_amount(name, need[*slot]), best,
                     had.substr(0, had.find(' ')));
}

std::string word_domain(const Ask& ask) {
  if (ask.uniformity_label.empty()) return "in one cluster";
  return fmt::format("in one cluster, on nodes with one value of {}", ask.uniformity_label);
}

}  // namespace berth::scheduler
