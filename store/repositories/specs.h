#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "berth/storage.pb.h"
#include "spec/jobs/job.h"
#include "store/postgres/connection_pool.h"

// Specs are stored in packs: neighbours in a request are much alike, so they compress well
// together, and they tend to be leased together too.

namespace berth::store {

// Part of the stored format.
constexpr std::int64_t specs_per_pack = 64;

[[nodiscard]] constexpr std::int64_t pack_of(SpecId spec) {
  return static_cast<std::int64_t>(spec) / specs_per_pack;
}

struct PackedSpecs {
  std::string bytes;
  std::size_t count = 0;
};

// Packs the specs of one request, in order.
class SpecPacker {
 public:
  // Whose the next items are.
  void set_submitter(const spec::Submitter& submitter);
  void add(const api::JobSubmitRequestItem& item);
  // The next item begins a new one.
  void close_pack();
  [[nodiscard]] std::vector<PackedSpecs> finish() &&;

 private:
  storage::SpecPack open_;
  std::size_t open_bytes_ = 0;
  std::vector<PackedSpecs> packs_;
};

struct StoredSpec {
  api::JobSubmitRequestItem item;
  spec::Submitter submitter;
};

// As it was prepared, without what each task gets.
[[nodiscard]] Result<StoredSpec> read_array_spec(Connection& connection, JobId array);

// Is given a spec's place among those asked for. The item may be taken apart, and is on an arena
// that lasts until the call returns.
using SpecVisitor =
    std::function<void(std::size_t place, api::JobSubmitRequestItem&, const spec::Submitter&)>;

// Reads specs, and keeps the packs that were used last. Thread-safe.
class SpecReader {
 public:
  explicit SpecReader(ConnectionPool& connections) : connections_(connections) {}

  // In the order asked.
  [[nodiscard]] Result<std::vector<StoredSpec>> read(std::span<const SpecId> specs);
  // For many: it takes them one at a time, which stays in the processor's cache.
  [[nodiscard]] Status visit(std::span<const SpecId> specs, const SpecVisitor& take);
  // The same, but a spec that has been deleted with its job reads as an empty one.
  [[nodiscard]] Status visit_kept(std::span<const SpecId> specs, const SpecVisitor& take);
  // For when the database may have been restored from a backup, which frees ids for reuse.
  void forget();

 private:
  struct Pack {
    storage::SpecPack specs;
    spec::Submitter submitter;
    // For a pack of tasks, whose one item is their array's.
    JobId array;
    std::vector<std::uint32_t> indices;
  };
  using PackPtr = std::shared_ptr<const Pack>;
  using Packs = absl::flat_hash_map<std::int64_t, PackPtr>;
  struct Cached {
    std::int64_t id;
    PackPtr pack;
    std::size_t bytes;
  };

  [[nodiscard]] Status fetch_missing(Packs& packs, std::string_view query);
  [[nodiscard]] PackPtr recall(std::int64_t id);
  void remember(std::int64_t id, const PackPtr& pack);

  ConnectionPool& connections_;
  std::mutex mutex_;
  std::list<Cached> by_last_use_;
  absl::flat_hash_map<std::int64_t, std::list<Cached>::iterator> cached_;
  std::size_t cached_bytes_ = 0;
};

}  // namespace berth::store
