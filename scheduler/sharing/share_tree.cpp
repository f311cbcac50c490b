#include "scheduler/sharing/share_tree.h"

#include <algorithm>

namespace berth::scheduler {
namespace {

Standing together(Standing a, Standing b) {
  return a == Standing::beyond || b == Standing::beyond ? Standing::beyond : std::min(a, b);
}

// Shows the stocks by which a queue is judged for a job, with its portions of them. For a leaf
// those are all that the job asks for. A parent has only the job's bottleneck, or a child that
// hoards memory would keep a sibling, whose jobs need a little too, from its CPUs.
template <typename Visitor>
void for_each_decisive(const Division& division, const Division::Member& member, const Totals& job,
                       const Visitor& visit) {
  const std::vector<Division::Stock>& stocks = division.stocks();
  const bool is_leaf = member.queue->is_leaf();
  const std::size_t bottleneck = is_leaf ? 0 : division.bottleneck(member, job);
  for (std::size_t index = 0; index < stocks.size(); ++index) {
    if (job[stocks[index].slot] > 0 && (is_leaf || index == bottleneck)) {
      visit(stocks[index], division.portions(member)[index]);
    }
  }
}

// What a queue holds for each part that it is entitled to, before and after it loses something.
struct Fullness {
  double before = 0;
  bool stays_whole = false;
};

Fullness fullness_of(const Division& division, const Queue& queue, const Totals& held,
                     const Totals& job, const Totals& lost, bool only_what_is_lost) {
  Fullness fullness;
  const Division::Member* member = division.find(queue.id);
  if (member == nullptr) return fullness;
  for_each_decisive(division, *member, job, [&](const auto& stock, const auto& portion) {
    if (held[stock.slot] <= 0 || (only_what_is_lost && lost[stock.slot] == 0)) return;
    const auto amount = static_cast<double>(held[stock.slot]);
    const double before = (amount - stock.tolerance()) / std::max(portion.entitlement, 1e-9);
    fullness.before = std::max(fullness.before, before);
    fullness.stays_whole |= before > 1 && amount - static_cast<double>(lost[stock.slot]) >=
                                              portion.entitlement - stock.tolerance();
  });
  return fullness;
}

}  // namespace

void ShareTree::divide(const Pool& pool) {
  Contests& contests = contests_[pool.id];
  const Version version = from_.changes.of(pool).anything;
  if (std::exchange(contests.made_at, version) != version) divider_.divide(pool, contests);
}

const Share& ShareTree::share(const Pool& pool, const Queue& queue) const {
  static constexpr Share nothing;
  const Division::Member* member = contests(pool).whole.division.find(queue.id);
  return member == nullptr ? nothing : member->share;
}

double ShareTree::held(const Pool& pool, const Queue& queue, const Totals& more) const {
  Totals sum = from_.usage.account(pool, queue).allocated;
  sum.add(more);
  return contests(pool).whole.division.share_of(sum);
}

Totals ShareTree::held_in(const Contest& contest, const Queue& queue) const {
  const Account& account = from_.usage.account(*contest.pool, queue);
  return contest.groups == nullptr ? account.allocated : account.allocated_on(*contest.groups);
}

Prospect ShareTree::prospect(const Contest& contest, const Queue& queue, const Totals& job,
                             const Totals& more) const {
  const Division::Member* member = contest.division.find(queue.id);
  if (member == nullptr) return {Standing::beyond};
  const Account& account = from_.usage.account(*contest.pool, queue);
  const Totals on_part = contest.groups == nullptr ? Totals() : held_in(contest, queue);
  const Totals& held = contest.groups == nullptr ? account.allocated : on_part;
  Prospect prospect;
  for_each_decisive(contest.division, *member, job, [&](const auto& stock, const auto& portion) {
    const Slot slot = stock.slot;
    const auto before = static_cast<double>(held[slot] + account.penalty[slot] + more[slot]);
    const double after = before + static_cast<double>(job[slot]);
    if (before >= portion.ceiling - stock.tolerance()) prospect.standing = Standing::beyond;
    if (after > portion.ceiling + stock.tolerance()) {
      prospect.standing = std::max(prospect.standing, Standing::crossing);
    }
    prospect.fullness = std::max(prospect.fullness, after / std::max(portion.entitlement, 1e-9));
    if (stock.is_shown() || !queue.is_leaf()) {
      prospect.cost = std::max(prospect.cost, (after - portion.floor) / stock.size);
    }
  });
  prospect.cost /= member->weight;
  return prospect;
}

Standing ShareTree::standing_against(const Contest& contest, const Queue& queue, const Queue& rival,
                                     const Totals& job, const Totals& more) const {
  Standing standing = Standing::crossing;
  for (const Queue* level : queue.lineage_apart_from(rival)) {
    standing = together(standing, prospect(contest, *level, job, more).standing);
  }
  return standing;
}

// What the user holds before the job, so that one with large jobs gets turns beside one with small.
// Among those who hold nothing, the one whose last run ended first has waited longest.
std::pair<double, std::uint64_t> ShareTree::use_by(const Payer& user, const Totals& job,
                                                   const Totals& more) const {
  const Division& division = contests(*user.pool).whole.division;
  const Totals& held = from_.usage.account(*user.pool, *user.queue).of(user.user).allocated;
  const Time epoch = from_.changes.of(*user.pool).epoch_began;
  const double share = division.dominant_share([&](std::size_t index) {
    const Slot slot = division.stocks()[index].slot;
    if (job[slot] == 0) return 0.0;
    return static_cast<double>(held[slot] + more[slot]) +
           from_.consumption.past_mean(user, slot, epoch);
  });
  return {share, from_.consumption.last_end(*user.queue, user.user)};
}

QueueShare ShareTree::report(const Pool& pool, const Queue& queue) const {
  const Account& account = from_.usage.account(pool, queue);
  const Share& part = share(pool, queue);
  Totals allocated = account.allocated;
  allocated.set(nodedb::pods_slot, 0);
  return {pool.name(),
          part.fair_share,
          part.entitlement,
          held(pool, queue),
          part.demand,
          part.capped_demand,
          static_cast<std::uint64_t>(account.queued[nodedb::pods_slot] / nodedb::one_pod),
          account.running_jobs,
          from_.capacity.fleet().slots().to_named(allocated),
          part.past};
}

// A share of some nodes counts only as far as the job stays within the share of the whole.
// Otherwise its victim could take the room straight back.
absl::InlinedVector<Prospect, 2> ShareTree::levels_of(const Contest& contest, const Queue& queue,
                                                      const Totals& job) const {
  absl::InlinedVector<Prospect, 2> levels;
  Standing here = Standing::crossing;
  Standing in_whole = Standing::crossing;
  for (const Queue* level : queue.lineage) {
    Prospect& own = levels.emplace_back(
        here == Standing::beyond ? Prospect{here} : prospect(contest, *level, job, {}));
    own.standing = here = together(here, own.standing);
    if (contest.groups == nullptr) continue;
    in_whole = together(in_whole, prospect(*contest.pool, *level, job).standing);
    if (in_whole != Standing::within) own.standing = Standing::beyond;
  }
  return levels;
}

bool ShareTree::may_reclaim(const Pool& pool, const Queue& queue, const Totals& job) const {
  const Contests& all = contests(pool);
  return may_reclaim(all.whole, queue, job) ||
         std::ranges::any_of(
             all.parts, [&](const auto& part) { return may_reclaim(part.second, queue, job); });
}

bool ShareTree::may_reclaim(const Contest& contest, const Queue& queue, const Totals& job) const {
  if (contest.over_share.empty()) return false;
  return std::ranges::any_of(levels_of(contest, queue, job), [&](const Prospect& level) {
    return level.standing == Standing::within ||
           (level.standing == Standing::crossing && contest.has_spare_runs);
  });
}

Reclaimer ShareTree::reclaimer(const Contest& contest, const Queue& queue,
                               const Charge& charge) const {
  return {&contest, &queue, charge.total, charge.job_class->rules.priority,
          levels_of(contest, queue, charge.total)};
}

double ShareTree::fullness(const Reclaimer& taker) const {
  const Prospect& own = taker.levels.front();
  const bool matters = protected_fraction(from_.capacity.config(), *taker.contest->pool) < 1 &&
                       own.standing == Standing::within;
  return matters ? own.fullness : 0;
}

bool ShareTree::is_over(const Contest& contest, const Queue& queue, const Totals& job,
                        const Toll& so_far) const {
  Totals held = held_in(contest, queue);
  if (const auto lost = so_far.find(&queue); lost != so_far.end()) held.subtract(lost->second.all);
  return fullness_of(contest.division, queue, held, job, {}, false).before > 1;
}

// All the victim's queues must be over, up to where they meet the taker's. A job that stays within
// an entitlement may then take the run. One that crosses them all may take only what leaves one of
// the others whole, or the two would take turns.
bool ShareTree::may_lose(const Queue& queue, const Toll& so_far, const Charge* victim,
                         const Reclaimer& taker) const {
  const Contest& contest = *taker.contest;
  const std::size_t levels = taker.queue->lineage_apart_from(queue).size();
  if (levels == 0 || taker.levels[levels - 1].standing == Standing::beyond) return false;
  const Prospect& own = taker.levels[levels - 1];
  const bool is_as_urgent =
      victim != nullptr && victim->job_class->rules.priority >= taker.priority;
  bool may_take = own.standing == Standing::within;
  for (const Queue* loser : queue.lineage_apart_from(*taker.queue)) {
    Totals held = held_in(contest, *loser);
    if (const auto lost = so_far.find(loser); lost != so_far.end()) {
      held.subtract(is_as_urgent ? lost->second.as_urgent : lost->second.all);
    }
    // A queue's less urgent, preemptible runs never cost it a more urgent one. The taker could
    // evict those next, which would leave the queue short and entitled to take its run back.
    for (const Account::OfClass& part : from_.usage.account(*contest.pool, *loser).by_class) {
      if (is_as_urgent && part.is_evictable_below(taker.priority)) held.subtract(part.allocated);
    }
    const Fullness fullness =
        fullness_of(contest.division, *loser, held, taker.job,
                    victim == nullptr ? contest.least_need : victim->total, victim != nullptr);
    if (fullness.before <= protected_fraction(from_.capacity.config(), *contest.pool)) return false;
    const bool is_fuller =
        own.standing == Standing::within && fullness.before > own.fullness + 1e-9;
    if (fullness.before <= 1 && !is_fuller) return false;
    may_take |= fullness.stays_whole;
  }
  return may_take;
}

}  // namespace berth::scheduler
