#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "net/call.h"
#include "spec/configuration/config.h"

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

struct Ports {
  std::uint16_t grpc = 0;
  std::uint16_t http = 0;
};

// How other replicas reach a server.
struct Whereabouts {
  std::string address;
  std::string executor_address;
  // PEM. Empty without TLS.
  std::string certificate;
};

// What the listeners serve.
struct Backstage {
  // Every method that `handler` answers.
  std::vector<const google::protobuf::MethodDescriptor*> methods;
  net::CallHandler handler;
  // These two do not block.
  std::function<bool(const net::CallInfo&)> is_from_replica;
  std::function<Status()> readiness;
  // Prometheus's text format. May block for a moment.
  std::function<std::string()> metrics;
};

// The gRPC and HTTP listeners. Destroying it closes the ports and ends the open calls.
class FrontDoor {
 public:
  [[nodiscard]] static Result<std::unique_ptr<FrontDoor>> open(const ListenOptions& options,
                                                               const spec::Config& config,
                                                               Backstage backstage);
  virtual ~FrontDoor() = default;

  [[nodiscard]] virtual Ports ports() const = 0;
  [[nodiscard]] virtual Whereabouts whereabouts() const = 0;
  // Sets what gRPC's health service answers.
  virtual void set_serving(bool serving) = 0;
};

}  // namespace berth::server
