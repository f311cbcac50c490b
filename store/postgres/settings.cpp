#include "store/postgres/settings.h"

#include <map>
#include <memory>

#include <libpq-fe.h>

namespace berth::store {

Result<std::string> connection_settings(const std::string& url, ServerRole role) {
  std::map<std::string, std::string> settings{{"application_name", "berth"},
                                              {"connect_timeout", "3"},
                                              {"keepalives_idle", "5"},
                                              {"keepalives_interval", "2"},
                                              {"tcp_user_timeout", "15000"}};
  if (role == ServerRole::primary) settings["target_session_attrs"] = "read-write";
  // libpqxx cannot take a URL apart.
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  if (!options) {
    return invalid(
        "the database URL cannot be read; write it as postgres://USER:PASSWORD@HOST:PORT/NAME");
  }
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) settings[option->keyword] = option->val;
  }
  settings["client_encoding"] = "UTF8";

  std::string text;
  for (const auto& [name, value] : settings) {
    text += name + "='";
    for (const char character : value) {
      if (character == '\'' || character == '\\') text += '\\';
      text += character;
    }
    text += "' ";
  }
  return text;
}

}  // namespace berth::store
