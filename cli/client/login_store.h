#pragma once

#include <functional>
#include <optional>
#include <string>

#include "model/error.h"
#include "net/identity/openid.h"

// What `berth login` keeps: one file for each server, which only its owner can read. A token is
// sent to no other server than the one that it was saved for.

namespace berth::cli {

struct SavedLogin {
  net::OpenIdClient client;
  net::Tokens tokens;
};

// `server` is the address as the client dials it.
[[nodiscard]] Result<std::optional<SavedLogin>> load_login(const std::string& server);
[[nodiscard]] Status save_login(const std::string& server, const SavedLogin& login);
// Returns whether there was one.
[[nodiscard]] Result<bool> forget_login(const std::string& server);

// A source for `ChannelOptions::authorization`, or an empty one if nobody has logged in to the
// server. It renews the token shortly before it expires, and saves the new one. Thread-safe.
[[nodiscard]] std::function<Result<std::string>()> login_authorization(const std::string& server);

}  // namespace berth::cli
