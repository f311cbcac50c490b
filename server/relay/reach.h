#pragma once

#include <string>

#include <google/protobuf/descriptor.h>

namespace berth::server {

// Whether a call, given its first message, needs what only the leader holds.
[[nodiscard]] bool needs_leader(const google::protobuf::MethodDescriptor& method,
                                const std::string& request);

[[nodiscard]] bool is_for_executors(const google::protobuf::MethodDescriptor* method);

}  // namespace berth::server
