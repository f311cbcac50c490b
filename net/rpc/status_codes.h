#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <utility>

#include "model/error.h"

namespace berth::net {

// By gRPC's number: its name, and the HTTP status that stands for it.
inline constexpr std::array<std::pair<std::string_view, int>, 17> status_codes{{
    {"OK", 200},
    {"CANCELLED", 408},
    {"UNKNOWN", 500},
    {"INVALID_ARGUMENT", 400},
    {"DEADLINE_EXCEEDED", 504},
    {"NOT_FOUND", 404},
    {"ALREADY_EXISTS", 409},
    {"PERMISSION_DENIED", 403},
    {"RESOURCE_EXHAUSTED", 429},
    {"FAILED_PRECONDITION", 400},
    {"ABORTED", 409},
    {"OUT_OF_RANGE", 400},
    {"UNIMPLEMENTED", 501},
    {"INTERNAL", 500},
    {"UNAVAILABLE", 503},
    {"DATA_LOSS", 500},
    {"UNAUTHENTICATED", 401},
}};

// A code from the wire can be any number. One that gRPC lacks reads as UNKNOWN.
constexpr const auto& status_code_row(ErrorCode code) {
  const auto number = static_cast<std::size_t>(code);
  return status_codes[number < status_codes.size() ? number : 2];
}

constexpr std::string_view name_of(ErrorCode code) { return status_code_row(code).first; }
constexpr int http_status_of(ErrorCode code) { return status_code_row(code).second; }

}  // namespace berth::net
