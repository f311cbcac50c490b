#include "scheduler/reports/room_words.h"

#include <algorithm>

#include "scheduler/assignment/refusals.h"
#include "scheduler/placement/room_tally.h"

namespace berth::scheduler {
namespace {

using nodedb::gpu_slot;

// The most that one pod could have of each resource, on the nodes that suit it.
struct MostFree {
  Amounts amounts;
  Amount gpu_memory = 0;
  bool separates_tenants = false;

  // Of some nodes that are like this one.
  void include(const Node& node, const Amounts& room) {
    amounts.raise_to(room);
    const Wide part = std::clamp<Amount>(room[gpu_slot], 0, one_gpu);
    gpu_memory = std::max(gpu_memory, static_cast<Amount>(part * node.gpu_memory / one_gpu));
    separates_tenants |= node.separates_tenants();
  }
};

MostFree find_most_free(const NodeFilter& filter, const Kind& job, WorkMeter& work) {
  MostFree most;
  const auto include = [&](const Node* node) {
    work.add();
    if (node->allocatable.covers(job.need) && filter.accepts(*node) &&
        !job.nodes->excludes(*node)) {
      most.include(*node, node->room().for_one_pod());
    }
  };
  for (const nodedb::NodeGroup* group : job.nodes->groups) {
    if (!job.nodes->excluded.empty() || !group->size_bounds().least.covers(job.need)) {
      std::ranges::for_each(group->nodes, include);
    } else if (filter.accepts(*group)) {
      most.include(*group->nodes.front(), group->open.most_room());
      most.include(*group->nodes.front(), group->reserved.most_room());
    }
  }
  std::ranges::for_each(job.nodes->included, include);
  work.add(job.nodes->groups.size());
  return most;
}

std::string word_lack_for_single(const nodedb::ResourceSlots& slots, const Need& need,
                                 MostFree most) {
  const auto in_mebibytes = [](Amount bytes) {
    return format_amount(resource::memory, bytes >> 20 << 20);
  };
  if (need.gpu_memory > most.gpu_memory) {
    return fmt::format("needs {} of one GPU's memory; the most free on one is {}",
                       in_mebibytes(need.gpu_memory), in_mebibytes(most.gpu_memory));
  }
  const Amount gpus = most.amounts[gpu_slot];
  const bool lacks_gpus = need[gpu_slot] > gpus;
  if (need.shares_gpu()) {
    return word_shortage(
        slots, need, most.amounts,
        lacks_gpus ? "the most free on one GPU is" : "the most free on one node is",
        most.separates_tenants
            ? "no one node has all of that free, with a GPU that no other namespace shares"
            : "no one node has all of that free");
  }
  most.amounts.set(gpu_slot, gpus - gpus % one_gpu);
  return word_shortage(slots, need, most.amounts, "the most free on one node is",
                       "no one node has all of that free") +
         (lacks_gpus && gpus % one_gpu > 0 ? ", not counting parts of shared GPUs" : "");
}

// Whether no node could hold two.
bool takes_whole_nodes(const Kind& members) {
  const auto holds_two = [&](const Node& node, const Amounts& size) {
    return node.room_of(size).times_covered(members.need, 2) == 2;
  };
  return std::ranges::none_of(members.nodes->groups,
                              [&](const nodedb::NodeGroup* group) {
                                return holds_two(*group->nodes.front(), group->size_bounds().most);
                              }) &&
         std::ranges::none_of(members.nodes->included, [&](const Node* node) {
           return holds_two(*node, node->allocatable);
         });
}

}  // namespace

std::string word_lack_of_room(const Capacity& capacity, const Verdict& verdict,
                              const PoolOption& option, Time ends_by, WorkMeter& work) {
  const Charge& charge = verdict.charge;
  const nodedb::ResourceSlots& slots = capacity.fleet().slots();
  const Members& members = option.members;
  const Kind& largest = members.kinds().front();
  const NodeFilter filter{capacity, charge.total, ends_by, ReservationSet::all()};
  if (charge.members == 1) {
    return word_lack_for_single(slots, largest.need, find_most_free(filter, largest, work));
  }
  const std::string where = word_domain(verdict.group);
  const std::string needs =
      fmt::format("its gang needs {} members of {}{} at once {}", charge.members,
                  members.are_alike() ? "" : "up to ", word_amounts(slots, largest.need), where);
  if (!members.are_alike()) return needs + "; there is not room for them all";
  RoomTally tally(option, work);
  tally.offer_free_room(filter);
  const std::uint32_t most = std::min(tally.most_members(), charge.members - 1);
  if (!members.layout().required_level) return fmt::format("{}; there is room for {}", needs, most);
  if (members.layout().segment_level || !takes_whole_nodes(largest)) {
    return fmt::format("{}; the most room in one is for {}", needs, most);
  }
  return fmt::format("needs {} nodes {}; the most free in one is {}", charge.members, where, most);
}

}  // namespace berth::scheduler
