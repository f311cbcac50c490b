#pragma once

#include <memory>
#include <string>
#include <vector>

#include "net/http/exchange.h"
#include "net/rpc/call.h"
#include "server/rest/routes.h"

namespace berth::server {

// Turns HTTP requests into the same calls that gRPC makes, so that both meet the same checks.
// Thread-safe.
class RestGateway {
 public:
  // `challenge` is the WWW-Authenticate header of a 401.
  RestGateway(std::vector<RestRoute> routes, net::CallHandler handler, std::string challenge);

  [[nodiscard]] std::shared_ptr<net::HttpObserver> serve(
      const std::shared_ptr<net::HttpExchange>& exchange) const;

 private:
  [[nodiscard]] std::shared_ptr<net::HttpObserver> begin_call(
      const std::shared_ptr<net::HttpExchange>& exchange, const RestRoute& route,
      const RestRoute::Bindings& bindings) const;

  std::vector<RestRoute> routes_;
  net::CallHandler handler_;
  std::string challenge_;
};

// Answers with Armada's error object. A status of zero takes the one that stands for the code.
void respond_with_error(net::HttpExchange& exchange, const Error& error, int http_status = 0);

}  // namespace berth::server
