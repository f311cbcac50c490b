#include "spec/server_config.h"

#include "spec/section.h"

namespace berth::spec {

void read_server_config(const Section& root, ServerConfig& server) {
  root.read("grpcPort", server.grpc_port);
  root.read("httpPort", server.http_port);
  // In Armada this is the scheduler's port, which executors dial.
  root.section("grpc").read("port", server.executor_port);
  root.section("queryApi").read("maxQueryItems", server.max_query_items, 1);
}

}  // namespace berth::spec
