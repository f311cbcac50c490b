// A refresh from the executor repository in Postgres into the engine.
// Arguments: what divides the size, and the URL of an empty database.

#include "fixtures.h"
#include "os/log.h"
#include "store/repositories/executor_repository.h"
#include "store/schema/codec.h"
#include "store/schema/schema.h"

int main(int argc, char** argv) {
  using namespace berth;
  using namespace berth::bench;
  BERTH_CHECK(argc == 3);
  log::configure(log::Level::warning, log::Format::text);
  const std::size_t nodes = scaled(50'000, std::span(argv, argc));
  const auto connection = store::Connection::open(argv[2]).value();
  BERTH_CHECK(store::migrate(*connection).has_value());
  const ExecutorRecord cluster = mixed_cluster(nodes, Yard::start);
  const store::ExecutorEdit edit{store::encode(*cluster.shape), store::encode(*cluster.conditions),
                                 Yard::start};
  BERTH_CHECK(store::write_executor_edits(*connection, {{"cluster", edit}}).has_value());

  std::vector<double> full;
  std::vector<double> unchanged;
  for (int repeat = 0; repeat < 5; ++repeat) {
    store::ExecutorRepository repository;
    Engine engine({}, 1, Yard::start);
    const auto refresh = [&] {
      engine.refresh(repository.refresh(*connection).value(), Yard::start);
    };
    full.push_back(seconds_of(refresh));
    unchanged.push_back(seconds_of(refresh));
    BERTH_CHECK(engine.nodes("", "", "").size() == nodes);
  }
  fmt::print(R"({{"refresh_unchanged_vs_full": {}, "refresh_full_milliseconds": {}}})",
             median(unchanged) / median(full), median(full) * 1000);
}
