#include "scheduler/assignment/refusals.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "model/text.h"
#include "model/topology.h"
#include "nodedb/selection.h"
#include "scheduler/assignment/judge.h"
#include "scheduler/assignment/node_matching.h"
#include "scheduler/assignment/prospects.h"
#include "scheduler/placement/room_tally.h"

namespace berth::scheduler {
namespace {

using nodedb::Misfit;
using nodedb::MisfitKind;

constexpr std::string_view too_costly =
    "matching its selectors and affinities to the nodes one by one is more work than one job may "
    "cause, so it is not known whether it fits; give fewer terms, or the same to more members";

std::string word_gpu_memory_misfit(const nodedb::Fleet& fleet, Amount wanted) {
  const std::string needs =
      fmt::format("needs {} of one GPU's memory", format_amount(resource::memory, wanted));
  if (fleet.gpu_memories().empty()) {
    return fmt::format("{}, and no node has the label {}; ask for a fraction of a GPU instead",
                       needs, gpu_memory_label);
  }
  const Amount most = fleet.gpu_memories().rbegin()->first;
  if (most >= wanted) return needs + ", which no node that suits it has";
  return fmt::format("{}, and the most that a GPU has is {}; ask for less, or for whole GPUs",
                     needs, format_amount(resource::memory, most));
}

std::string word_misfit(const nodedb::Fleet& fleet, const nodedb::Requirements& job,
                        const nodedb::NearestMiss& nearest) {
  const Misfit& misfit = nearest.misfit;
  const ExecutorShape& executor = *nearest.node->cluster->shape;
  const std::string_view subject = misfit.subject;
  switch (misfit.kind) {
    case MisfitKind::other_cluster:
      return fmt::format("it has no node in the clusters that the job is restricted to ({})",
                         fmt::join(job.key.clusters, ", "));
    case MisfitKind::namespace_not_served:
      return fmt::format("cluster {} does not serve the namespace {}, only {}", executor.name,
                         job.key.pod_namespace, fmt::join(executor.namespaces, ", "));
    case MisfitKind::no_runtime_class:
      return fmt::format("cluster {} has no RuntimeClass {}", executor.name, job.key.runtime_class);
    case MisfitKind::runtime_selector:
      return fmt::format(
          "no node that suits the job has the label {}={}, which RuntimeClass {} selects", subject,
          executor.find_runtime_class(job.key.runtime_class)->node_selector.find(subject)->second,
          job.key.runtime_class);
    case MisfitKind::selector:
      return fmt::format("no node matches the node selector {}={}", subject,
                         job.key.node_selector.find(subject)->second);
    case MisfitKind::affinity:
      return "no node matches the required node affinity";
    case MisfitKind::no_uniformity_label:
      return fmt::format("no node that suits the gang has its uniformity label {}", subject);
    case MisfitKind::no_topology_level:
      return std::ranges::count(fleet.levels(), subject) == 0
                 ? fmt::format(
                       "it requires the level {}, which scheduling.topologyLevels does not list",
                       subject)
                 : fmt::format("no node that suits it has the label {}, a level that it requires",
                               subject);
    case MisfitKind::cannot_share_gpus:
      return fmt::format(
          "it asks for a part of a GPU, and cluster {} cannot share GPUs; ask for a whole one, or "
          "have its executor run with --gpu-sharing",
          executor.name);
    case MisfitKind::too_little_gpu_memory:
      return word_gpu_memory_misfit(fleet, job.key.gpu_memory);
    case MisfitKind::taint:
      return fmt::format("the nodes that {} have the taint {}, which the job does not tolerate",
                         nearest.is_among_larger ? "are large enough" : "match", subject);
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

std::string word_template_misfit(const nodedb::Fleet& fleet, const nodedb::Requirements& job,
                                 const Misfit& misfit, const Template& source) {
  switch (misfit.kind) {
    case MisfitKind::too_small:
      return word_shortage(fleet.slots(), job.need, source.sample.allocatable, "a new node has",
                           "a new node has less");
    case MisfitKind::no_topology_level:
    case MisfitKind::no_uniformity_label:
      return fmt::format("it gives no value of {}, so its nodes might not share one",
                         misfit.subject);
    case MisfitKind::too_little_gpu_memory:
      return fmt::format("needs {} of one GPU's memory, which its label {} does not promise",
                         format_amount(resource::memory, job.key.gpu_memory), gpu_memory_label);
    default: {
      nodedb::NearestMiss nearest;
      nearest.misfit = misfit;
      nearest.node = &source.sample;
      return word_misfit(fleet, job, nearest);
    }
  }
}

std::string word_unknown_resource(const nodedb::ResourceSlots& slots, const std::string& name) {
  const std::optional<std::string> meant = nearest(name, slots.names());
  return fmt::format("no node has the resource {}{}", name,
                     meant ? fmt::format(" (did you mean {}?)", *meant) : "");
}

std::string word_silence(const SchedulingConfig& config, const Pool& pool) {
  std::vector<std::string> names;
  for (const auto& [signature, group] : pool.nodes->groups()) {
    const std::string& name = group.cluster->name;
    if (group.cluster->silent && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return fmt::format(
      "the nodes that suit the job are in a cluster{} that has been silent for over {}",
      names.empty() ? "" : fmt::format(" ({})", fmt::join(names, " or ")),
      format_duration(config.executor_timeout));
}

}  // namespace

std::string RefusalWords::of(const Verdict& verdict, const PoolVerdict& refused) const {
  const Pool& pool = *refused.pool;
  const nodedb::ResourceSlots& slots = capacity_.fleet().slots();
  if (refused.is_needless) return "it could only borrow nodes of a pool that the job already has";
  if (!capacity_.takes_work(pool)) {
    return "it is not listed under scheduling.pools, so it gets no work";
  }
  if (!allows_pool(verdict.group, pool)) return "the annotation berth/pools does not list it";
  if (const std::optional<Slot> slot = caps_.find_floating_excess(pool, verdict.charge)) {
    const std::string& name = slots.name(*slot);
    return fmt::format("needs {}; the pool has {}",
                       describe_amount(name, verdict.charge.total[*slot]),
                       format_amount(name, pool.capacity[*slot]));
  }
  if (!pool.is_reported()) {
    return pool.lenders.empty() ? "no executor has reported a node in it yet"
                                : "it has no nodes of its own, and none that the job may borrow";
  }
  if (!verdict.unknown_resource.empty()) {
    return word_unknown_resource(slots, verdict.unknown_resource);
  }
  if (refused.is_too_costly) return std::string(too_costly);
  const auto is_heard = [](const Template* source) { return !source->cluster().silent; };
  if (refused.fit == Fit::later) {
    const bool is_hard_to_pack = verdict.group.kinds.size() > 1 && !pool.templates.empty() &&
                                 std::ranges::all_of(pool.templates, is_heard);
    return is_hard_to_pack
               ? "no way was found to pack the gang's members on the nodes that its templates allow"
               : word_silence(capacity_.config(), pool);
  }
  if (pool.config.disable_home_scheduling) return "it takes only guests (disableHomeScheduling)";
  if (pool.templates.empty()) return of_nodes(verdict, pool);
  return (pool.has_nodes() ? of_nodes(verdict, pool) + "; " : "") + of_templates(verdict, pool);
}

// Speaks of the template that came closest for the first kind of member that none suits.
std::string RefusalWords::of_templates(const Verdict& verdict, const Pool& pool) const {
  constexpr std::size_t most_kinds_worded = 100;
  const Template* roomiest = nullptr;
  for (std::size_t kind = 0; kind < std::min(verdict.group.kinds.size(), most_kinds_worded);
       ++kind) {
    const Need need = need_on_template(capacity_, verdict, kind);
    const Template* closest = nullptr;
    Misfit nearest{};
    bool is_suited = false;
    for (const Template* source : pool.templates) {
      work_.add(5);
      const std::optional<Misfit> misfit = find_template_misfit(verdict, kind, need, *source);
      is_suited |= !misfit;
      if (!misfit && kind == 0 &&
          (roomiest == nullptr || source->spec.max_nodes > roomiest->spec.max_nodes)) {
        roomiest = source;
      }
      if (misfit && (closest == nullptr || misfit->kind > nearest.kind)) {
        closest = source;
        nearest = *misfit;
      }
    }
    if (is_suited || closest == nullptr) continue;
    const nodedb::Requirements job{
        *verdict.group.kinds[kind].key, need, {}, verdict.charge.members};
    return fmt::format("template {} would not do: {}", closest->name(),
                       word_template_misfit(capacity_.fleet(), job, nearest, *closest));
  }
  const std::string& level = verdict.group.topology().required;
  if (roomiest == nullptr ||
      (!level.empty() && std::ranges::count(capacity_.fleet().levels(), level) == 0)) {
    return fmt::format("it requires the level {}, which scheduling.topologyLevels does not list",
                       level);
  }
  return fmt::format(
      "the gang needs {} members at once {}, and template {} may have only {} node{}; other nodes "
      "do not count beside those",
      verdict.charge.members, word_domain(verdict.group), roomiest->name(),
      roomiest->spec.max_nodes, roomiest->spec.max_nodes == 1 ? "" : "s");
}

std::string RefusalWords::of_nodes(const Verdict& verdict, const Pool& pool) const {
  const std::uint32_t members = verdict.charge.members;
  PoolOption home{.pool = &pool, .host = &pool};
  const Match match = match_nodes(capacity_, verdict, home, /*avoid_tried_nodes=*/true, work_);
  if (match.is_too_costly) return std::string(too_costly);
  if (const std::optional<std::size_t> kind = match.kind_without_nodes) {
    const Need need = capacity_.need_of(*verdict.group.kinds[*kind].key, verdict.charges[*kind]);
    const nodedb::Requirements job{*verdict.group.kinds[*kind].key, need, {}, members,
                                   verdict.group.uniformity_label,  true};
    const nodedb::NearestMiss nearest = find_nearest_miss(capacity_.fleet(), *pool.nodes, job);
    work_.add(nearest.nodes_seen);
    if (nearest.misfit.kind != MisfitKind::too_small) {
      return word_misfit(capacity_.fleet(), job, nearest);
    }
    return word_shortage(capacity_.fleet().slots(), need, nearest.largest,
                         "the most on a node that suits it is",
                         "no node that suits it has all of that");
  }
  const std::string needs =
      fmt::format("the gang needs {} members at once {}", members, word_domain(verdict.group));
  // Places are counted kind by kind, so their sum says too much of members that differ.
  if (!home.members.are_alike()) return needs + "; they do not all fit";
  RoomTally tally(home, work_);
  tally.offer_all([](const Node& node) { return std::optional(node.room_of(node.allocatable)); });
  return fmt::format("{}; at most {} fit", needs, std::min(tally.most_members(), members - 1));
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

std::string word_amounts(const nodedb::ResourceSlots& slots, const Amounts& amounts) {
  std::vector<std::string> words;
  for (Slot slot = 0; slot < amounts.size(); ++slot) {
    if (slot == nodedb::pods_slot || amounts[slot] <= 0) continue;
    words.push_back(describe_amount(slots.name(slot), amounts[slot]));
  }
  if (words.empty()) return "a pod slot";
  if (words.size() == 1) return words.front();
  return fmt::format("{} and {}", fmt::join(words.begin(), words.end() - 1, ", "), words.back());
}

std::string word_shortage(const nodedb::ResourceSlots& slots, const Amounts& need,
                          const Amounts& most, std::string_view best, std::string_view none) {
  const std::optional<Slot> slot = most.first_shortage(need);
  if (!slot) return fmt::format("needs {}; {}", word_amounts(slots, need), none);
  const std::string& name = slots.name(*slot);
  const std::string had = describe_amount(name, std::max<Amount>(most[*slot], 0));
  return fmt::format("needs {}; {} {}", describe_amount(name, need[*slot]), best,
                     had.substr(0, had.find(' ')));
}

std::string word_domain(const PodGroup& group) {
  const std::string& level = group.required_level();
  std::string words = fmt::format("in one {}", level.empty() ? "cluster" : level_noun(level));
  if (!group.uniformity_label.empty()) {
    words += fmt::format(", on nodes with one value of {}", group.uniformity_label);
  }
  if (const TopologyRequest& asked = group.topology(); asked.segment_size > 0) {
    words += fmt::format(", each {} of them in one {}", asked.segment_size,
                         level_noun(asked.segment_level));
  }
  const auto spreads = [](const PodGroup::Kind& kind) {
    return !kind.key->spreading.avoids.empty();
  };
  if (std::ranges::any_of(group.kinds, spreads))
    words += ", kept on separate nodes by its pod anti-affinity";
  return words;
}

}  // namespace berth::scheduler
