#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/error.h"
#include "net/identity/openid.h"

// Saved servers, each with its way to sign in: Berth's own, and those of ~/.armadactl.yaml.

namespace berth::cli {

constexpr const char* default_server = "127.0.0.1:50051";

struct PasswordCredentials {
  std::string user;
  // One of these two, or neither, which leaves $BERTH_PASSWORD.
  std::string password;
  std::string password_file;
};

// Read again for each call, so that the token can rotate.
struct TokenFile {
  std::string path;
};

// A program that prints a token.
struct TokenProgram {
  std::vector<std::string> arguments;
  std::map<std::string, std::string> environment;
  bool interactive = false;
};

struct OpenIdCredentials {
  // With `device`, the token is the one that `berth login` saved.
  enum class Grant : std::uint8_t { device, password, client_credentials };
  Grant grant = Grant::device;
  net::OpenIdClient client;
  std::string user;
  std::string password;
};

// One of armadactl's kinds that Berth lacks. It is refused only if a command needs it.
struct RefusedCredentials {
  std::string why;
};

using Credentials = std::variant<std::monostate, PasswordCredentials, TokenFile, TokenProgram,
                                 OpenIdCredentials, RefusedCredentials>;

struct Context {
  // Empty if no saved context is in use.
  std::string name;
  std::filesystem::path file;
  // HOST:PORT, or several with commas between.
  std::string server = default_server;
  // Unset: decided by the address and the credentials.
  std::optional<bool> tls;
  std::string ca_file;
  Credentials credentials;
};

struct Contexts {
  // One of Berth's hides armadactl's of the same name.
  std::map<std::string, Context> by_name;
  // Empty if there is none.
  std::string current;

  [[nodiscard]] Result<Context> find(const std::string& name) const;
};

// Berth's own, under $XDG_CONFIG_HOME or ~/.config. It may not exist yet.
[[nodiscard]] std::filesystem::path contexts_file();

// Missing files count as empty.
[[nodiscard]] Result<Contexts> read_contexts();

}  // namespace berth::cli
