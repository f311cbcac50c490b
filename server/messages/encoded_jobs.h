#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "armada/submit.pb.h"

// Parsed, the jobs of a large request outgrow the processor's cache, and every pass over them waits
// for memory. So they stay encoded, among the request's unknown fields, and are parsed in turn.

namespace berth::server {

[[nodiscard]] bool parse_all_but_jobs(const std::string& bytes, api::JobSubmitRequest& request);

[[nodiscard]] std::vector<std::string_view> encoded_jobs(const api::JobSubmitRequest& request);

}  // namespace berth::server
