#pragma once

#include <cstdint>
#include <optional>

namespace berth::spec {

class Section;

// What the server holds at once. docs/limits.md gives each.
struct Limits {
  std::uint32_t max_jobs_per_request = 100'000;
  std::uint32_t max_pending_calls = 10'000;
  std::uint64_t max_pending_bytes = std::uint64_t{512} << 20;
  std::uint32_t max_streams = 50'000;
  std::uint32_t max_executor_calls = 10'000;
  std::uint32_t max_connections = 10'000;
};

// The server's settings that concern neither scheduling, submission nor security.
struct ServerConfig {
  // A flag of the command line overrules each of the ports.
  std::optional<std::uint16_t> grpc_port;
  std::optional<std::uint16_t> http_port;
  std::optional<std::uint16_t> executor_port;
  // The most job ids in one query.
  std::uint32_t max_query_items = 500;
  Limits limits;
};

void read_server_config(const Section& root, ServerConfig& server);

}  // namespace berth::spec
