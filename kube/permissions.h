#pragma once

#include <span>
#include <string>
#include <string_view>

#include "kube/client.h"

// Finding out at start what would otherwise fail later, in the middle of someone's job.

namespace berth::kube {

struct Permission {
  std::string_view verb;
  std::string_view group;
  // As RBAC spells it, such as pods or pods/log.
  std::string_view resource;
  // Empty means the whole cluster.
  std::string name_space;
};

// Checks that the server is there, is trusted and takes our credentials. An error gives the remedy.
[[nodiscard]] Status check_connection(const Client& client);

[[nodiscard]] Result<bool> is_allowed(const Client& client, const Permission& permission);

// An error lists every permission that is missing.
[[nodiscard]] Status require_permissions(const Client& client, std::span<const Permission> needed);

}  // namespace berth::kube
