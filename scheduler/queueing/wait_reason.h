#pragma once

#include <cstdint>
#include <string_view>

namespace berth::scheduler {

// The one thing that a queued job waits for in a pool. decision/decider.cpp tests those from
// `cordoned_queue` to `room` in this order, so `room` always means that nothing else is lacking.
enum class WaitReason : std::uint8_t {
  none,

  // It is not in line.
  incomplete_gang,
  held,
  dependency,
  throttle,
  back_off,
  claim,
  no_fit,

  cordoned_queue,
  budget,
  cap,
  // It cannot be evicted, and would take room that another queue's guarantee may need.
  guarantee,
  rate_limit,
  // It has room in a cluster that will take leases again in a moment.
  busy_executor,
  // It would not fit even if all our runs ended: nodes are closed, or foreign pods fill them.
  closed_nodes,
  // It would fit then, but could not end before the maintenance of its nodes.
  maintenance,
  // The search could not tell whether its gang would fit then.
  hard_to_pack,
  room,
  // There is room, but it is kept for another job.
  reservation,
  // Nodes are to be added for it, or would be if a template could be asked for them.
  growth,
  no_growth,
  // Only for a round to reach it.
  turn,
  // An explanation ran out of its budget before it came to that pool.
  not_examined,
};

// The word that `berth why -o json` gives. These are released.
[[nodiscard]] constexpr std::string_view code_of(WaitReason reason) {
  switch (reason) {
    case WaitReason::incomplete_gang:
      return "gang";
    case WaitReason::held:
      return "held";
    case WaitReason::dependency:
      return "dependency";
    case WaitReason::throttle:
      return "throttle";
    case WaitReason::back_off:
      return "back_off";
    case WaitReason::claim:
      return "claim";
    case WaitReason::no_fit:
      return "no_fit";
    case WaitReason::cordoned_queue:
      return "cordoned_queue";
    case WaitReason::cap:
      return "cap";
    case WaitReason::budget:
      return "budget";
    case WaitReason::guarantee:
      return "guarantee";
    case WaitReason::rate_limit:
      return "rate_limit";
    case WaitReason::busy_executor:
      return "executor";
    case WaitReason::closed_nodes:
      return "closed_nodes";
    case WaitReason::maintenance:
      return "maintenance";
    case WaitReason::hard_to_pack:
      return "packing";
    case WaitReason::room:
      return "room";
    case WaitReason::reservation:
      return "reservation";
    case WaitReason::growth:
      return "growth";
    case WaitReason::no_growth:
      return "no_growth";
    case WaitReason::not_examined:
      return "not_examined";
    case WaitReason::none:
    case WaitReason::turn:
      break;
  }
  return "turn";
}

}  // namespace berth::scheduler
