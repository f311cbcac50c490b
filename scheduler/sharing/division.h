#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "scheduler/state/accounts/queues.h"

namespace berth::scheduler {

constexpr double unlimited = std::numeric_limits<double>::infinity();

// Shares closer than this are equal. A thousandth of a CPU among a billion is still more.
constexpr double share_tolerance = 1e-13;

// One queue's part of a pool, in dominant shares.
struct Share {
  double demand = 0;
  double capped_demand = 0;
  double fair_share = 0;
  double entitlement = 0;
  // The entitlement before it is cut to the demand.
  double ceiling = 0;
  double past = 0;
};

// Some nodes, divided among the tree of the queues that want them.
//
// A parent's part goes to its children: guarantees first, up to demand, and then by weight, with
// what one does not want passed on to the others. Each resource is divided by itself, so a child
// that fills one resource costs its siblings and its parent nothing of another.
class Division {
 public:
  // One resource. Amounts here are in its smallest unit.
  struct Stock {
    Slot slot = 0;
    // What shares are parts of, and what there is to hand out.
    double size = 0;
    double supply = 0;
    bool is_device = false;

    [[nodiscard]] double tolerance() const { return size * share_tolerance; }
    // Pod slots are divided too, but are nobody's share.
    [[nodiscard]] bool is_shown() const { return slot != nodedb::pods_slot; }
  };

  // One queue's part of one stock.
  struct Portion {
    // The caller gives these. A parent wants what its children do.
    double held = 0;
    double wanted = 0;
    double wanted_with_devices = 0;
    double limit = unlimited;
    // Negative without a guarantee.
    double promised = -1;

    // What comes before weights.
    double floor = 0;
    // Unlimited if the queue and its siblings can all have what they want.
    double ceiling = 0;
    double entitlement = 0;
    // What it would hold once its jobs had used up any one entitlement.
    double usable = 0;
  };

  struct Member {
    const Queue* queue = nullptr;
    std::uint32_t parent = 0;
    // With past use taken into account.
    double weight = 0;
    Share share;
  };

  // Parents come before their children, and siblings together.
  void begin(std::vector<Stock> stocks, std::span<const Queue* const> queues);
  // Call it once the portions and the past shares are given.
  void divide();

  [[nodiscard]] const std::vector<Stock>& stocks() const { return stocks_; }
  // Without the root.
  [[nodiscard]] std::span<Member> members() { return std::span(members_).subspan(1); }
  // Null for a queue that has no jobs here.
  [[nodiscard]] const Member* find(std::uint32_t queue_id) const {
    return queue_id < places_.size() && places_[queue_id] != 0 ? &members_[places_[queue_id]]
                                                               : nullptr;
  }
  // One for each stock.
  [[nodiscard]] std::span<Portion> portions(const Member& member) {
    return {portions_.data() + (&member - members_.data()) * stocks_.size(), stocks_.size()};
  }
  [[nodiscard]] std::span<const Portion> portions(const Member& member) const {
    return {portions_.data() + (&member - members_.data()) * stocks_.size(), stocks_.size()};
  }
  // The index of the stock that first keeps the member and its siblings from running more such
  // jobs.
  [[nodiscard]] std::size_t bottleneck(const Member& member, const Totals& job) const;

  // The largest part that it is of any stock. `amount_of` takes a stock's index.
  template <typename AmountOf>
  [[nodiscard]] double dominant_share(const AmountOf& amount_of) const {
    double share = 0;
    for (std::size_t index = 0; index < stocks_.size(); ++index) {
      if (!stocks_[index].is_shown()) continue;
      share = std::max(share, static_cast<double>(amount_of(index)) / stocks_[index].size);
    }
    return share;
  }
  [[nodiscard]] double share_of(const Totals& amounts) const {
    return dominant_share([&](std::size_t index) { return amounts[stocks_[index].slot]; });
  }

 private:
  struct Claimant {
    double level = 0;
    double weight = 0;
    double weight_from_here = 0;
    Portion* portion = nullptr;
  };

  void sum_demand(Member& member);
  void cut_demand(std::span<Portion> portions, std::size_t stock, double limit) const;
  void cut_demand_to_supply(std::span<Portion> portions) const;
  void set_floors(std::span<Portion> portions) const;
  void weigh(std::span<Member> siblings) const;
  void fill(std::span<Member> siblings, std::size_t stock);
  void join_ceilings(std::span<Portion> portions) const;
  void sum_share(Member& member);

  std::vector<Stock> stocks_;
  // The first is the root.
  std::vector<Member> members_{1};
  std::vector<Portion> portions_;
  // By queue id, an index into the members.
  std::vector<std::uint32_t> places_;
  std::vector<Claimant> claimants_;
};

}  // namespace berth::scheduler
