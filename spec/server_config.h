#pragma once

#include <cstdint>
#include <optional>

namespace berth::spec {

class Section;

// The server's settings that concern neither scheduling, submission nor security.
struct ServerConfig {
  // A flag of the command line overrules each of the ports.
  std::optional<std::uint16_t> grpc_port;
  std::optional<std::uint16_t> http_port;
  std::optional<std::uint16_t> executor_port;
  // The most job ids in one query.
  std::uint32_t max_query_items = 500;
};

void read_server_config(const Section& root, ServerConfig& server);

}  // namespace berth::spec
