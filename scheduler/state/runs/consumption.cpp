#include "scheduler/state/runs/consumption.h"

#include <cmath>

namespace berth::scheduler {
namespace {

double in_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

std::size_t place_of(Period period) { return static_cast<std::size_t>(period); }

double value_at(const std::vector<double>& values, Slot slot) {
  return slot < values.size() ? values[slot] : 0;
}

void add_at(std::vector<double>& values, Slot slot, double more) {
  if (values.size() <= slot) values.resize(slot + 1);
  values[slot] += more;
}

}  // namespace

void Consumption::start(const Allocation& run) { step(run, run.run.started_at, 1); }

void Consumption::end(const Allocation& run) {
  step(run, run.run.ended_at, -1);
  // One who is evicted has not had their turn.
  if (!run.queue->inherited.shares_by_user || run.run.state == RunState::preempted) return;
  last_ends_[{run.queue->id, run.user}] = ++ends_;
}

void Consumption::step(const Allocation& run, Time at, int sign) {
  if (run.run.started_at == Time{}) return;
  const Time now = capacity_.now();
  at = std::min(at, now);
  Change change{.rate = 1, .mean = remembers() ? 1 - faded(now - at) : 0};
  for (const Period period : all_periods) {
    change.spent[place_of(period)] = in_seconds(now - std::max(at, began(period)));
  }
  BySlot weights(run.charge.size());
  for (Slot slot = 0; slot < weights.size(); ++slot) {
    weights[slot] = sign * static_cast<double>(run.charge[slot]);
  }
  count(run.payer(), weights, change);
}

void Consumption::recall(const Payer& payer, Slot slot, double amount_seconds, Time from,
                         Time until) {
  if (until <= from) return;
  const Time now = capacity_.now();
  Change change{.mean = remembers() ? faded(now - until) - faded(now - from) : 0};
  for (const Period period : all_periods) {
    change.spent[place_of(period)] =
        std::max(in_seconds(until - std::max(from, began(period))), 0.0);
  }
  BySlot weights;
  add_at(weights, slot, amount_seconds / in_seconds(until - from));
  count(payer, weights, change);
}

void Consumption::count(const Payer& payer, const BySlot& weights, const Change& change) {
  for (Slot slot = 0; slot < weights.size(); ++slot) {
    const double weight = weights[slot];
    if (weight == 0) continue;
    Change weighted{weight * change.rate, change.spent, weight * change.mean};
    for (double& spent : weighted.spent) spent *= weight;
    for (const Queue* queue : payer.queue->lineage) {
      count(spending_[queue->id], slot, weighted);
      if (remembers()) count(memories_[queue->id][payer.pool->id], slot, weighted);
    }
    if (remembers()) count(users_[{payer.pool->id, payer.queue->id, payer.user}], slot, weighted);
  }
}

void Consumption::count(Spending& spending, Slot slot, const Change& change) const {
  add_at(spending.rate, slot, change.rate);
  for (const Period period : all_periods) {
    Spending::InPeriod& in = spending.periods[place_of(period)];
    if (in.began != began(period)) in = {began(period)};
    add_at(in.offset, slot,
           change.spent[place_of(period)] - change.rate * in_seconds(capacity_.now() - in.began));
  }
}

void Consumption::count(Memory& memory, Slot slot, const Change& change) const {
  if (const Time now = capacity_.now(); memory.at != now) {
    const double left = faded(now - std::exchange(memory.at, now));
    for (double& gap : memory.gap) gap *= left;
  }
  add_at(memory.rate, slot, change.rate);
  add_at(memory.gap, slot, change.rate - change.mean);
}

void Consumption::count_above(const Queue& queue, int sign) {
  for (const Queue* above : std::span(queue.lineage).subspan(1)) {
    for (Slot slot = 0; slot < spending_[queue.id].rate.size(); ++slot) {
      Change change{.rate = sign * rate(queue, slot)};
      for (const Period period : all_periods) {
        change.spent[place_of(period)] = sign * spent(queue, slot, period);
      }
      count(spending_[above->id], slot, change);
      for (const auto& [pool, memory] : memories_[queue.id]) {
        count(memories_[above->id][pool], slot,
              {.rate = sign * value_at(memory.rate, slot),
               .mean = sign * mean_of(memory, slot, capacity_.now())});
      }
    }
  }
}

double Consumption::spent(const Queue& queue, Slot slot, Period period) const {
  const Spending::InPeriod& in = spending_[queue.id].periods[place_of(period)];
  const double offset = in.began == began(period) ? value_at(in.offset, slot) : 0;
  return std::max(offset + rate(queue, slot) * in_seconds(capacity_.now() - began(period)), 0.0);
}

double Consumption::rate(const Queue& queue, Slot slot) const {
  return value_at(spending_[queue.id].rate, slot);
}

double Consumption::past_mean(const Pool& pool, const Queue& queue, Slot slot, Time time) const {
  const auto found = memories_[queue.id].find(pool.id);
  return found == memories_[queue.id].end() ? 0 : mean_of(found->second, slot, time);
}

double Consumption::past_mean(const Payer& user, Slot slot, Time time) const {
  const auto found = users_.find(std::tuple(user.pool->id, user.queue->id, user.user));
  return found == users_.end() ? 0 : mean_of(found->second, slot, time);
}

std::uint64_t Consumption::last_end(const Queue& queue, UserId user) const {
  const auto found = last_ends_.find(std::pair(queue.id, user));
  return found == last_ends_.end() ? 0 : found->second;
}

double Consumption::mean_of(const Memory& memory, Slot slot, Time time) const {
  return std::max(
      value_at(memory.rate, slot) - value_at(memory.gap, slot) * faded(time - memory.at), 0.0);
}

double Consumption::faded(Duration age) const {
  return std::exp2(-std::max(in_seconds(age), 0.0) /
                   in_seconds(capacity_.config().usage_half_life));
}

Time Consumption::began(Period period) const {
  const Time now = capacity_.now();
  if (now >= began_[place_of(Period::day)] + std::chrono::days(1)) {
    for (const Period each : all_periods) began_[place_of(each)] = start_of(each, now);
  }
  return began_[place_of(period)];
}

}  // namespace berth::scheduler
