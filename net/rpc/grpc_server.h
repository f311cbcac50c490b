#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "net/rpc/call.h"
#include "net/transport/certificate.h"
#include "net/transport/endpoint.h"

namespace berth::net {

struct GrpcServerOptions {
  // A port of zero lets the system choose.
  Endpoint endpoint;
  // Null serves without TLS.
  std::shared_ptr<CertificateFiles> certificate;
  std::vector<const google::protobuf::MethodDescriptor*> methods;
  CallHandler handler;
  // Counted for each method and client address, so that one client's flood refuses nobody else
  // and a flood of submissions refuses no report.
  std::size_t max_open_calls = 10'000;
  std::size_t max_connections = 10'000;
  // Neither limit refuses a replica, which speaks for many clients.
  std::function<bool(const CallInfo&)> is_from_replica;
  // Whether a method is served on a connection past the limit too.
  std::function<bool(const google::protobuf::MethodDescriptor*)> takes_any_connection;
};

// Serves methods by descriptor, beside gRPC's health and reflection services. Destroying it
// closes the port and returns once every listener has had `on_closed`.
class GrpcServer {
 public:
  [[nodiscard]] static Result<std::unique_ptr<GrpcServer>> start(GrpcServerOptions options);
  virtual ~GrpcServer() = default;

  [[nodiscard]] virtual std::uint16_t port() const = 0;
  // What the health service answers. It starts as not serving.
  virtual void set_serving(bool serving) = 0;
};

}  // namespace berth::net
