#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "model/error.h"
#include "server/front_door.h"
#include "server/reloading/config_source.h"
#include "spec/configuration/config.h"

namespace berth::server {

struct ServerOptions {
  std::string database_url;
  spec::Config config;
  ListenOptions listen;
  ConfigSource config_source;
  // Of a Postgres standby, or empty.
  std::string read_database_url;
};

// The whole server, running on threads of its own until it is destroyed.
class Server {
 public:
  // Returns once the schema is current and the ports are open. The server becomes ready, and
  // stops answering UNAVAILABLE, when it has loaded the live jobs or found a leader.
  [[nodiscard]] static Result<std::unique_ptr<Server>> start(ServerOptions options);

  // Commits what is under way, ends open calls and joins the threads.
  virtual ~Server() = default;

  // Reloads the configuration if its file has changed, or if it `is_asked` to. One thread calls it
  // a few times a second.
  virtual void follow_config(bool is_asked) = 0;

  [[nodiscard]] virtual Status readiness() const = 0;
  [[nodiscard]] virtual Ports ports() const = 0;
};

}  // namespace berth::server
