#include "store/history/run_output.h"

#include "store/schema/codec.h"

namespace berth::store {
namespace {

Rows<RunId, std::string, Bytes> attachment_rows(const std::vector<RunAttachment>& attachments) {
  Rows<RunId, std::string, Bytes> rows;
  for (const auto& [run, executor, bytes] : attachments) rows.add(run, executor, Bytes{bytes});
  return rows;
}

// A report that is sent again ends no later than the last one stored, and so counts once.
constexpr std::string_view add_usage = R"(
  INSERT INTO run_usage
  SELECT u.run, u.resource, sum(u.samples), sum(u.samples * u.mean), max(u.peak), max(u.at)
  FROM (SELECT DISTINCT * FROM ({rows}) sent (run, executor, resource, samples, mean, peak, at)) u
  JOIN runs r ON r.id = u.run AND r.executor = u.executor
  LEFT JOIN run_usage old ON old.run = u.run AND old.resource = u.resource
  WHERE old.run IS NULL OR u.at > old.reported_at
  GROUP BY u.run, u.resource
  ON CONFLICT (run, resource) DO UPDATE
  SET samples = run_usage.samples + excluded.samples, total = run_usage.total + excluded.total,
      peak = greatest(run_usage.peak, excluded.peak), reported_at = excluded.reported_at)";

}  // namespace

Status write_run_output(Connection& connection, const Batch& batch) {
  BERTH_TRY(attachment_rows(batch.log_tails).run(connection, R"(
    INSERT INTO log_tails SELECT u.run, u.tail FROM ({rows}) u (run, executor, tail)
    JOIN runs r ON r.id = u.run AND r.executor = u.executor ON CONFLICT DO NOTHING)"));
  BERTH_TRY(attachment_rows(batch.ingresses).run(connection, R"(
    UPDATE runs r SET ingress = u.ingress FROM ({rows}) u (run, executor, ingress)
    WHERE r.id = u.run AND r.executor = u.executor)"));

  Rows<RunId, std::string, std::string, std::int64_t, double, double, Time> usage;
  for (const UsageSample& use : batch.usage) {
    usage.add(use.run, use.executor, use.resource, use.samples, use.mean, use.peak, use.at);
  }
  return usage.run(connection, add_usage);
}

Result<std::optional<v1::LogText>> read_log_tail(Connection& connection, RunId run) {
  Statement statement;
  const std::string sql = "SELECT tail FROM log_tails WHERE run = " + statement.bind(run);
  std::optional<v1::LogText> tail;
  Status decoded;
  BERTH_TRY(statement.run(connection, sql,
                          [&](Row& row) { decoded = decompress(row.bytes(), tail.emplace()); }));
  BERTH_TRY(decoded);
  return tail;
}

}  // namespace berth::store
