#include "nodedb/room.h"

#include <functional>

namespace berth::nodedb {
namespace {

const GpuPart* find_part(const GpuParts& parts, SharedGpu gpu) {
  const auto found = std::ranges::find(parts, gpu, &GpuPart::gpu);
  return found == parts.end() ? nullptr : &*found;
}

Amount sum_of(const GpuParts& parts) {
  Amount sum = 0;
  for (const GpuPart& part : parts) sum += part.amount;
  return sum;
}

}  // namespace

Tenant tenant_of(std::string_view pod_namespace) {
  return static_cast<Tenant>(std::hash<std::string_view>()(pod_namespace)) | 1U;
}

void add_part(GpuParts& parts, SharedGpu gpu, Amount amount) {
  auto part = std::ranges::lower_bound(parts, gpu, {}, &GpuPart::gpu);
  if (part == parts.end() || part->gpu != gpu) part = parts.insert(part, {gpu});
  part->amount += static_cast<std::int32_t>(amount);
  if (part->amount == 0) parts.erase(part);
}

Amount part_for_memory(Amount bytes, Amount memory) {
  return static_cast<Amount>(
      std::min<Wide>((Wide{bytes} * one_gpu + memory - 1) / memory, one_gpu));
}

Holding Holding::of(const Amounts& amounts, SharedGpu gpu) {
  Holding holding{amounts};
  if (gpu) add_part(holding.parts, gpu, amounts[gpu_slot]);
  return holding;
}

void Holding::add(const Holding& other, Amount times) {
  amounts.add(other.amounts, times);
  for (const GpuPart& part : other.parts) add_part(parts, part.gpu, part.amount * times);
}

void Holding::raise_to(const Holding& other) {
  const Amount whole =
      std::max(amounts[gpu_slot] - sum_of(parts), other.amounts[gpu_slot] - sum_of(other.parts));
  for (const GpuPart& part : other.parts) {
    const GpuPart* own = find_part(parts, part.gpu);
    add_part(parts, part.gpu, std::max(part.amount - (own == nullptr ? 0 : own->amount), 0));
  }
  amounts.raise_to(other.amounts);
  amounts.set(gpu_slot, whole + sum_of(parts));
}

Amount Room::whole_gpus() const {
  Amount gpus = amounts[gpu_slot];
  for (const GpuPart& taken : shared) gpus -= one_gpu - taken.amount;
  return gpus - (gpus % one_gpu + one_gpu) % one_gpu;
}

// While whole GPUs are overdrawn, a claim is waiting for shared ones to empty. Nobody may join
// those.
Amounts Room::for_one_pod() const {
  Amounts most = amounts;
  const Amount whole = whole_gpus();
  Amount part = 0;
  for (const GpuPart& taken : shared) part = std::max(part, taken.left());
  most.set(gpu_slot, whole < 0 ? whole : whole + part);
  return most;
}

Amounts Room::for_many_pods() const {
  Amounts most = amounts.without_debts();
  const Amount whole = whole_gpus();
  Amount parts = 0;
  for (const GpuPart& taken : shared) parts += taken.left();
  most.set(gpu_slot, whole < 0 ? 0 : whole + parts);
  return most;
}

Amount Room::times_covered(const Need& need, Amount limit) const {
  if ((need.avoids & matched) != 0 || (need.matches & avoided) != 0) return 0;
  if ((need.avoids & need.matches) != 0) limit = std::min<Amount>(limit, 1);
  for (Slot slot = gpu_slot + 1; slot < need.size() && limit > 0; ++slot) {
    if (need[slot] > 0) limit = std::min(limit, amounts[slot] / need[slot]);
  }
  const Amount gpus = need.gpus_with(gpu_memory);
  if (limit <= 0 || gpus == 0) return std::max<Amount>(limit, 0);
  const Amount whole = whole_gpus();
  if (whole < 0) return 0;
  if (!is_part_of_gpu(gpus)) return std::min(limit, whole / gpus);
  Amount places = whole / one_gpu * (one_gpu / gpus);
  for (const GpuPart& taken : shared) places += left_for(need, taken) / gpus;
  return std::min(limit, places);
}

bool Room::is_solvent_in(const Holding& holding) const {
  for (Slot slot = 0; slot < holding.amounts.size(); ++slot) {
    const Amount left = slot == gpu_slot ? whole_gpus() : amounts[slot];
    if (holding.amounts[slot] > 0 && left < 0) return false;
  }
  return std::ranges::none_of(holding.parts, [&](const GpuPart& part) {
    const GpuPart* taken = find_part(shared, part.gpu);
    return taken != nullptr && taken->amount > one_gpu;
  });
}

Amount Room::left_for(const Need& need, const GpuPart& taken) const {
  return separates_tenants && need.tenant != 0 && need.tenant != taken.gpu.tenant ? 0
                                                                                  : taken.left();
}

SharedGpu Room::name_new_gpu(const Need& need) const {
  SharedGpu gpu{1, separates_tenants ? need.tenant : 0};
  for (const GpuPart& taken : shared) {
    if (taken.gpu.number == gpu.number) ++gpu.number;
  }
  return gpu;
}

SharedGpu Room::tightest_gpu(const Need& need) const {
  const Amount part = need.gpus_with(gpu_memory);
  if (!is_part_of_gpu(part)) return {};
  const GpuPart* tightest = nullptr;
  for (const GpuPart& taken : shared) {
    if (left_for(need, taken) >= part && (tightest == nullptr || taken.amount > tightest->amount)) {
      tightest = &taken;
    }
  }
  return tightest == nullptr ? name_new_gpu(need) : tightest->gpu;
}

void Room::take(const Need& need, SharedGpu gpu) {
  subtract(Holding::of(need.amounts_with(gpu_memory), gpu));
  avoided |= need.avoids;
  matched |= need.matches;
}

void Room::take_many(const Need& need, Amount count) {
  if (need.is_plain()) return amounts.add(need, -count);
  for (; count > 0; --count) take(need, tightest_gpu(need));
}

void Room::give_back(const Holding& holding, Amount times) {
  amounts.add(holding.amounts, times);
  for (const GpuPart& part : holding.parts) add_part(shared, part.gpu, -part.amount * times);
}

Holding Room::excess_over(const Room& later) const {
  const auto excess_of = [](Amount now, Amount then) {
    return std::clamp<Amount>(now - then, 0, std::max<Amount>(now, 0));
  };
  Holding excess;
  for (Slot slot = gpu_slot + 1; slot < amounts.size(); ++slot) {
    excess.amounts.set(slot, excess_of(amounts[slot], later.amounts[slot]));
  }
  Amount gpus = excess_of(whole_gpus(), later.whole_gpus());
  // To join a GPU that would have been whole by then is to take one of these.
  Amount whole_to_spare = later.whole_gpus() - (whole_gpus() - gpus);
  for (const GpuPart& taken : shared) {
    const GpuPart* then = find_part(later.shared, taken.gpu);
    if (then == nullptr && taken.left() > 0 && whole_to_spare > 0) {
      whole_to_spare -= one_gpu;
      continue;
    }
    const Amount part = excess_of(taken.left(), then == nullptr ? 0 : then->left());
    add_part(excess.parts, taken.gpu, part);
    gpus += part;
  }
  excess.amounts.set(gpu_slot, gpus);
  return excess;
}

}  // namespace berth::nodedb
