#pragma once

#include <span>
#include <string>
#include <string_view>

#include "model/error.h"

// Kubernetes's name rules as checks. Each error reads "FIELD: problem".

namespace berth::spec {

[[nodiscard]] Status check_dns_label(std::string_view field, std::string_view text);
[[nodiscard]] Status check_label_key(std::string_view field, std::string_view text);
[[nodiscard]] Status check_label_value(std::string_view field, std::string_view text);
// One entry of the map `field`.
[[nodiscard]] Status check_label(std::string_view field, std::string_view key,
                                 std::string_view value);

// The name of a queue, pool, node or the like: any text that Postgres can hold and index.
[[nodiscard]] Status check_plain_name(std::string_view field, std::string_view text,
                                      std::size_t max_bytes = 253);

// The error for a name that is none of `known`, with the nearest one or else the list.
[[nodiscard]] tl::unexpected<Error> unknown_name(std::string_view field, std::string_view what,
                                                 std::string_view name,
                                                 std::span<const std::string> known);

}  // namespace berth::spec
