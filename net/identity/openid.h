#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "model/error.h"
#include "model/time.h"
#include "net/http/client.h"

// Talking to an OpenID Connect provider. Everything here blocks, and no error holds a secret.
// A provider that cannot be reached gives `unavailable`; one that says no, `unauthenticated`.

namespace berth::net {

// What a provider says of itself. An endpoint that it lacks is empty.
struct OpenIdProvider {
  std::string issuer;
  std::string keys_url;
  std::string token_url;
  std::string device_url;
  // It takes a client's secret in a form, and not in a header.
  bool wants_secret_in_form = false;
};

// Refuses a provider that calls itself by another URL, or leads from HTTPS to HTTP.
[[nodiscard]] Result<OpenIdProvider> discover_provider(const HttpClient& http,
                                                       const std::string& provider_url,
                                                       Duration timeout);

struct OpenIdClient {
  std::string provider_url;
  std::string client_id;
  // Empty for a public client.
  std::string client_secret;
  // "openid" is added wherever a person signs in.
  std::vector<std::string> scopes;
  // PEM text. Empty trusts the system's authorities.
  std::string certificate_authority;
};

struct Tokens {
  std::string access_token;
  // These two may be empty.
  std::string id_token;
  std::string refresh_token;
  // Of the token that `bearer` gives. `Time{}` if the provider did not say.
  Time expires;
  // Set through `choose`.
  bool prefers_id_token = false;

  // The one to send: the ID token if that is preferred, or if the access token is no JWT, which a
  // server could check.
  [[nodiscard]] const std::string& bearer() const;
  // Whether only the ID token names this audience.
  [[nodiscard]] bool is_id_token_meant_for(const std::string& client_id) const;
  // Keeps `expires` true of the bearer.
  void choose(bool id_token_first);
};

// What the person must do in a browser. The texts are the provider's, made printable.
struct DevicePrompt {
  std::string url;
  std::string code;
  // The same page with the code filled in, or empty.
  std::string complete_url;
};

// The device flow of RFC 8628. Calls `show` once, then waits until the person has decided, the
// code has expired, or a stop is requested.
[[nodiscard]] Result<Tokens> device_login(const OpenIdClient& client,
                                          const std::function<void(const DevicePrompt&)>& show,
                                          const std::stop_token& stop = {});

// The result keeps `refresh_token` unless the provider replaces it.
[[nodiscard]] Result<Tokens> refresh_tokens(const OpenIdClient& client,
                                            const std::string& refresh_token);
[[nodiscard]] Result<Tokens> password_login(const OpenIdClient& client, const std::string& username,
                                            const std::string& password);
[[nodiscard]] Result<Tokens> client_credentials_login(const OpenIdClient& client);

}  // namespace berth::net
