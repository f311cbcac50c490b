#pragma once

#include <functional>
#include <string>
#include <vector>

#include "net/rpc/call.h"

namespace berth::server {

// What the listeners serve.
struct Handlers {
  // Every method that `handler` answers.
  std::vector<const google::protobuf::MethodDescriptor*> methods;
  net::CallHandler handler;
  // These two do not block.
  std::function<bool(const net::CallInfo&)> is_from_replica;
  std::function<Status()> readiness;
  // Prometheus's text format. May block for a moment.
  std::function<std::string()> metrics;
};

}  // namespace berth::server
