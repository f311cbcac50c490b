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

std::string word_reserved_job(JobId job, const Queue& queue) {
  if (Plan::Trial::is_made_up(job)) return "another job of this request";
  return fmt::format("job {} of queue {}", to_text(job), queue.spec.name);
}

// Empty if no time is left, or it is not known how much.
std::string word_way_past(Time now, Time horizon, std::uint32_t own_seconds) {
  if (!is_known(horizon) || horizon <= now) return {};
  return fmt::format(
      "; a job with a time limit of {} or less could pass, and this one has {}",
      format_duration(std::chrono::floor<std::chrono::seconds>(horizon - now)),
      own_seconds == 0 ? "none" : format_duration(std::chrono::seconds(own_seconds)));
}

// Of the nodes that suit the members and close too early, one that closes last.
const Node& find_closing_node(const Members& members, Time ends_by) {
  const Node* latest = nullptr;
  const auto consider = [&](const Node* node) {
    if (node->closes_at < ends_by && (latest == nullptr || node->closes_at > latest->closes_at))
      latest = node;
  };
  for (const Kind& family : members.at_least()) {
    for (const nodedb::NodeGroup* group : family.nodes->groups) consider(group->nodes.front());
    std::ranges::for_each(family.nodes->included, consider);
  }
  BERTH_CHECK(latest != nullptr);
  return *latest;
}

std::string word_window(const MaintenanceWindow& window) {
  return fmt::format("{}{}, {}", window.name,
                     window.reason.empty() ? "" : " (" + window.reason + ")",
                     window.until == Time::max() ? "which has no end yet"
                                                 : "which ends at " + format_time(window.until));
}

}  // namespace

Wait WaitWords::of(const Candidate& candidate, const PoolOption& option,
                   const Decision& decision) const {
  const WaitReason reason = decision.reason;
  RoomRequest request = candidate.request(option, capacity_.now());
  const Time ends_by = request.ends_by;
  switch (reason) {
    case WaitReason::cordoned_queue:
      return {reason, word_cordon(candidate.queue)};
    case WaitReason::budget:
      return {reason,
              budgets_.word(budgets_.find_spent(candidate.queue, candidate.charge().total).value(),
                            candidate.queue)};
    case WaitReason::guarantee:
      // To borrow the room would not help while its nodes are closed.
      request.ends_by = Time{};
      if (nodes_.fits_if_drained(request) == Answer::no)
        return {WaitReason::closed_nodes, of_closed_nodes(candidate, option)};
      if (decision.threatens_later) {
        const LimitReservation& other =
            *reservations_.limits().find(LimitName::unguaranteed_room_of(*option.pool));
        return {reason, "it cannot be evicted, and what guarantees leave to such jobs is" +
                            of_reserved_limit(candidate, other) +
                            "; it could start as preemptible"};
      }
      return {reason,
              guarantees_.word_threat(decision.threatened, candidate.queue, candidate.charge())};
    case WaitReason::maintenance:
      return {reason, of_maintenance(candidate, find_closing_node(option.members, ends_by))};
    case WaitReason::cap:
      if (const LimitReservation* other = decision.cap.held_up_by) {
        return {reason, caps_.word(decision.cap, candidate.queue, candidate.charge()) +
                            ". That is" + of_reserved_limit(candidate, *other)};
      }
      return {reason, caps_.word(decision.cap, candidate.queue, candidate.charge()) +
                          of_deferred_cap(candidate, decision.cap)};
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
  const Packing in_reserved_room = reservations_.in(*option.host).empty()
                                       ? Packing()
                                       : nodes_.find(request, ReservationSet::all());
  for (const Binding& binding : in_reserved_room.bindings) {
    const Reservation* other = reservations_.on(*option.host, *binding.node);
    if (other != nullptr && other->job != candidate.job) {
      return {WaitReason::reservation, of_reserved_room(candidate, *other)};
    }
  }
  request.ends_by = Time{};
  if (capacity_.maintenance().count_beginning_before(ends_by) > 0) {
    for (const Binding& binding : nodes_.find(request, ReservationSet::all()).bindings) {
      if (binding.node->closes_at < ends_by)
        return {WaitReason::maintenance, of_maintenance(candidate, *binding.node)};
    }
  }
  if (decision.is_unsure) {
    return {WaitReason::hard_to_pack, word_hard_packing(candidate, "in the room that is free")};
  }
  const std::string_view restraint =
      candidate.charge().may_preempt ? "" : ", and its preemptionPolicy is Never";
  return {
      reason,
      word_lack_of_room(capacity_, *candidate.verdict, option, ends_by, work_).append(restraint)};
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
  if (node.in_maintenance)
    return "in maintenance " + word_window(*capacity_.maintenance().window_of(node));
  if (node.cordoned) return "cordoned";
  if (node.unschedulable) return "cordoned in Kubernetes or not ready";
  if (!node.restraint.words.empty()) return node.restraint.words;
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

std::string WaitWords::of_maintenance(const Candidate& candidate, const Node& node) const {
  const MaintenanceWindow& window = *capacity_.maintenance().window_of(node);
  return fmt::format("it cannot end by {}, when nodes that it could use go into maintenance {}{}",
                     format_time(window.from), word_window(window),
                     word_way_past(capacity_.now(), window.from, candidate.limit_seconds));
}

std::string WaitWords::of_reserved_limit(const Candidate& candidate,
                                         const LimitReservation& reservation) const {
  return " kept for " + word_reserved_job(reservation.job, *reservation.payer.queue) +
         word_way_past(capacity_.now(), reservation.outlook ? reservation.outlook->horizon : Time{},
                       candidate.limit_seconds);
}

// Empty unless a part of the cap is kept for after a window.
std::string WaitWords::of_deferred_cap(const Candidate& candidate, const Cap& cap) const {
  const Time now = capacity_.now();
  for (const auto& [id, other] : reservations_.all()) {
    if (!other.nodes.follow_maintenance || !cap.counts(other.payer(), other.charge.job_class))
      continue;
    if (other.job == candidate.job)
      return ". Its part is kept for it, with its nodes, for after the maintenance";
    if (cap.reserved == 0 || other.comes_after(expected_end(now, candidate.limit_seconds)))
      continue;
    return fmt::format(". A part is kept for {}, which waits for maintenance to end{}",
                       word_reserved_job(other.job, *other.queue),
                       word_way_past(now, other.nodes.horizon, candidate.limit_seconds));
  }
  return {};
}

std::string WaitWords::of_reserved_room(const Candidate& candidate,
                                        const Reservation& reservation) const {
  const Time now = capacity_.now();
  const Time horizon = reservation.nodes.horizon;
  std::string text = "the room that it could use is reserved for " +
                     word_reserved_job(reservation.job, *reservation.queue);
  if (candidate.expected_seconds == candidate.limit_seconds || !is_known(horizon) ||
      horizon <= now || reservation.is_deferred() ||
      !reservations_.trust_guesses(*reservation.pool, now)) {
    return text + word_way_past(now, horizon, candidate.limit_seconds);
  }
  return text +
         fmt::format("; a job of {} or less could pass, and going by earlier ones this takes {}",
                     format_duration(std::chrono::floor<std::chrono::seconds>(horizon - now)),
                     format_duration(std::chrono::seconds(candidate.expected_seconds)));
}

}  // namespace berth::scheduler
