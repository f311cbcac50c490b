#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace berth::server {

// A port of zero lets the system choose.
struct ListenOptions {
  std::string host = "127.0.0.1";
  std::uint16_t port = 50051;
  std::uint16_t http_port = 8080;
  // A second gRPC port, for sites that keep executors on a network of their own.
  std::optional<std::uint16_t> executor_port;
  // HOST or HOST:PORT, at which other replicas reach this one. Empty takes an address of `host`.
  std::string advertise;
  // Listen beyond loopback although no authentication is configured.
  bool allow_unauthenticated = false;
  // Give every right to this user of the machine without credentials, and refuse its other users.
  std::optional<std::uint32_t> local_owner_uid;
};

}  // namespace berth::server
