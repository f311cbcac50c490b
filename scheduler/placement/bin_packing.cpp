#include "scheduler/placement/bin_packing.h"

#include <algorithm>
#include <map>
#include <set>

#include "scheduler/placement/fractional_cover.h"

namespace berth::scheduler {
namespace {

// One node, and how it is filled.
struct Bin {
  std::uint32_t type = 0;
  Pattern pattern{};
};

// How many nodes there are of each type that has any.
using Stock = std::map<std::uint32_t, std::uint32_t>;

Stock stock_of(std::span<const Bin> bins) {
  Stock stock;
  for (const Bin& bin : bins) ++stock[bin.type];
  return stock;
}

Pattern without(Pattern wanted, const Pattern& placed) {
  for (std::size_t kind = 0; kind < most_families; ++kind) {
    wanted[kind] -= std::min(wanted[kind], placed[kind]);
  }
  return wanted;
}

// Far above the rounding of the sums, and far below one member of the largest gang.
bool is_less(double value, double wanted) { return value < wanted * (1 - 1e-9); }

// One way to fill all nodes, with the same pattern for all of a type.
struct Filling {
  // In the order of the stock.
  std::vector<Pattern> patterns;
  Prices places{};
  double value = 0;
  double weight = 0;
};

// The linear program's answer: fillings to mix by their weights, or else prices at which the
// members are worth more than anything that the nodes could hold.
struct Relaxation {
  std::vector<Filling> mix;
  Prices proof{};
};

class Packer {
 public:
  Packer(std::span<const Kind> kinds, std::span<const NodeType> types, Work allowance,
         WorkMeter& work)
      : types_(types), search_(kinds, allowance, work), work_(work) {}

  Answer pack(const Stock& stock, const Pattern& wanted, std::vector<Bin>& bins) {
    // Each reopened node takes some frames of the stack.
    constexpr std::size_t most_reopened = 200;
    const Relaxation relaxed = relax(stock, wanted);
    if (relaxed.mix.empty()) return failure();
    bins = round_off(stock, relaxed.mix);
    put_varied_first(bins);
    for (std::size_t reopened = 0;; reopened = std::min(2 * reopened + 2, bins.size())) {
      Pattern missing = wanted;
      for (const Bin& bin : std::span(bins).subspan(reopened)) {
        missing = without(missing, bin.pattern);
      }
      dead_ends_.clear();
      if (fill(std::span(bins).first(reopened), missing)) return Answer::yes;
      if (reopened == bins.size() || search_.is_spent()) return failure();
      if (reopened > most_reopened) return Answer::unknown;
    }
  }

 private:
  [[nodiscard]] Answer failure() const { return search_.is_spent() ? Answer::unknown : Answer::no; }

  Filling fill_at(const Prices& prices, const Stock& stock, const Pattern& wanted) {
    Filling filling;
    for (const auto& [type, count] : stock) {
      const Pattern& best =
          filling.patterns.emplace_back(search_.find_best(types_[type], wanted, prices));
      for (std::size_t kind = 0; kind < most_families; ++kind) {
        filling.places[kind] += static_cast<double>(count) * best[kind];
      }
      filling.value += count * value_of(best, prices);
    }
    return filling;
  }

  // Column generation: each filling is the best at the prices that the ones before it leave.
  Relaxation relax(const Stock& stock, const Pattern& wanted) {
    constexpr std::size_t most_fillings = 150;
    constexpr double ample = 0.9;
    std::vector<std::size_t> kinds;
    for (std::size_t kind = 0; kind < most_families; ++kind) {
      if (wanted[kind] > 0) kinds.push_back(kind);
    }
    std::vector<Filling> fillings;
    std::vector<std::vector<double>> columns;
    FractionalCover covered;
    while (true) {
      Prices prices{};
      const bool is_first_look = fillings.size() < kinds.size();
      if (is_first_look) {
        prices[kinds[fillings.size()]] = 1;
      } else {
        covered = cover(columns);
        work_.add(columns.size() * kinds.size() * kinds.size() / 16);
        if (covered.cost <= ample || fillings.size() == most_fillings) break;
        for (std::size_t row = 0; row < kinds.size(); ++row) {
          prices[kinds[row]] = covered.prices[row] / wanted[kinds[row]];
        }
      }
      Filling filling = fill_at(prices, stock, wanted);
      if (search_.is_spent() || is_less(filling.value, value_of(wanted, prices))) {
        return {.proof = prices};
      }
      if (!is_first_look && !is_less(1, filling.value)) break;
      std::vector<double>& column = columns.emplace_back();
      for (const std::size_t kind : kinds) column.push_back(filling.places[kind] / wanted[kind]);
      fillings.push_back(std::move(filling));
    }
    for (std::size_t index = 0; index < fillings.size(); ++index) {
      fillings[index].weight = covered.weights[index] / covered.cost;
    }
    std::ranges::stable_sort(fillings, std::greater<>(), &Filling::weight);
    while (fillings.size() > 1 && fillings.back().weight <= 0) fillings.pop_back();
    return {std::move(fillings)};
  }

  // Gives each node the pattern that keeps the places so far nearest to those of the mix.
  std::vector<Bin> round_off(const Stock& stock, std::span<const Filling> mix) {
    std::vector<Bin> bins;
    Prices owed{};
    std::size_t index = 0;
    for (const auto& [type, count] : stock) {
      const auto error_with = [&](const Filling& filling) {
        double error = 0;
        for (std::size_t kind = 0; kind < most_families; ++kind) {
          const double off = owed[kind] - filling.patterns[index][kind];
          error += off * off;
        }
        return error;
      };
      const auto owe = [&](const Filling& filling, double times) {
        for (std::size_t kind = 0; kind < most_families; ++kind) {
          owed[kind] += times * filling.patterns[index][kind];
        }
      };
      for (std::uint32_t node = 0; node < count; ++node) {
        for (const Filling& filling : mix) owe(filling, filling.weight);
        const Filling& nearest = *std::ranges::min_element(mix, {}, error_with);
        owe(nearest, -1);
        bins.push_back({type, nearest.patterns[index]});
      }
      ++index;
    }
    return bins;
  }

  // So that the few nodes which are reopened have every pattern among them to trade.
  static void put_varied_first(std::vector<Bin>& bins) {
    std::map<Pattern, std::size_t> seen;
    std::vector<std::pair<std::size_t, Bin>> numbered;
    for (const Bin& bin : bins) numbered.emplace_back(seen[bin.pattern]++, bin);
    std::ranges::stable_sort(numbered, {}, &std::pair<std::size_t, Bin>::first);
    std::ranges::transform(numbered, bins.begin(), &std::pair<std::size_t, Bin>::second);
  }

  // Exhaustive. On failure `proof` may be given the prices that show it.
  bool fill(std::span<Bin> bins, const Pattern& wanted, Prices* proof = nullptr) {
    if (wanted == Pattern{}) return true;
    if (bins.empty() || dead_ends_.contains({bins.size(), wanted})) return false;
    const Stock stock = stock_of(bins);
    work_.add(bins.size());
    const Relaxation relaxed = relax(stock, wanted);
    if (relaxed.mix.empty()) {
      if (proof != nullptr) *proof = relaxed.proof;
      return false;
    }
    if (fill_first(bins, wanted, stock, relaxed)) return true;
    dead_ends_.emplace(bins.size(), wanted);
    return false;
  }

  bool fill_first(std::span<Bin> bins, const Pattern& wanted, const Stock& stock,
                  const Relaxation& relaxed) {
    Bin& first = bins.front();
    const std::span<Bin> rest = bins.subspan(1);
    // Prices that ruled out one pattern, each with the most that the other nodes are worth at them.
    std::vector<std::pair<Prices, double>> cuts;
    const auto leads_on = [&](const Pattern& pattern) {
      const Pattern left = without(wanted, pattern);
      const auto rules_out = [&](const auto& cut) {
        return is_less(cut.second, value_of(left, cut.first));
      };
      if (std::ranges::any_of(cuts, rules_out)) return false;
      first.pattern = pattern;
      Prices proof{};
      if (fill(rest, left, &proof)) return true;
      if (proof != Prices{}) cuts.emplace_back(proof, fill_at(proof, stock_of(rest), wanted).value);
      return false;
    };
    const auto index = std::distance(stock.begin(), stock.find(first.type));
    return std::ranges::any_of(
               relaxed.mix,
               [&](const Filling& filling) { return leads_on(filling.patterns[index]); }) ||
           search_.any_full(types_[first.type], wanted, leads_on);
  }

  std::span<const NodeType> types_;
  PatternSearch search_;
  WorkMeter& work_;
  // So many last nodes cannot take these members.
  std::set<std::pair<std::size_t, Pattern>> dead_ends_;
};

}  // namespace

BinPacking pack_bins(std::span<const Kind> kinds, std::span<const NodeType> types,
                     std::span<const std::uint32_t> counts, Work allowance, WorkMeter& work) {
  Pattern wanted{};
  std::ranges::transform(kinds, wanted.begin(), &Kind::members);
  Stock stock;
  for (std::uint32_t type = 0; type < types.size(); ++type) stock[type] = counts[type];
  std::vector<Bin> bins;
  BinPacking packing{Packer(kinds, types, allowance, work).pack(stock, wanted, bins)};
  packing.patterns.resize(types.size());
  for (const Bin& bin : bins) packing.patterns[bin.type].push_back(bin.pattern);
  return packing;
}

}  // namespace berth::scheduler
