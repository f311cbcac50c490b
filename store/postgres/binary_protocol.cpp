#include "store/postgres/binary_protocol.h"

#include <memory>

#include <libpq-fe.h>

#include "store/postgres/errors.h"

namespace berth::store {
namespace {

constexpr std::size_t copy_piece_bytes = 64 << 10;
constexpr int binary_format = 1;

struct ClearResult {
  void operator()(PGresult* result) const { PQclear(result); }
};
using LibpqResult = std::unique_ptr<PGresult, ClearResult>;

Status expect(ExecStatusType wanted, const PGconn* connection, const LibpqResult& result) {
  if (PQresultStatus(result.get()) == wanted) return {};
  const char* const sqlstate = PQresultErrorField(result.get(), PG_DIAG_SQLSTATE);
  if (sqlstate == nullptr) return out_of_reach(PQerrorMessage(connection));
  return refusal(sqlstate, PQresultErrorMessage(result.get()));
}

}  // namespace

Status copy_through_libpq(PGconn* connection, const std::string& sql, std::string_view data) {
  BERTH_TRY(expect(PGRES_COPY_IN, connection, LibpqResult(PQexec(connection, sql.c_str()))));
  for (std::size_t offset = 0; offset < data.size(); offset += copy_piece_bytes) {
    const std::string_view piece = data.substr(offset, copy_piece_bytes);
    if (PQputCopyData(connection, piece.data(), static_cast<int>(piece.size())) != 1) {
      return out_of_reach(PQerrorMessage(connection));
    }
  }
  if (PQputCopyEnd(connection, nullptr) != 1) return out_of_reach(PQerrorMessage(connection));
  // libpq drops the end of the results when it starts the next statement.
  return expect(PGRES_COMMAND_OK, connection, LibpqResult(PQgetResult(connection)));
}

Status read_through_libpq(PGconn* connection, const std::string& sql,
                          const std::vector<std::string>& parameters, const CellReader& read) {
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const std::string& parameter : parameters) {
    values.push_back(parameter.data());
    lengths.push_back(static_cast<int>(parameter.size()));
  }
  const std::vector<int> formats(parameters.size(), binary_format);
  const LibpqResult result(PQexecParams(connection, sql.c_str(), static_cast<int>(values.size()),
                                        nullptr, values.data(), lengths.data(), formats.data(),
                                        binary_format));
  BERTH_TRY(expect(PGRES_TUPLES_OK, connection, result));

  Cells cells(PQnfields(result.get()));
  for (int row = 0, rows = PQntuples(result.get()); row < rows; ++row) {
    for (int column = 0; column < std::ssize(cells); ++column) {
      const int length = PQgetlength(result.get(), row, column);
      cells[column] = length == 0 && PQgetisnull(result.get(), row, column) != 0
                          ? std::string_view()
                          : std::string_view(PQgetvalue(result.get(), row, column), length);
    }
    read(cells);
  }
  return {};
}

}  // namespace berth::store
