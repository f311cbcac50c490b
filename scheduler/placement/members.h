#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "nodedb/label_index.h"
#include "nodedb/node_set.h"
#include "nodedb/preference.h"
#include "scheduler/state/pool.h"

namespace berth::scheduler {

// Members that are alike, with the nodes of one pool that suit them.
struct Kind {
  // Kinds that differ only in size may share one, which then also has nodes that are too small.
  std::shared_ptr<const nodedb::NodeSet> nodes;
  Need need;
  std::uint32_t members = 1;
  // The same nodes, by how well it likes them. Null if it has no choice between them.
  std::shared_ptr<const nodedb::Tiers> tiers;
};

// What a gang asks of the topology. A level is an index into a node's domains.
struct Layout {
  // It takes as few domains as it can, if it asks anything.
  bool is_asked = false;
  std::optional<std::size_t> required_level;
  std::optional<std::size_t> segment_level;
  std::uint32_t segment_size = 1;
  // The kind of each member. Empty if that does not matter.
  std::vector<std::uint32_t> kinds_by_rank;
};

// A whole gang runs in one cluster, on one value of its uniformity label, and in one domain of the
// level that it requires.
using DomainName = std::tuple<const Cluster*, std::string_view, const nodedb::TopologyDomain*>;

// Searches cost too much beyond this many kinds, so they work on families of similar kinds.
constexpr std::size_t most_families = 12;

// The members of a gang, as packing sees them. A job that runs alone is one kind of one member.
class Members {
 public:
  Members() = default;
  // `tracking` is that of the uniformity label, which may be empty.
  Members(std::vector<Kind> kinds, std::string uniformity_label, nodedb::Tracking tracking,
          Layout layout = {});

  [[nodiscard]] std::span<const Kind> kinds() const { return kinds_; }
  [[nodiscard]] std::uint32_t count() const { return count_; }
  [[nodiscard]] const std::string& uniformity_label() const { return uniformity_label_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] Members within(std::size_t level) const;
  // Whether amounts alone say which of them fit a node together.
  [[nodiscard]] bool are_plain() const { return are_plain_; }
  [[nodiscard]] Holding holding_of(const Binding& binding) const {
    return Holding::of(binding.node->amounts_of(kinds_[binding.kind].need), binding.gpu);
  }

  // One for each family: no larger than any of its kinds, and with all their nodes. If these do
  // not fit, the gang does not.
  [[nodiscard]] std::span<const Kind> at_least() const {
    return families_ ? families_->at_least : kinds_;
  }
  // No smaller than any, and with the nodes that suit them all. If these fit, the gang does.
  [[nodiscard]] std::span<const Kind> at_most() const {
    return is_exact() ? at_least() : families_->at_most;
  }
  // Whether those two are the same.
  [[nodiscard]] bool is_exact() const { return !families_ || families_->at_most.empty(); }
  // Whether counting places is enough to tell if the gang fits.
  [[nodiscard]] bool are_alike() const { return at_least().size() == 1 && is_exact(); }
  [[nodiscard]] std::size_t family_of(std::size_t kind) const {
    return families_ ? families_->of_kind[kind] : kind;
  }
  // For unlike members: what they need together.
  [[nodiscard]] const Totals& total_need() const { return families_->total_need; }

  // Where kinds are too many, those that suit only one node are bound first, which may leave few.
  struct Pinning {
    std::vector<std::pair<std::uint32_t, Node*>> nodes_by_kind;
    // Null if there are none. Its kinds are these of ours.
    std::shared_ptr<const Members> others;
    std::vector<std::uint32_t> other_kinds;
  };
  // Null unless that is so.
  [[nodiscard]] const Pinning* pinning() const {
    return families_ && !families_->pinning.nodes_by_kind.empty() ? &families_->pinning : nullptr;
  }

  // Whether the tightest nodes of each group are all that a search needs.
  [[nodiscard]] bool needs_only_tightest() const { return needs_only_tightest_; }
  // Whether the node might suit some member, were it empty.
  [[nodiscard]] bool may_use(const Node& node) const;
  // For a node that it may use.
  [[nodiscard]] DomainName domain_of(const Node& node) const {
    return {node.cluster,
            uniformity_label_.empty() ? std::string_view() : *node.label(uniformity_label_),
            layout_.required_level ? node.domains[*layout_.required_level] : nullptr};
  }

 private:
  struct Families {
    std::vector<Kind> at_least;
    std::vector<Kind> at_most;
    std::vector<std::uint8_t> of_kind;
    Totals total_need;
    Pinning pinning;
  };

  std::vector<Kind> kinds_;
  // Null for one kind.
  std::shared_ptr<const Families> families_;
  std::string uniformity_label_;
  Layout layout_;
  std::uint32_t count_ = 0;
  bool are_plain_ = true;
  bool needs_only_tightest_ = true;
};

}  // namespace berth::scheduler
