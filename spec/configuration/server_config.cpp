#include "spec/configuration/server_config.h"

#include "spec/documents/section.h"

namespace berth::spec {

void read_server_config(const Section& root, ServerConfig& server) {
  root.read("grpcPort", server.grpc_port);
  root.read("httpPort", server.http_port);
  // In Armada this is the scheduler's port, which executors dial.
  root.section("grpc").read("port", server.executor_port);
  root.section("queryApi").read("maxQueryItems", server.max_query_items, 1);

  const Section limits = root.section("limits");
  limits.read("maxJobsPerRequest", server.limits.max_jobs_per_request, 1);
  limits.read("maxPendingCalls", server.limits.max_pending_calls, 1);
  // Below the size of one request, some would be told for ever to try again later.
  limits.read("maxPendingBytes", server.limits.max_pending_bytes, 64 << 20);
  limits.read("maxStreams", server.limits.max_streams, 1);
  limits.read("maxExecutorCalls", server.limits.max_executor_calls, 1);
  limits.read("maxConnections", server.limits.max_connections, 1);
}

}  // namespace berth::spec
