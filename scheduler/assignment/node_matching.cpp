#include "scheduler/assignment/node_matching.h"

#include <algorithm>

#include "model/topology.h"
#include "nodedb/selection.h"

namespace berth::scheduler {
namespace {

// Enough for thirty different selectors on 50,000 nodes that groups do not speak for.
constexpr Work most_work = 1'500'000;

// Finding it by its label and judging it apart from its group, beyond the look itself.
constexpr Work work_per_named_node = 25;

// What a look at one node costs.
Work weight_of(const SchedulingKey& key) {
  return 1 + (key.affinity ? key.affinity->size() / 2 : 0) +
         (key.node_selector.size() + key.tolerations.size()) / 16;
}

// Finds the nodes of one pool for one kind after another.
class Matcher {
 public:
  Matcher(const nodedb::Fleet& fleet, nodedb::NodeDb& host, bool has_many_kinds, WorkMeter& work)
      : fleet_(fleet),
        host_(host),
        has_many_kinds_(has_many_kinds),
        work_(work),
        limit_(work.total() + most_work) {}

  // Null if that would cost too much.
  std::shared_ptr<const nodedb::NodeSet> find(const nodedb::Requirements& job) {
    if (!has_many_kinds_) return select(job);
    static const Amounts any_size;
    std::shared_ptr<const nodedb::NodeSet>& shared = by_constraints_[constraints_of(job.key)];
    if (!shared) {
      shared = select({job.key, any_size, job.extra_tolerations, job.gang_size,
                       job.uniformity_label, job.avoid_tried_nodes});
    }
    return work_.total() > limit_ ? nullptr : shared;
  }

  // Kinds come largest first, so the node that did for the last mostly does for the next.
  bool has_node_for(const nodedb::NodeSet& nodes, const Amounts& need) {
    if (!has_many_kinds_) return !nodes.empty();
    const auto will_do = [&](const Node& node) {
      work_.add();
      latest_ = &node;
      return node.allocatable.covers(need);
    };
    return (latest_ != nullptr && nodes.contains(*latest_) && will_do(*latest_)) ||
           nodes.any_of(will_do);
  }

  // Of `nodes`, which `find` gave for the job.
  std::shared_ptr<const nodedb::Tiers> rank(const nodedb::NodeSet& nodes,
                                            const nodedb::Requirements& job) {
    if (const auto known = tiers_.find(&nodes); known != tiers_.end()) return known->second;
    auto tiers = nodedb::split_by_preference(nodes, job, find_preferred(job));
    if (tiers) work_.add(tiers->entries() * (1 + job.key.preferences.size() / 8));
    if (has_many_kinds_) tiers_[&nodes] = tiers;
    return tiers;
  }

 private:
  // A preference must not keep a job from running, so where work runs out the lightest are dropped.
  std::vector<nodedb::PreferredNodes> find_preferred(const nodedb::Requirements& job) {
    if (job.key.preferences.empty()) return {};
    static const Amounts any_size;
    SchedulingKey meeting_term = job.key;
    meeting_term.preferences.clear();
    meeting_term.node_selector.clear();
    std::vector<nodedb::PreferredNodes> preferred;
    // A key's preferences rise in weight.
    for (auto each = job.key.preferences.rbegin();
         each != job.key.preferences.rend() && work_.total() < limit_; ++each) {
      meeting_term.affinity.emplace(1, each->term);
      if (auto nodes = select({meeting_term, any_size, job.extra_tolerations, job.gang_size})) {
        preferred.push_back({each->weight, std::move(nodes)});
      }
    }
    return preferred;
  }

  // The key, with a request that tells only which clusters' minimum sizes it meets, and whether it
  // shares a GPU.
  [[nodiscard]] SchedulingKey constraints_of(const SchedulingKey& key) {
    SchedulingKey constraints = key;
    constraints.request = {};
    for (const auto& [name, cluster] : fleet_.clusters()) {
      if (cluster->shape == nullptr) continue;
      for (const auto& [resource, minimum] : cluster->shape->minimum_job_size) {
        if (key.request.get(resource) < minimum) continue;
        constraints.request.set(resource, std::max(minimum, constraints.request.get(resource)));
      }
    }
    if (is_part_of_gpu(key.request.get(resource::gpu)) &&
        constraints.request.get(resource::gpu) == 0) {
      constraints.request.set(resource::gpu, 1);
    }
    work_.add(10 + fleet_.clusters().size() / 8);
    return constraints;
  }

  std::shared_ptr<const nodedb::NodeSet> select(const nodedb::Requirements& job) {
    const Work weight = weight_of(job.key);
    if (!nodedb::needs_scan(fleet_, job)) {
      auto nodes = std::make_shared<const nodedb::NodeSet>(nodedb::select(fleet_, host_, job));
      work_.add(weight * (host_.groups().size() + nodes->entries()));
      // A gang's members have their own limit, which this would bring within reach of legal ones.
      if (!has_many_kinds_) {
        work_.add(work_per_named_node * (nodes->included.size() + nodes->excluded.size()));
      }
      return nodes;
    }
    const std::optional<std::vector<Node*>> few = has_many_kinds_ ? narrow(job.key) : std::nullopt;
    const Work cost = weight * (few ? few->size() : host_.size());
    if (work_.total() + cost > limit_) return nullptr;
    work_.add(cost);
    return std::make_shared<const nodedb::NodeSet>(few ? nodedb::select_among(*few, job)
                                                       : nodedb::select(fleet_, host_, job));
  }

  // For a member that is pinned to some nodes by a label: those nodes.
  std::optional<std::vector<Node*>> narrow(const SchedulingKey& key) {
    std::optional<std::vector<Node*>> pinned;
    const auto consider = [&](const std::string& label, std::span<const std::string> values) {
      std::vector<Node*> nodes;
      for (const std::string& value : values) {
        const std::vector<Node*>& with_value = index_of(label)[value];
        if (nodes.size() + with_value.size() > nodedb::LabelIndex::most_coarse_values) return;
        nodes.insert(nodes.end(), with_value.begin(), with_value.end());
      }
      pinned = std::move(nodes);
    };
    for (const auto& [label, value] : key.node_selector) {
      if (!pinned && work_.total() < limit_) consider(label, {&value, 1});
    }
    if (!key.affinity || key.affinity->size() != 1) return pinned;
    for (const Expression& expression : key.affinity->front().on_labels) {
      if (expression.op == Operator::in && !pinned && work_.total() < limit_) {
        consider(expression.key, expression.values);
      }
    }
    return pinned;
  }

  using ByValue = absl::flat_hash_map<std::string_view, std::vector<Node*>>;

  ByValue& index_of(const std::string& label) {
    const auto [entry, is_new] = by_label_.try_emplace(label);
    if (!is_new) return entry->second;
    work_.add(2 * host_.size());
    for (const auto& [signature, group] : host_.groups()) {
      for (Node* node : group.nodes) {
        if (const std::string* value = node->label(label)) entry->second[*value].push_back(node);
      }
    }
    return entry->second;
  }

  const nodedb::Fleet& fleet_;
  nodedb::NodeDb& host_;
  const bool has_many_kinds_;
  WorkMeter& work_;
  const Work limit_;
  absl::flat_hash_map<SchedulingKey, std::shared_ptr<const nodedb::NodeSet>, KeyHash, KeyEqual>
      by_constraints_;
  absl::flat_hash_map<const nodedb::NodeSet*, std::shared_ptr<const nodedb::Tiers>> tiers_;
  absl::flat_hash_map<std::string, ByValue> by_label_;
  const Node* latest_ = nullptr;
};

std::optional<std::size_t> index_of_level(const nodedb::Fleet& fleet, const std::string& label) {
  const auto found = std::ranges::find(fleet.levels(), label);
  if (found == fleet.levels().end()) return std::nullopt;
  return found - fleet.levels().begin();
}

Layout layout_of(const nodedb::Fleet& fleet, const Verdict& verdict) {
  const TopologyRequest& asked = verdict.group.topology();
  if (verdict.charge.members == 1 || asked.empty() || fleet.levels().empty()) return {};
  Layout layout{.is_asked = true,
                .required_level = index_of_level(fleet, verdict.group.required_level()),
                .kinds_by_rank = verdict.group.kinds_by_rank};
  // The level that it insists on may have left the configuration.
  if (!layout.required_level) layout.required_level = index_of_level(fleet, asked.required);
  // A question may give only some of a gang's members.
  if (asked.segment_size > 0 && verdict.charge.members % asked.segment_size == 0) {
    layout.segment_level = index_of_level(fleet, asked.segment_level);
    layout.segment_size = asked.segment_size;
  }
  return layout;
}

}  // namespace

void mark_spreading(const PodGroup& group, std::span<Kind> kinds) {
  std::map<std::string_view, std::uint32_t> bits;
  for (std::size_t index = 0; index < kinds.size(); ++index) {
    for (const std::string& selector : group.kinds[index].key->spreading.avoids) {
      // A gang that came in several requests may have too many. They then spread it more.
      const std::uint32_t next = 1U << bits.size() % most_spreading_terms;
      kinds[index].need.avoids |= bits.try_emplace(selector, next).first->second;
    }
  }
  for (std::size_t index = 0; index < kinds.size(); ++index) {
    for (const std::string& selector : group.kinds[index].key->spreading.matches) {
      if (bits.contains(selector)) kinds[index].need.matches |= bits.at(selector);
    }
  }
}

Match match_nodes(const Capacity& capacity, const Verdict& verdict, PoolOption& option,
                  bool avoid_tried_nodes, WorkMeter& work) {
  const nodedb::Fleet& fleet = capacity.fleet();
  const std::string& label = verdict.group.uniformity_label;
  Matcher matcher(fleet, *option.host->nodes, verdict.group.kinds.size() > most_families, work);
  std::vector<Kind> kinds;
  for (const auto& [key, members] : verdict.group.kinds) {
    Need need = capacity.need_of(*key, verdict.charges[kinds.size()]);
    std::shared_ptr<const nodedb::NodeSet> nodes = matcher.find(
        {*key, need, option.tolerations, verdict.charge.members, label, avoid_tried_nodes});
    if (!nodes) return {.is_too_costly = true};
    if (!matcher.has_node_for(*nodes, need)) return {kinds.size()};
    kinds.push_back({std::move(nodes), std::move(need), members});
  }
  for (std::size_t index = 0; index < kinds.size(); ++index) {
    Kind& kind = kinds[index];
    kind.tiers = matcher.rank(*kind.nodes, {*verdict.group.kinds[index].key, kind.need,
                                            option.tolerations, verdict.charge.members, label});
    option.prefers_nodes |= kind.tiers != nullptr;
  }
  mark_spreading(verdict.group, kinds);
  option.members =
      Members(std::move(kinds), label, fleet.labels().tracking(label), layout_of(fleet, verdict));
  const std::optional<std::size_t> preferred =
      index_of_level(fleet, verdict.group.topology().preferred);
  if (preferred && option.members.layout().is_asked && !verdict.group.insists) {
    auto narrowed = std::make_shared<PoolOption>(option);
    narrowed->members = option.members.within(*preferred);
    option.in_preferred_domain = std::move(narrowed);
  }
  return {};
}

}  // namespace berth::scheduler
