// What job rows would cost through libpqxx, by their cost in Postgres's binary format.
// Arguments: what divides the size, and the URL of an empty database.
//
// The rows are encoded beforehand and not decoded, which spares the text its dearer half.

#include <fmt/ranges.h>

#include "fixtures.h"
#include "os/log.h"
#include "store/jobs/job_rows.h"
#include "store/schema/schema.h"

namespace berth::bench {
namespace {

constexpr int driver_repeats = 31;

constexpr std::string_view sample_columns =
    "id, job_set, key, spec, priority, deadline_seconds, submitted_at, fail_fast, "
    "requeue_if_preempted, queue, owner, client_id, external_uri, gang_id, gang_cardinality, "
    "gang_uniformity_label";

void must(const Status& status) {
  if (!status) log::error("a statement failed", {{"cause", status.error().message}});
  BERTH_CHECK(status.has_value());
}

// The same rows in each form that Postgres takes.
struct SampleJobs {
  SampleJobs(store::Connection& connection, std::size_t count) {
    must(connection.run(fmt::format(R"(
      INSERT INTO jobs ({}) SELECT lpad(to_hex(n), 32, '0')::uuid, md5('set')::uuid,
        md5('key')::uuid, n, 0, 0, now(), false, false, 'default', 'anonymous', 'job-' || n, NULL,
        NULL, 0, NULL FROM generate_series(1, {}) n)",
                                    sample_columns, count)));
    const std::string select = fmt::format("SELECT {} FROM jobs ORDER BY id", sample_columns);
    must(connection.run(select, {}, [&](const store::Cells& cells) {
      for (const std::string_view cell : cells) (text += cell.empty() ? "\\N" : cell) += '\t';
      text.back() = '\n';
    }));
    make_arrays();
    must(connection.read_binary(select, {}, [&](const store::Cells& cells) {
      std::string& row = binary.begin_row(cells.size());
      for (std::size_t i = 0; i < cells.size(); ++i) {
        store::append_cell(row, store::Bytes{cells[i]});
        arrays[i].add(store::Bytes{cells[i]});
      }
    }));
  }

  void make_arrays() {
    const std::string names = fmt::format(" {},", sample_columns);
    std::map<std::size_t, store::SqlType> types;
    for (const store::JobColumn& column : store::job_columns()) {
      const std::size_t place = names.find(fmt::format(" {},", column.name));
      if (place != std::string::npos) types[place] = column.insert.type;
    }
    for (const auto& [place, type] : types) arrays.emplace_back(type);
  }

  store::CopiedRows binary;
  // As `pqxx::stream_to` sends them.
  std::string text;
  std::vector<store::SqlArray> arrays;
};

// The ways take turns, and each ratio is of neighbours in time, since machines are noisy.
void compare_ways(store::Connection& connection, std::size_t count) {
  const SampleJobs jobs(connection, count);
  const std::string table = fmt::format("jobs ({})", sample_columns);
  const std::string select = "SELECT " + store::live_job_columns() + " FROM jobs ORDER BY id";
  const auto seconds_to_store = [&](const std::function<Status()>& write) {
    must(connection.run("TRUNCATE jobs"));
    return seconds_of([&] { must(write()); });
  };
  const auto skip_row = [](const store::Cells&) {};

  std::map<std::string, std::vector<double>> figures;
  for (int repeat = 0; repeat < driver_repeats; ++repeat) {
    SampleJobs spent = jobs;
    const double copy =
        seconds_to_store([&] { return std::move(spent.binary).copy_into(connection, table); });
    const double text_copy = seconds_to_store(
        [&] { return connection.copy_in("COPY " + table + " FROM STDIN", std::move(spent.text)); });
    const double insert = seconds_to_store([&] {
      return store::run_with_rows(connection, "INSERT INTO " + table + " {rows}", spent.arrays);
    });
    must(connection.run(select));
    const double read = seconds_of([&] { must(connection.read_binary(select, {}, skip_row)); });
    const double text_read = seconds_of([&] { must(connection.run(select, {}, skip_row)); });

    figures["copy_microseconds"].push_back(copy * 1e6 / count);
    figures["text_copy_vs_binary"].push_back(text_copy / copy);
    figures["insert_vs_binary_copy"].push_back(insert / copy);
    figures["read_microseconds"].push_back(read * 1e6 / count);
    figures["text_read_vs_binary"].push_back(text_read / read);
  }
  std::vector<std::string> members;
  for (const auto& [name, values] : figures) {
    members.push_back(fmt::format(R"("{}": {:.2f})", name, median(values)));
  }
  fmt::print("{{{}}}\n", fmt::join(members, ", "));
}

}  // namespace
}  // namespace berth::bench

int main(int argc, char** argv) {
  using namespace berth;
  BERTH_CHECK(argc == 3);
  log::configure(log::Level::warning, log::Format::text);
  const auto connection = store::Connection::open(argv[2]).value();
  bench::must(store::migrate(*connection));
  bench::compare_ways(*connection, bench::scaled(5000, std::span(argv, argc)));
}
