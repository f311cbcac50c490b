#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "server/handlers.h"
#include "server/listen_options.h"
#include "spec/configuration/config.h"

namespace berth::server {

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

// The gRPC and HTTP listeners. Destroying it closes the ports and ends the open calls.
class FrontDoor {
 public:
  [[nodiscard]] static Result<std::unique_ptr<FrontDoor>> open(const ListenOptions& options,
                                                               const spec::Config& config,
                                                               Handlers handlers);
  virtual ~FrontDoor() = default;

  [[nodiscard]] virtual Ports ports() const = 0;
  [[nodiscard]] virtual Whereabouts whereabouts() const = 0;
  // Sets what gRPC's health service answers.
  virtual void set_serving(bool serving) = 0;
};

}  // namespace berth::server
