#include "store/repositories/specs.h"

#include "model/text.h"
#include "spec/jobs/item_scratch.h"
#include "spec/jobs/job_ties.h"
#include "store/postgres/bulk.h"
#include "store/schema/codec.h"

namespace berth::store {
namespace {

constexpr std::size_t full_pack_bytes = 256 << 10;
constexpr std::size_t spec_cache_bytes = 8 << 20;

constexpr std::string_view select_packs_of_jobs =
    "SELECT id, specs, NULL, NULL FROM spec_packs WHERE id = ANY ({})";
constexpr std::string_view select_packs_of_tasks = R"(
  SELECT p.id, a.spec, a.id, array_to_string(ARRAY(
    SELECT array_index FROM jobs WHERE id BETWEEN first_job AND last_job ORDER BY id), ',')
  FROM job_packs p JOIN arrays a ON a.id = p.array_id WHERE p.id = ANY ({}))";

spec::Submitter submitter_of(const storage::SpecPack& pack) {
  return {pack.user(), {pack.groups().begin(), pack.groups().end()}};
}

}  // namespace

void SpecPacker::set_submitter(const spec::Submitter& submitter) {
  close_pack();
  open_.clear_groups();
  open_.set_user(submitter.user);
  open_.mutable_groups()->Add(submitter.groups.begin(), submitter.groups.end());
}

void SpecPacker::add(const api::JobSubmitRequestItem& item) {
  std::string& serialized = *open_.add_items();
  item.SerializeToString(&serialized);
  open_bytes_ += serialized.size();
  if (open_.items_size() == specs_per_pack || open_bytes_ >= full_pack_bytes) close_pack();
}

std::vector<PackedSpecs> SpecPacker::finish() && {
  close_pack();
  return std::move(packs_);
}

void SpecPacker::close_pack() {
  if (open_.items().empty()) return;
  packs_.push_back({compress(open_), static_cast<std::size_t>(open_.items_size())});
  open_.clear_items();
  open_bytes_ = 0;
}

Result<StoredSpec> read_array_spec(Connection& connection, JobId array) {
  Statement statement;
  const std::string sql = "SELECT spec FROM arrays WHERE id = " + statement.bind(array);
  std::string bytes;
  BERTH_TRY(statement.run(connection, sql, [&](Row& row) { bytes = row.bytes(); }));
  if (bytes.empty())
    return fail(ErrorCode::not_found, "array {} is no longer stored", to_text(array));
  storage::SpecPack pack;
  BERTH_TRY(decompress(bytes, pack));
  StoredSpec stored{.submitter = submitter_of(pack)};
  BERTH_TRY(parse(pack.items(0), stored.item));
  return stored;
}

Result<std::vector<StoredSpec>> SpecReader::read(std::span<const SpecId> specs) {
  std::vector<StoredSpec> stored;
  BERTH_TRY(visit(specs, [&](std::size_t, const auto& item, const spec::Submitter& submitter) {
    stored.push_back({item, submitter});
  }));
  return stored;
}

Status SpecReader::visit(std::span<const SpecId> specs, const SpecVisitor& take) {
  std::optional<SpecId> missing;
  BERTH_TRY(visit_kept(specs, [&](std::size_t place, auto& item, const spec::Submitter& submitter) {
    if (!missing && !item.has_pod_spec()) missing = specs[place];
    if (!missing) take(place, item, submitter);
  }));
  if (!missing) return {};
  return fail(ErrorCode::data_loss, "spec {} is not in the database; restore it from a backup",
              static_cast<std::int64_t>(*missing));
}

Status SpecReader::visit_kept(std::span<const SpecId> specs, const SpecVisitor& take) {
  Packs packs;
  for (const SpecId spec : specs) {
    const auto [entry, added] = packs.try_emplace(pack_of(spec));
    if (added) entry->second = recall(entry->first);
  }
  BERTH_TRY(fetch_missing(packs, select_packs_of_jobs));
  BERTH_TRY(fetch_missing(packs, select_packs_of_tasks));

  spec::ItemScratch scratch;
  for (std::size_t place = 0; place < specs.size(); ++place) {
    api::JobSubmitRequestItem& item = scratch.next();
    const PackPtr& pack = packs[pack_of(specs[place])];
    const auto index = static_cast<int>(static_cast<std::int64_t>(specs[place]) % specs_per_pack);
    const bool is_task = pack && !pack->array.empty();
    if (!pack || index >= (is_task ? std::ssize(pack->indices) : pack->specs.items_size())) {
      take(place, item, {});
      continue;
    }
    BERTH_TRY(parse(pack->specs.items(is_task ? 0 : index), item));
    if (is_task) spec::make_task(item, pack->array, pack->indices[index]);
    take(place, item, pack->submitter);
  }
  return {};
}

Status SpecReader::fetch_missing(Packs& packs, std::string_view query) {
  std::vector<std::int64_t> missing;
  for (const auto& [id, pack] : packs) {
    if (!pack) missing.push_back(id);
  }
  if (missing.empty()) return {};

  Statement statement;
  const std::string sql = fmt::format(fmt::runtime(query), statement.bind_all(missing));
  Status decoded;
  const auto take_pack = [&](BinaryRow& row) {
    const std::int64_t id = row.integer();
    auto pack = std::make_shared<Pack>();
    if (decoded) decoded = decompress(row.view(), pack->specs);
    if (!decoded) return;
    pack->submitter = submitter_of(pack->specs);
    pack->array = row.id<JobId>();
    for (const std::string& index : split_list(row.view())) {
      pack->indices.push_back(to_number<std::uint32_t>(index).value_or(0));
    }
    remember(id, packs[id] = pack);
  };
  BERTH_TRY(connections_.read(
      [&](Connection& connection) { return read_binary(connection, statement, sql, take_pack); },
      lookup_patience));
  return decoded;
}

SpecReader::PackPtr SpecReader::recall(std::int64_t id) {
  const std::lock_guard lock(mutex_);
  const auto found = cached_.find(id);
  if (found == cached_.end()) return nullptr;
  by_last_use_.splice(by_last_use_.begin(), by_last_use_, found->second);
  return found->second->pack;
}

void SpecReader::remember(std::int64_t id, const PackPtr& pack) {
  const std::size_t bytes = pack->specs.SpaceUsedLong();
  const std::lock_guard lock(mutex_);
  if (cached_.contains(id)) return;
  cached_[id] = by_last_use_.insert(by_last_use_.begin(), {id, pack, bytes});
  for (cached_bytes_ += bytes; cached_bytes_ > spec_cache_bytes; by_last_use_.pop_back()) {
    cached_bytes_ -= by_last_use_.back().bytes;
    cached_.erase(by_last_use_.back().id);
  }
}

void SpecReader::forget() {
  const std::lock_guard lock(mutex_);
  by_last_use_.clear();
  cached_.clear();
  cached_bytes_ = 0;
}

}  // namespace berth::store
