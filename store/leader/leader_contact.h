#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "store/postgres/connection.h"

namespace berth::store {

// How the other replicas reach the leader of one term.
struct LeaderContact {
  std::int64_t epoch = 0;
  // Both are HOST:PORT, and differ if executors have a port of their own.
  std::string address;
  std::string executor_address;
  std::string secret;
  // PEM. Empty without TLS.
  std::string certificate;

  bool operator==(const LeaderContact&) const = default;
};

// Does nothing if the contact's term is over.
[[nodiscard]] Status publish_contact(Connection& connection, const LeaderContact& contact);

// Nothing while the latest term has no contact. Fails on a database that takes no writes.
[[nodiscard]] Result<std::optional<LeaderContact>> read_contact(Connection& connection);

}  // namespace berth::store
