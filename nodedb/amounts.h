#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include "model/resources.h"

namespace berth::nodedb {

// A resource's place in a dense vector.
using Slot = std::size_t;

// The first three are in the order in which best fit compares them.
constexpr Slot gpu_slot = 0;
constexpr Slot cpu_slot = 1;
constexpr Slot memory_slot = 2;
constexpr Slot pods_slot = 3;
constexpr Amount one_pod = 1000;

// Stands for "no limit", and leaves room to add several without overflow.
constexpr Amount boundless = Amount{1} << 60;

// Amounts by slot. A slot past the end is zero.
template <typename Number>
class Dense {
 public:
  [[nodiscard]] std::size_t size() const { return values_.size(); }
  [[nodiscard]] const Number* data() const { return values_.data(); }
  [[nodiscard]] Number operator[](Slot slot) const { return slot < size() ? values_[slot] : 0; }

  void set(Slot slot, Number amount) {
    widen(slot + 1);
    values_[slot] = amount;
  }

  template <typename Other>
  void add(const Dense<Other>& other, Number times = 1) {
    widen(other.size());
    Number* const mine = values_.data();
    const Other* const theirs = other.data();
    const auto add_each = [&](const auto& scaled) {
      for (Slot slot = 0, end = other.size(); slot < end; ++slot) {
        BERTH_CHECK(!__builtin_add_overflow(mine[slot], scaled(theirs[slot]), &mine[slot]));
      }
    };
    // Nearly every call adds or takes away one, and a product of 128 bits is slow.
    if (times == 1) return add_each([](Other amount) { return amount; });
    if (times == -1) return add_each([](Other amount) { return -amount; });
    add_each([&](Other amount) { return amount * times; });
  }

  template <typename Other>
  void subtract(const Dense<Other>& other) {
    add(other, -1);
  }

  // A debt in a resource that `need` does not ask for is no obstacle, as in kube-scheduler.
  template <typename Other>
  [[nodiscard]] bool covers(const Dense<Other>& need) const {
    return !first_shortage(need);
  }

  template <typename Other>
  [[nodiscard]] std::optional<Slot> first_shortage(const Dense<Other>& need) const {
    for (Slot slot = 0; slot < need.size(); ++slot) {
      if (need[slot] > 0 && need[slot] > (*this)[slot]) return slot;
    }
    return std::nullopt;
  }

  // How many of `need` fit, up to `limit`.
  [[nodiscard]] Number times_covered(const Dense& need, Number limit) const {
    for (Slot slot = 0; slot < need.size() && limit > 0; ++slot) {
      if (need[slot] > 0) limit = std::min(limit, (*this)[slot] / need[slot]);
    }
    return std::max<Number>(limit, 0);
  }

  void raise_to(const Dense& other) {
    widen(other.size());
    for (Slot slot = 0; slot < size(); ++slot) values_[slot] = std::max(values_[slot], other[slot]);
  }

  void lower_to(const Dense& other) {
    for (Slot slot = 0; slot < size(); ++slot) values_[slot] = std::min(values_[slot], other[slot]);
  }

  [[nodiscard]] Dense without_debts() const {
    Dense result = *this;
    result.raise_to({});
    return result;
  }

  [[nodiscard]] bool has_debts() const {
    return std::ranges::any_of(values_, [](Number value) { return value < 0; });
  }

  [[nodiscard]] bool is_zero() const {
    return std::ranges::all_of(values_, [](Number value) { return value == 0; });
  }

  friend bool operator==(const Dense& a, const Dense& b) {
    for (Slot slot = 0; slot < std::max(a.size(), b.size()); ++slot) {
      if (a[slot] != b[slot]) return false;
    }
    return true;
  }

  friend bool operator<(const Dense& a, const Dense& b) { return a.values_ < b.values_; }

 private:
  void widen(std::size_t width) {
    if (size() < width) resize(width);
  }
  // Apart, so that the common case stays short.
  [[gnu::noinline]] void resize(std::size_t width) { values_.resize(width); }

  absl::InlinedVector<Number, 5> values_;
};

using Amounts = Dense<Amount>;
using Totals = Dense<Wide>;

// Whether `a` is the tighter fit: fewer GPUs left, then fewer CPUs, then less memory.
[[nodiscard]] inline bool is_tighter(const Amounts& a, const Amounts& b) {
  for (const Slot slot : {gpu_slot, cpu_slot, memory_slot}) {
    if (a[slot] != b[slot]) return a[slot] < b[slot];
  }
  return false;
}

// Gives a slot to each resource that a node or the configuration names. Slots are never reused.
class ResourceSlots {
 public:
  ResourceSlots();

  Slot add(std::string_view name);
  [[nodiscard]] std::optional<Slot> find(std::string_view name) const;
  [[nodiscard]] const std::string& name(Slot slot) const { return names_[slot]; }
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

  // Leaves out resources that have no slot.
  [[nodiscard]] Amounts to_dense(const ResourceList& list) const;

  template <typename Number>
  [[nodiscard]] NamedAmounts<Number> to_named(const Dense<Number>& amounts) const {
    NamedAmounts<Number> named;
    for (Slot slot = 0; slot < amounts.size(); ++slot) named.set(names_[slot], amounts[slot]);
    return named;
  }

 private:
  std::vector<std::string> names_;
  absl::flat_hash_map<std::string, Slot> slots_;
};

// Debian 12's Abseil has a string_view of its own.
[[nodiscard]] inline absl::string_view lookup_key(std::string_view text) {
  return {text.data(), text.size()};
}

}  // namespace berth::nodedb
