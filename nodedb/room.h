#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>

#include <absl/container/inlined_vector.h>

#include "nodedb/amounts.h"

// What fits on a node. Amounts alone cannot say, since a part of a GPU must lie on one device.

namespace berth::nodedb {

// Stands for a namespace where only one may have parts of a GPU. Zero is anybody.
using Tenant = std::uint32_t;
[[nodiscard]] Tenant tenant_of(std::string_view pod_namespace);

// Names a GPU of a node for as long as it has sharers. Which device it is, the first lease settles:
// a claim may be waiting for any of several to come free.
struct SharedGpu {
  // Zero for none.
  std::uint32_t number = 0;
  Tenant tenant = 0;

  explicit operator bool() const { return number != 0; }
  auto operator<=>(const SharedGpu&) const = default;
};

struct GpuPart {
  SharedGpu gpu;
  std::int32_t amount = 0;

  // Of the GPU, if this is what is taken of it.
  [[nodiscard]] Amount left() const { return std::max<Amount>(one_gpu - amount, 0); }
  bool operator==(const GpuPart&) const = default;
};

// Sorted by GPU, without zeros.
using GpuParts = absl::InlinedVector<GpuPart, 4>;
void add_part(GpuParts& parts, SharedGpu gpu, Amount amount);

// How much of a GPU with `memory` so many bytes are.
[[nodiscard]] Amount part_for_memory(Amount bytes, Amount memory);

// What one pod asks of a node. Its amounts are the least that it takes of any.
struct Need : Amounts {
  Tenant tenant = 0;
  // If set, its part of a GPU follows from this and the node.
  Amount gpu_memory = 0;
  // A bit for each selector of its gang's anti-affinity.
  std::uint32_t avoids = 0;
  std::uint32_t matches = 0;

  [[nodiscard]] bool shares_gpu() const {
    return gpu_memory > 0 || is_part_of_gpu((*this)[gpu_slot]);
  }
  // Whether amounts alone say how it fits beside others.
  [[nodiscard]] bool is_plain() const { return !shares_gpu() && (avoids | matches) == 0; }
  // What it takes of a node whose GPUs each have that much memory.
  [[nodiscard]] Amount gpus_with(Amount memory) const {
    return gpu_memory > 0 && memory > 0 ? part_for_memory(gpu_memory, memory) : (*this)[gpu_slot];
  }
  [[nodiscard]] Amounts amounts_with(Amount memory) const {
    Amounts amounts = *this;
    if (gpu_memory > 0) amounts.set(gpu_slot, gpus_with(memory));
    return amounts;
  }

  bool operator==(const Need&) const = default;
};

// What some pods have of one node. The parts are in the amounts too.
struct Holding {
  Amounts amounts;
  GpuParts parts;

  // For one pod.
  [[nodiscard]] static Holding of(const Amounts& amounts, SharedGpu gpu);

  void add(const Holding& other, Amount times = 1);
  // To the least that includes both.
  void raise_to(const Holding& other);
  [[nodiscard]] bool is_zero() const { return amounts.is_zero() && parts.empty(); }
  bool operator==(const Holding&) const = default;
};

// What is left of a node, as it is or might become. Any of it may be overdrawn.
struct Room {
  // Its GPUs are the whole ones and what is left of the shared ones, together.
  Amounts amounts;
  // What is taken of each GPU that has sharers.
  GpuParts shared;
  bool separates_tenants = false;
  Amount gpu_memory = 0;
  // Of the members that `take` has put here.
  std::uint32_t avoided = 0;
  std::uint32_t matched = 0;

  // In thousandths, and a multiple of one GPU.
  [[nodiscard]] Amount whole_gpus() const;
  // The most that one pod could have, for indexes: its GPUs are the whole ones and the largest
  // part. It covers every need that the room covers, and no other that is plain.
  [[nodiscard]] Amounts for_one_pod() const;
  // The most that any number could have.
  [[nodiscard]] Amounts for_many_pods() const;

  [[nodiscard]] bool covers(const Need& need) const { return times_covered(need, 1) == 1; }
  // How many of `need` fit, up to `limit`.
  [[nodiscard]] Amount times_covered(const Need& need, Amount limit) const;
  // Whether nothing that the holding has a share in is overdrawn.
  [[nodiscard]] bool is_solvent_in(const Holding& holding) const;

  // How much the need could take of a shared GPU: nothing of another tenant's.
  [[nodiscard]] Amount left_for(const Need& need, const GpuPart& taken) const;
  // A name for a GPU that is whole until the need takes its part.
  [[nodiscard]] SharedGpu name_new_gpu(const Need& need) const;
  // The shared GPU that the part fits most tightly, or else a new one. None unless it is a part.
  [[nodiscard]] SharedGpu tightest_gpu(const Need& need) const;

  void take(const Need& need, SharedGpu gpu);
  // Each on the tightest GPU.
  void take_many(const Need& need, Amount count);
  void give_back(const Holding& holding, Amount times = 1);
  void subtract(const Holding& holding) { give_back(holding, -1); }

  // What must be kept from a newcomer, so that it takes no more than both this and `later` have.
  [[nodiscard]] Holding excess_over(const Room& later) const;
};

}  // namespace berth::nodedb
