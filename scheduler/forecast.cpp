#include "scheduler/forecast.h"

#include <algorithm>
#include <queue>

#include "scheduler/fair_share.h"
#include "scheduler/reservation.h"
#include "scheduler/seating.h"

namespace berth::scheduler {
namespace {

// A forecast is made under the engine's lock, and one from further back would be a guess anyway.
constexpr std::size_t most_jobs_ahead = 200;
constexpr std::size_t most_steps = 500'000;

struct Entrant {
  const Lane* lane = nullptr;
  Place place;
};

// The first jobs of a queue's line that are at home in the pool.
std::vector<Entrant> front_of(const Queue& queue, const Pool& pool) {
  std::vector<Entrant> front;
  std::size_t lanes = 0;
  for (const auto& [first, lane] : queue.lanes) {
    if (lane->verdict().home_in(pool) == nullptr) continue;
    auto place = lane->jobs.begin();
    for (std::size_t count = 0; count <= most_jobs_ahead && place != lane->jobs.end(); ++count) {
      front.push_back({lane, *place++});
    }
    if (++lanes > most_jobs_ahead) break;
  }
  std::ranges::sort(front, {}, &Entrant::place);
  front.resize(std::min(front.size(), most_jobs_ahead + 1));
  return front;
}

// The jobs that fair share serves before `target`, or nothing if they are too many.
std::optional<std::vector<const Lane*>> lanes_ahead(Pool& pool, const Queue& queue,
                                                    const Place& target) {
  std::vector<std::tuple<bool, std::int32_t, double, JobId, const Lane*>> turns;
  const auto add_turns = [&](const Account& account) {
    Totals held = account.usage.allocated;
    for (const auto& [lane, place] : front_of(*account.queue, pool)) {
      held.add(lane->verdict().total);
      const bool is_reserved = pool.reservation && pool.reservation->job == place.job;
      turns.emplace_back(!is_reserved, place.negated_class_priority,
                         share_of(pool, held) * account.queue->spec.priority_factor, place.job,
                         lane);
    }
  };
  for (const std::unique_ptr<Account>& account : pool.accounts) {
    if (turns.size() > most_steps / 10) return std::nullopt;
    if (account && (account->queue == &queue || !account->queue->spec.cordoned))
      add_turns(*account);
  }
  std::ranges::sort(turns);
  std::vector<const Lane*> ahead;
  for (const auto& turn : turns) {
    if (std::get<JobId>(turn) == target.job) return ahead;
    if (ahead.size() == most_jobs_ahead) break;
    ahead.push_back(std::get<const Lane*>(turn));
  }
  return std::nullopt;
}

// The pool's nodes as runs end and the jobs ahead take their places.
class Future {
 public:
  Future(World& world, Pool& pool) : world_(world), pool_(pool), next_(pool.endings.begin()) {}

  // Moves time on until the job fits, and starts it. Returns false if no deadline lets it.
  bool start(const Verdict& verdict, const Option& option, std::uint32_t deadline_seconds) {
    nodedb::RoomTally tally(option.parts, verdict.ask.uniformity_label);
    (void)fits_in(tally, option, [&](const Node& node) {
      ++steps_;
      return is_usable(world_.site, verdict, node) ? std::optional(room_of(node)) : std::nullopt;
    });
    std::optional<Seating> seating;
    for (nodedb::Domain& domain : tally.domains()) {
      if (!seating) seating = tally.pack(domain);
    }
    while (!seating) {
      const std::optional<Release> release = next_release();
      if (!release) return false;
      room_of(*release->node).add(release->need);
      nodedb::Spot* spot = tally.find(*release->node);
      if (spot == nullptr) continue;
      tally.add_room(*spot, release->need);
      seating = tally.pack(tally.domain_of(*spot));
    }
    for (const nodedb::Seat& seat : *seating) {
      room_of(*seat.node).subtract(option.parts[seat.part].need);
      started_.emplace(end_of(now_, deadline_seconds),
                       Release{seat.node, option.parts[seat.part].need});
    }
    return true;
  }

  [[nodiscard]] Time now() const { return now_; }
  [[nodiscard]] bool is_too_far() const { return steps_ > most_steps; }

 private:
  struct Release {
    const Node* node = nullptr;
    Amounts need;
  };

  Amounts& room_of(const Node& node) { return rooms_.try_emplace(&node, node.free).first->second; }

  std::optional<Release> next_release() {
    const Time of_run = next_ == pool_.endings.end() ? Time::max() : next_->at;
    const Time of_started = started_.empty() ? Time::max() : started_.begin()->first;
    if (!is_known(std::min(of_run, of_started)) || ++steps_ > most_steps) return std::nullopt;
    now_ = std::max(now_, std::min(of_run, of_started));
    if (of_started < of_run) return started_.extract(started_.begin()).mapped();
    const Holding& holding = world_.holdings[(next_++)->holding];
    return Release{holding.node, holding.need};
  }

  World& world_;
  Pool& pool_;
  Time now_ = world_.now();
  absl::btree_set<Ending>::const_iterator next_;
  std::multimap<Time, Release> started_;
  absl::flat_hash_map<const Node*, Amounts> rooms_;
  std::size_t steps_ = 0;
};

}  // namespace

Forecast forecast_start(World& world, const Bid& bid, const Place& place, const Option& option) {
  constexpr const char* no_deadline = "jobs in its way have no time limit";
  constexpr const char* too_far = "too many jobs come before it";
  Pool& pool = *option.pool;
  if (option.is_guest) return {.why_not = "it can run only as a guest, in room that others leave"};
  if (pool.reservation && pool.reservation->job == bid.job) {
    return {estimate_of(world, *pool.reservation), true,
            pool.reservation->is_partial ? "maxReservedFraction lets only part of its room be held"
                                         : no_deadline};
  }
  const auto ahead = lanes_ahead(pool, bid.queue, place);
  if (!ahead) return {.why_not = too_far};
  Future future(world, pool);
  for (const Lane* lane : *ahead) {
    const Option& home = *lane->verdict().home_in(pool);
    if (!fits_if_drained(world.site, lane->verdict(), home)) continue;
    if (!future.start(lane->verdict(), home, lane->deadline_seconds) || future.is_too_far()) {
      return {.why_not = future.is_too_far() ? too_far : no_deadline};
    }
  }
  if (future.start(bid.verdict, option, bid.deadline_seconds)) return {future.now()};
  return {.why_not = future.is_too_far() ? too_far : no_deadline};
}

}  // namespace berth::scheduler
