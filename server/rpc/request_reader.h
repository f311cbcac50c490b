#pragma once

#include <cstddef>
#include <string>

#include <google/protobuf/message.h>

#include "model/error.h"
#include "spec/configuration/server_config.h"

namespace berth::server {

// An empty message takes two bytes on the wire and up to hundreds in memory.
constexpr std::size_t max_unpacked_request_bytes = std::size_t{1} << 30;

// Parses a request, unless it has too many jobs or would take too much memory.
[[nodiscard]] Status read_request(const std::string& bytes, const spec::Limits& limits,
                                  google::protobuf::Message& request);

}  // namespace berth::server
