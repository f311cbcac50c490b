#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <variant>

#include "executor/backend.h"
#include "executor/categories.h"
#include "executor/gang_gatherer.h"
#include "executor/node_table.h"
#include "executor/outbox.h"
#include "executor/run_store.h"
#include "executor/usage_reporter.h"

namespace berth::executor {

struct CoreSettings {
  std::string name;
  std::string pool;
  ResourceList minimum_job_size;
  std::size_t server_count = 1;
  Duration usage_interval = std::chrono::seconds(60);
  Categories categories;
  bool allows_exec = false;
  Duration heartbeat_period = std::chrono::seconds(2);
  // An idle stream is tested this often.
  Duration probe_period = std::chrono::seconds(10);
  // A stream on which a batch waits this long for its acknowledgement is given up.
  Duration acknowledgement_timeout = std::chrono::seconds(30);
  Duration first_backoff = std::chrono::milliseconds(50);
  Duration max_backoff = std::chrono::seconds(2);
};

// One stream to a server at a time. No method blocks or calls the core.
class Link {
 public:
  virtual ~Link() = default;

  // What the server sends comes back as inputs, and then exactly one `LinkDown`.
  virtual void open(std::size_t server) = 0;
  // Allowed from `open` on. Messages arrive in order, up to the point where the stream breaks.
  virtual void send(v1::ExecutorMessage message) = 0;
  // Breaks the stream, which brings its `LinkDown`.
  virtual void close() = 0;
};

struct LinkDown {};
struct Room {
  std::optional<std::map<std::string, Amount>> limit;
};
// Take no more work, and give all runs back.
struct Leave {};

// From the link, from the backend's events, and from whoever runs the executor.
using Input = std::variant<LinkDown, v1::ServerMessage, v1::NodeChanges, v1::RunReport, FoundRun,
                           UsageSample, Room, v1::Reply, v1::GrowthFailure, Leave>;

// All that an executor decides, with no thread, clock or socket: the same seed, inputs and times
// give the same calls on the link and the backend. Neither may call back; their events are queued
// and come in through `handle`.
class Core {
 public:
  // `inventory` is what `backend.open` gave.
  Core(CoreSettings settings, Inventory inventory, Link& link, Backend& backend,
       std::uint64_t seed);

  void handle(Input input, Time now);
  // Sends what is due. Call it after every group of inputs, and again by the time it returns.
  [[nodiscard]] Time advance(Time now);

  [[nodiscard]] bool holds_runs() const { return !runs_.all().empty(); }
  [[nodiscard]] bool is_connected() const { return stream_ == Stream::up; }
  // A server is listening, and has yet to acknowledge some reports.
  [[nodiscard]] bool is_delivering() const { return stream_ == Stream::up && !outbox_.empty(); }

 private:
  // A stream is `up` from its first acknowledgement.
  enum class Stream : std::uint8_t { down, opening, up, closing };

  void on(LinkDown, Time now);
  void on(v1::ServerMessage message, Time now);
  void on(const v1::NodeChanges& changes, Time now);
  void on(v1::RunReport report, Time now);
  void on(const FoundRun& found, Time now);
  void on(const UsageSample& sample, Time now);
  void on(Room room, Time now);
  void on(v1::Reply reply, Time now);
  void on(v1::GrowthFailure failure, Time now);
  void on(Leave, Time now);

  void take_lease(v1::RunLease lease, Time now);
  void stop_runs(const v1::StopRuns& order, Time now);
  void give_back(const std::vector<std::string>& run_ids, std::string_view why, Time now);
  void take_acknowledgement(std::uint64_t sequence, Time now);
  [[nodiscard]] std::uint64_t adopt_order(std::uint64_t servers_number);
  void take_tunnel_order(v1::TunnelOrder order, Time now);
  // Zero if it is not open.
  [[nodiscard]] std::uint64_t own_number_of(std::uint64_t servers_number) const;
  void abandon_order(std::uint64_t servers_number);

  void connect(Time now);
  void send_nodes(std::vector<v1::NodeChanges> messages);
  void send_run_list(Time now);
  void send_reports(Time now);
  void send_batch(v1::ReportBatch batch);
  [[nodiscard]] std::vector<std::string> held_run_ids() const;
  [[nodiscard]] Time next_wake() const;

  CoreSettings settings_;
  Link& link_;
  Backend& backend_;
  std::mt19937_64 random_;
  v1::Hello hello_;

  RunStore runs_;
  GangGatherer gangs_;
  NodeTable nodes_;
  Outbox outbox_;
  UsageReporter usage_;
  Room room_;
  bool leaving_ = false;

  // The server's number for each open order, by ours. A new stream may use its numbers again.
  std::map<std::uint64_t, std::uint64_t> orders_;
  std::uint64_t last_order_ = 0;

  Stream stream_ = Stream::down;
  std::size_t server_ = 0;
  std::uint32_t failed_connections_ = 0;
  Time connect_at_;
  Time heartbeat_at_;
  Time probe_at_;
};

}  // namespace berth::executor
