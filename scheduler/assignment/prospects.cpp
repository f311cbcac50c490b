#include "scheduler/assignment/prospects.h"

#include <algorithm>

#include "scheduler/assignment/node_matching.h"
#include "scheduler/placement/sketch.h"

namespace berth::scheduler {
namespace {

constexpr Work most_work_for_prospects = 500'000;

// The labels of which all members need one value.
std::vector<std::string_view> binding_labels(const PodGroup& group) {
  std::vector<std::string_view> labels{group.uniformity_label, group.required_level(),
                                       group.topology().segment_level};
  std::erase(labels, std::string_view());
  return labels;
}

class Prospector {
 public:
  Prospector(const Capacity& capacity, const Verdict& verdict, const Pool& pool, WorkMeter& work)
      : verdict_(verdict),
        pool_(pool),
        work_(work),
        limit_(work.total() + most_work_for_prospects),
        binding_labels_(binding_labels(verdict.group)) {
    for (std::size_t index = 0; index < verdict.group.kinds.size(); ++index) {
      kinds_.push_back({.need = need_on_template(capacity, verdict, index),
                        .members = verdict.group.kinds[index].members});
    }
    mark_spreading(verdict.group, kinds_);
  }

  [[nodiscard]] bool is_spent() const { return work_.total() > limit_; }

  // Members go to that template if it suits them, else to another of its cluster, else to nodes
  // that are there.
  std::optional<GrowthProspect> divide_from(const Template& first) {
    GrowthProspect prospect{{&first}};
    for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
      if (is_spent()) return std::nullopt;
      const Template* source = suits(kind, first) ? &first : find_companion(kind, first);
      if (source == nullptr) {
        if (kinds_.size() == 1 || !has_node_for(kind, first.cluster())) return std::nullopt;
        continue;
      }
      auto part = std::ranges::find(prospect, source, &ProspectPart::source);
      if (part == prospect.end()) part = prospect.insert(part, ProspectPart{source});
      part->kinds.push_back(kinds_[kind]);
    }
    if (prospect.front().kinds.empty()) return std::nullopt;
    return prospect;
  }

  // Counts the part's nodes. First fit proves nothing of members that differ, hence `later`.
  Fit count_nodes(ProspectPart& part) {
    const Template& source = *part.source;
    Sketch sketch(source.empty_room(), source.spec.max_nodes, work_);
    const auto finds_room = [&](const Kind& kind) {
      return sketch.place(kind.need, kind.members, /*is_of_gang=*/true) == kind.members;
    };
    const bool fits = std::ranges::all_of(part.kinds, finds_room);
    part.nodes = sketch.added();
    if (fits) return Fit::fits;
    Totals left;
    left.add(source.sample.allocatable, source.spec.max_nodes);
    for (const Kind& kind : part.kinds) {
      left.add(kind.need, -Wide{kind.members});
      const Amount on_each = source.empty_room().times_covered(kind.need, kind.members);
      if (on_each * source.spec.max_nodes < kind.members) return Fit::never;
    }
    return left.has_debts() ? Fit::never : Fit::later;
  }

 private:
  bool suits(std::size_t kind, const Template& source) {
    const SchedulingKey& key = *verdict_.group.kinds[kind].key;
    work_.add(5 + (key.affinity ? key.affinity->size() : 0) + key.tolerations.size() / 16);
    return !find_template_misfit(verdict_, kind, kinds_[kind].need, source);
  }

  const Template* find_companion(std::size_t kind, const Template& first) {
    if (kinds_.size() == 1) return nullptr;
    for (const Template* other : pool_.templates) {
      const auto agrees = [&](std::string_view label) {
        return other->sample.value_on(label) == first.sample.value_on(label);
      };
      if (&other->cluster() == &first.cluster() && std::ranges::all_of(binding_labels_, agrees) &&
          suits(kind, *other)) {
        return other;
      }
    }
    return nullptr;
  }

  bool has_node_for(std::size_t kind, const Cluster& cluster) {
    if (!binding_labels_.empty()) return false;
    const nodedb::Requirements job{
        *verdict_.group.kinds[kind].key, kinds_[kind].need, {}, verdict_.charge.members};
    return std::ranges::any_of(cluster.nodes, [&](const auto& entry) {
      const Node& node = entry.second;
      work_.add();
      return node.group != nullptr && node.group->pool == pool_.nodes &&
             node.allocatable.covers(job.need) && !nodedb::find_misfit(job, node);
    });
  }

  const Verdict& verdict_;
  const Pool& pool_;
  WorkMeter& work_;
  const Work limit_;
  const std::vector<std::string_view> binding_labels_;
  std::vector<Kind> kinds_;
};

}  // namespace

Need need_on_template(const Capacity& capacity, const Verdict& verdict, std::size_t kind) {
  const SchedulingKey& key = *verdict.group.kinds[kind].key;
  Need need = capacity.need_of(key, verdict.charges[kind]);
  // The fleet may have no GPU yet by which to measure it.
  if (key.gpu_memory > 0 && key.request.get(resource::gpu) == 0) {
    need.gpu_memory = key.gpu_memory;
    need.tenant = nodedb::tenant_of(key.pod_namespace);
    need.set(nodedb::gpu_slot, 1);
  }
  return need;
}

std::optional<nodedb::Misfit> find_template_misfit(const Verdict& verdict, std::size_t kind,
                                                   const Need& need, const Template& source) {
  const PodGroup& group = verdict.group;
  const SchedulingKey* key = group.kinds[kind].key.get();
  std::optional<SchedulingKey> without_topology;
  if (!key->topology.empty()) {
    without_topology.emplace(*key).topology = {};
    key = &*without_topology;
  }
  const nodedb::Requirements job{
      *key, need, {}, verdict.charge.members, group.uniformity_label, !verdict.needs_tried_nodes};
  if (std::optional<nodedb::Misfit> misfit = nodedb::find_misfit(job, source.sample)) {
    // Its subject must outlive the copy of the key.
    if (misfit->kind == nodedb::MisfitKind::selector) {
      misfit->subject = group.kinds[kind].key->node_selector.find(misfit->subject)->first;
    }
    return misfit;
  }
  for (const std::string* level : {&group.required_level(), &group.topology().segment_level}) {
    if (!level->empty() && source.sample.label(*level) == nullptr) {
      return nodedb::Misfit{nodedb::MisfitKind::no_topology_level, *level};
    }
  }
  if (!source.empty_room().covers(need)) return nodedb::Misfit{nodedb::MisfitKind::too_small};
  return std::nullopt;
}

void add_prospects(const Capacity& capacity, const Verdict& verdict, PoolVerdict& here,
                   WorkMeter& work) {
  const auto is_known = [&](const std::string& level) {
    return level.empty() || std::ranges::count(capacity.fleet().levels(), level) > 0;
  };
  const TopologyRequest& topology = verdict.group.topology();
  if (!is_known(topology.required) || !is_known(topology.segment_level)) return;
  Prospector prospector(capacity, verdict, *here.pool, work);
  for (const Template* first : here.pool->templates) {
    std::optional<GrowthProspect> prospect = prospector.divide_from(*first);
    if (prospector.is_spent()) {
      here.fit = std::max(here.fit, Fit::later);
      here.is_too_costly = true;
      return;
    }
    if (!prospect) continue;
    Fit fit = first->cluster().silent ? Fit::later : Fit::fits;
    for (ProspectPart& part : *prospect) fit = std::min(fit, prospector.count_nodes(part));
    here.fit = std::max(here.fit, fit);
    if (fit == Fit::fits) here.prospects.push_back(std::move(*prospect));
  }
}

}  // namespace berth::scheduler
