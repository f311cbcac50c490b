#pragma once

#include <cstdint>
#include <string_view>

namespace berth::executor {

enum class PullFault : std::uint8_t {
  none,
  may_pass,
  this_node,
  no_access,
  no_such_image,
  bad_name
};

// From the reason and the message of a container that waits.
[[nodiscard]] PullFault pull_fault_of(std::string_view reason, std::string_view message);

}  // namespace berth::executor
