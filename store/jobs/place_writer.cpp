#include "store/jobs/place_writer.h"

namespace berth::store {

Result<PlacesByRun> PlaceWriter::find(Connection& connection, std::span<const RunUpdate> runs) {
  const auto first_new = std::ranges::find_if(runs, &RunUpdate::is_new);
  if (first_new == runs.end()) return PlacesByRun();
  // Writing a place again is what keeps it from being deleted.
  if (first_new->run.leased_at >= forget_at_) {
    known_.clear();
    forget_at_ = first_new->run.leased_at + std::chrono::hours(24);
  }

  Rows<std::string, std::string, std::string> unknown;
  const auto id_of = [&](Names names) {
    const auto [entry, is_new] = known_.try_emplace(std::move(names));
    if (is_new) std::apply([&](const auto&... each) { unknown.add(each...); }, entry->first);
    return entry->second;
  };
  PlacesByRun places;
  const auto look_up_all = [&] {
    const Placement* last = nullptr;
    RunPlaces ids;
    for (const RunUpdate& update : runs) {
      if (!update.is_new) continue;
      if (std::exchange(last, update.run.placement.get()) != update.run.placement.get()) {
        ids = {id_of({"", last->address.executor, last->pool}),
               id_of({last->address.node, last->address.executor, ""})};
      }
      places[update.run.id] = ids;
    }
  };
  const std::size_t known_before = known_.size();
  look_up_all();
  if (known_.size() == known_before) return places;

  // Only a place that is missing may take a number, or the daily writes would use them up.
  constexpr std::string_view sql = R"(
    WITH wanted (node, executor, pool) AS ({rows}),
    kept AS (UPDATE places p SET used_at = now() FROM wanted w
             WHERE (p.node, p.executor, p.pool) = (w.node, w.executor, w.pool)
             RETURNING p.node, p.executor, p.pool, p.id),
    added AS (INSERT INTO places (node, executor, pool)
              TABLE wanted EXCEPT SELECT node, executor, pool FROM kept ORDER BY 2, 1
              RETURNING node, executor, pool, id)
    TABLE kept UNION ALL TABLE added)";
  BERTH_TRY(unknown.run(connection, sql, [&](Row& row) {
    const Names names{row.text(), row.text(), row.text()};
    known_[names] = static_cast<std::int32_t>(row.integer());
  }));
  look_up_all();
  return places;
}

}  // namespace berth::store
