#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "model/time.h"
#include "net/http/exchange.h"
#include "net/transport/certificate.h"
#include "net/transport/endpoint.h"

namespace berth::net {

struct HttpServerOptions {
  // A port of zero lets the system choose.
  Endpoint endpoint;
  // Null serves without TLS.
  std::shared_ptr<CertificateFiles> certificate;
  HttpHandler handler;

  std::size_t max_connections = 10'000;
  // The bodies of all requests that are arriving or wait for a worker.
  std::size_t max_buffered_bytes = std::size_t{512} << 20;
  // For a whole request to arrive, idle time before it included, and for a client to take some of
  // a reply. Nothing limits the handler, or the silence between the parts of a stream.
  Duration patience = std::chrono::seconds(120);
};

// An HTTP/1.1 server on threads of its own. Destroying it closes the port and returns once every
// observer has had `on_closed`.
class HttpServer {
 public:
  [[nodiscard]] static Result<std::unique_ptr<HttpServer>> start(HttpServerOptions options);
  virtual ~HttpServer() = default;

  [[nodiscard]] virtual std::uint16_t port() const = 0;
};

}  // namespace berth::net
