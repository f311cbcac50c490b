#include "scheduler/reports/wait_words.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "scheduler/plan/trial.h"
#include "scheduler/reports/room_words.h"

namespace berth::scheduler {
namespace {

std::string word_cordon(const Queue& queue) {
  const Queue& cordoned = *queue.inherited.cordon;
  return fmt::format("{} is cordoned; `berth queue uncordon {}` opens it",
                     word_queue(cordoned, queue), cordoned.spec.name);
}

std::string word_hard_packing(const Candidate& candidate, std::string_view where) {
  return fmt::format(
      "the search for a way to fit its gang's {} members of {} kinds {} gave up, and is tried "
      "again "
      "when that changes; fewer kinds, or some room to spare, would make it easier",
      candidate.charge().members, candidate.verdict->group.kinds.size(), where);
}

}  // namespace

Wait WaitWords::of(const Candidate& candidate, const PoolOption& option,
                   const Decision& decision) const {
  const WaitReason reason = decision.reason;
  switch (reason) {
    case WaitReason::cordoned_queue:
      return {reason, word_cordon(candidate.queue)};
    case WaitReason::budget:
      return {reason,
              budgets_.word(budgets_.find_spent(candidate.queue, candidate.charge().total).value(),
                            candidate.queue)};
    case WaitReason::guarantee:
      return {reason,
              guarantees_.word_threat(decision.threatened, candidate.queue, candidate.charge())};
    case WaitReason::cap:
      return {reason, caps_.word(decision.cap, candidate.queue, candidate.charge())};
    case WaitReason::rate_limit:
      return {reason, fmt::format("a limit on the scheduling rate lets the next job start in {}",
                                  format_duration(decision.rate_allows_at - capacity_.now()))};
    case WaitReason::busy_executor:
      return {reason,
              "there is room, but that cluster's executor is reconnecting or has yet to confirm "
              "its earlier leases"};
    case WaitReason::closed_nodes:
      return {reason, of_closed_nodes(candidate, option)};
    case WaitReason::hard_to_pack:
      return {reason, word_hard_packing(candidate, "on the nodes that take work")};
    case WaitReason::room:
      break;
    default:
      return {WaitReason::turn, "it has room, and starts when the next round reaches it"};
  }
  const Reservation* reservation = reservations_.in(*option.host);
  if (reservation != nullptr &&
      nodes_.find(option, candidate.charge(), Reach::all, candidate.memory(option))) {
    return {WaitReason::reservation, of_reserved_room(candidate, *reservation)};
  }
  if (decision.is_unsure) {
    return {WaitReason::hard_to_pack, word_hard_packing(candidate, "in the room that is free")};
  }
  const std::string_view restraint =
      candidate.charge().may_preempt ? "" : ", and its preemptionPolicy is Never";
  return {reason,
          word_lack_of_room(capacity_, *candidate.verdict, option, work_).append(restraint)};
}

// Why a node that suits the job is of no use to it. Empty if it only lacks room.
std::string WaitWords::of_closure(const Node& node, const Charge& charge) const {
  const Executor& executor = capacity_.executor(*node.cluster);
  const std::string& cluster = node.cluster->name;
  if (executor.cordon) {
    const std::string& reason = executor.cordon->reason;
    return fmt::format("in cluster {}, which is cordoned{}", cluster,
                       reason.empty() ? "" : " (" + reason + ")");
  }
  if (node.cluster->silent) return fmt::format("in cluster {}, which is silent", cluster);
  if (node.cordoned) return "cordoned";
  if (node.unschedulable) return "cordoned in Kubernetes or not ready";
  if (node.has_unknown_run) return "waiting for a run that Berth does not know to stop";
  if (capacity_.availability(*node.cluster, charge.total) == Availability::closed) {
    return executor.connected
               ? fmt::format("in cluster {}, whose capacity metric leaves too little", cluster)
               : fmt::format("in cluster {}, whose executor is not connected", cluster);
  }
  return node.foreign.is_zero() ? "" : "partly taken by pods that are not Berth's, or out of order";
}

std::string WaitWords::of_closed_nodes(const Candidate& candidate, const PoolOption& option) const {
  std::map<std::string, std::uint64_t> causes;
  absl::flat_hash_set<const Node*> seen;
  for (const Kind& family : option.members.at_least()) {
    family.nodes->any_of([&](const Node& node) {
      work_.add(2);
      if (!node.allocatable.covers(family.need) || !seen.insert(&node).second) return false;
      if (std::string cause = of_closure(node, candidate.charge()); !cause.empty()) ++causes[cause];
      return false;
    });
  }
  if (seen.size() == 1 && causes.size() == 1) {
    return "the only node that suits it is " + causes.begin()->first;
  }
  std::vector<std::string> words;
  for (const auto& [cause, count] : causes) {
    words.push_back(fmt::format("{} {} {}", count, count == 1 ? "is" : "are", cause));
  }
  return fmt::format("of the {} nodes that suit it, {}", seen.size(), fmt::join(words, " and "));
}

std::string WaitWords::of_reserved_room(const Candidate& candidate,
                                        const Reservation& reservation) const {
  std::string text = "the room that it could use is reserved for ";
  text += Plan::Trial::is_made_up(reservation.job)
              ? "another job of this request"
              : fmt::format("job {} of queue {}", to_text(reservation.job),
                            reservation.queue->spec.name);
  const Time horizon = reservation.nodes.horizon;
  if (!is_known(horizon) || horizon <= capacity_.now()) return text;
  const auto gap = std::chrono::floor<std::chrono::seconds>(horizon - capacity_.now());
  const std::string own = candidate.expected_seconds == 0
                              ? "none"
                              : format_duration(std::chrono::seconds(candidate.expected_seconds));
  return fmt::format("{}; a job with a time limit of {} or less could pass, and this one has {}",
                     text, format_duration(gap), own);
}

}  // namespace berth::scheduler
