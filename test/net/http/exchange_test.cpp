#include "net/http/exchange.h"

#include "support/catch.h"

namespace berth::net {
namespace {

// An exchange as its client sees it.
class Conversation {
 public:
  explicit Conversation(std::string request) : exchange(parsed(std::move(request)), [] {}) {}

  // What has been sent since the last call.
  std::string sent() {
    auto [bytes, last] = exchange.take_output();
    is_over = last;
    return bytes;
  }

  HttpExchange exchange;
  bool is_over = false;

 private:
  static IncomingRequest parsed(std::string text) {
    RequestParser parser;
    REQUIRE(parser.consume(text));
    REQUIRE(parser.complete());
    return std::move(parser.request());
  }
};

std::string body_in(const std::string& reply) { return reply.substr(reply.find("\r\n\r\n") + 4); }

}  // namespace

TEST_CASE("A whole reply states its length") {
  Conversation talk("GET / HTTP/1.1\r\n\r\n");
  talk.exchange.add_header("Vary", "Origin");
  talk.exchange.respond(404, "text/plain", "gone");
  CHECK(talk.sent() ==
        "HTTP/1.1 404 Not Found\r\nVary: Origin\r\nContent-Length: 4\r\nConnection: keep-alive\r\n"
        "Content-Type: text/plain\r\nX-Content-Type-Options: nosniff\r\n\r\ngone");
  CHECK(talk.is_over);
  CHECK(talk.exchange.keeps_connection());

  talk.exchange.respond(200, "text/plain", "a second reply");
  CHECK(talk.sent().empty());
}

TEST_CASE("An empty reply states its length, unless its status allows no body") {
  const int status = GENERATE(200, 204);
  Conversation talk("GET / HTTP/1.1\r\n\r\n");
  talk.exchange.respond(status, "", "");
  const std::string reply = talk.sent();
  CHECK((reply.find("Content-Length: 0\r\n") != std::string::npos) == (status == 200));
  CHECK_THAT(reply, !ContainsSubstring("Content-Type:"));
  CHECK(body_in(reply).empty());
  CHECK(talk.is_over);
}

TEST_CASE("A stream's head and each of its parts leave at once") {
  Conversation talk("GET / HTTP/1.1\r\n\r\n");
  talk.exchange.begin(200, "text/plain");
  const std::string head = talk.sent();
  CHECK_THAT(head, ContainsSubstring("Transfer-Encoding: chunked\r\n"));
  CHECK(body_in(head).empty());

  talk.exchange.write("sixteen letters.");
  CHECK(talk.sent() == "10\r\nsixteen letters.\r\n");
  talk.exchange.write("");
  talk.exchange.write("a");
  talk.exchange.write("b");
  CHECK(talk.sent() == "1\r\na\r\n1\r\nb\r\n");
  CHECK(!talk.is_over);

  talk.exchange.end();
  CHECK(talk.sent() == "0\r\n\r\n");
  CHECK(talk.is_over);
  CHECK(talk.exchange.keeps_connection());
}

TEST_CASE("A stream may end before its first part") {
  Conversation talk("GET / HTTP/1.1\r\n\r\n");
  talk.exchange.begin(200, "text/plain");
  talk.exchange.end();
  CHECK(body_in(talk.sent()) == "0\r\n\r\n");
  CHECK(talk.is_over);
}

TEST_CASE("A stream to an HTTP/1.0 client ends with the connection") {
  Conversation talk("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
  talk.exchange.begin(200, "text/plain");
  talk.exchange.write("a");
  talk.exchange.write("b");
  talk.exchange.end();
  const std::string reply = talk.sent();
  CHECK_THAT(reply, ContainsSubstring("Connection: close\r\n") && !ContainsSubstring("chunked"));
  CHECK(body_in(reply) == "ab");
  CHECK(talk.is_over);
  CHECK(!talk.exchange.keeps_connection());
}

TEST_CASE("HEAD is answered with the head alone") {
  Conversation talk("HEAD / HTTP/1.1\r\n\r\n");
  const bool streams = GENERATE(false, true);
  if (streams) {
    talk.exchange.begin(200, "text/plain");
    talk.exchange.write("body");
  } else {
    talk.exchange.respond(200, "text/plain", "body");
  }
  const std::string reply = talk.sent();
  CHECK_THAT(reply, ContainsSubstring(streams ? "chunked" : "Content-Length: 4\r\n"));
  CHECK(body_in(reply).empty());
  CHECK(talk.is_over);
}

TEST_CASE("A header's value cannot break the head") {
  Conversation talk("GET / HTTP/1.1\r\n\r\n");
  talk.exchange.add_header("Broken", "a\r\nSet-Cookie: b");
  talk.exchange.add_header("Long", std::string(100'000, 'x'));
  talk.exchange.respond(200, "", "");
  CHECK_THAT(talk.sent(),
             ContainsSubstring("\r\nBroken: aSet-Cookie: b\r\n") && !ContainsSubstring("Long"));
}

TEST_CASE("The invitation to send a body has no headers") {
  CHECK(continue_reply() == "HTTP/1.1 100 Continue\r\n\r\n");
}

}  // namespace berth::net
