#pragma once

#include <span>
#include <string>

#include "server/rest/routes.h"

namespace berth::server {

// The OpenAPI 3.0 document of these routes, as JSON.
[[nodiscard]] std::string describe_routes(std::span<const RestRoute> routes);

}  // namespace berth::server
