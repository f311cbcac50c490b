#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace berth::net {

struct IncomingRequest {
  std::string verb;
  // Both still percent-encoded.
  std::string path;
  std::string query;
  // By lower-case name. Repeats are joined by commas.
  std::map<std::string, std::string, std::less<>> headers;
  std::string body;
  // The client's and the server's end of the connection, as "address:port".
  std::string peer;
  std::string local;
  bool keep_alive = false;
  // An HTTP/1.0 client does not.
  bool takes_chunks = true;

  // Empty if there is none.
  [[nodiscard]] std::string_view header(std::string_view lower_case_name) const {
    const auto found = headers.find(lower_case_name);
    return found == headers.end() ? std::string_view() : found->second;
  }
};

}  // namespace berth::net
