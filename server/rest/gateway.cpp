#include "server/rest/gateway.h"

#include <mutex>

#include <fmt/ranges.h>
#include <google/protobuf/message.h>
#include <nlohmann/json.hpp>

#include "model/text.h"
#include "net/rpc/status_codes.h"
#include "net/text/encoding.h"
#include "net/transport/limits.h"
#include "spec/wire/proto_json.h"

namespace berth::server {
namespace {

constexpr std::string_view json_type = "application/json";
constexpr std::size_t max_body_values = 4'000'000;

std::unique_ptr<google::protobuf::Message> blank_message(const google::protobuf::Descriptor* type) {
  return std::unique_ptr<google::protobuf::Message>(
      google::protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
}

nlohmann::ordered_json error_object(const Error& error) {
  const std::string message = clean_text(error.message, 1 << 16);
  return {{"error", message}, {"code", static_cast<int>(error.code)}, {"message", message}};
}

Result<std::string> take_plain_body(net::HttpExchange& exchange) {
  const std::string encoding = lower_case(exchange.request().header("content-encoding"));
  std::string body = exchange.take_body();
  if (encoding == "gzip") return net::gunzip(body, net::max_request_bytes);
  if (encoding.empty() || encoding == "identity") return body;
  return invalid("Content-Encoding: send the body as it is, or with gzip");
}

// Counted before parsing, since a value of two bytes can take hundreds in memory.
Status check_value_count(std::string_view json) {
  std::size_t values = 0;
  bool in_text = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '\\') ++i;
    if (c == '"') in_text = !in_text;
    if (!in_text && (c == ',' || c == '[' || c == '{')) ++values;
  }
  if (values <= max_body_values) return {};
  return fail(ErrorCode::resource_exhausted,
              "the body has more than the limit of {} JSON values; send it in smaller parts",
              max_body_values);
}

Status read_rest_body(const std::string& body, const RestRoute& route,
                      google::protobuf::Message& message) {
  BERTH_TRY(check_value_count(body));
  const bool is_blank = body.find_first_not_of(" \t\r\n") == std::string::npos;
  if (!route.is_strict() || is_blank) return spec::from_json(body, message);
  BERTH_ASSIGN(const auto document, spec::parse_json_document(body, "request body"));
  std::vector<std::string> unknown_keys;
  BERTH_TRY(spec::read_message(spec::Value(document.get(), 0), message, &unknown_keys));
  if (!unknown_keys.empty()) return invalid("{}", unknown_keys.front());
  return {};
}

Status read_rest_query(std::string_view query, const RestRoute& route,
                       google::protobuf::Message& message) {
  if (route.takes_body) {
    if (query.empty() || !route.is_strict()) return {};
    return invalid("this route takes its fields in a JSON body, not in the query");
  }
  const auto parameters = net::decode_form(query);
  if (!parameters) return invalid("the query has a % without two hexadecimal digits after it");
  for (const auto& [name, value] : *parameters) {
    const Status set = spec::set_field(message, name, value);
    if (!set && (route.is_strict() || set.error().code != ErrorCode::not_found)) {
      return invalid("query: {}", set.error().message);
    }
  }
  return {};
}

Result<std::string> read_rest_request(net::HttpExchange& exchange, const RestRoute& route,
                                      const RestRoute::Bindings& bindings) {
  const auto message = blank_message(route.method->input_type());
  BERTH_ASSIGN(const std::string body, take_plain_body(exchange));
  if (route.takes_body) {
    BERTH_TRY(read_rest_body(body, route, *message));
  }
  BERTH_TRY(read_rest_query(exchange.request().query, route, *message));
  // Last, so that a call acts on what its path names.
  for (const auto& [field, value] : bindings) {
    BERTH_TRY(spec::set_field(*message, field, value));
  }
  return message->SerializeAsString();
}

class RestCall final : public net::Call {
 public:
  RestCall(std::shared_ptr<net::HttpExchange> exchange, net::CallInfo info, std::string challenge)
      : exchange_(std::move(exchange)), info_(std::move(info)), challenge_(std::move(challenge)) {}

  [[nodiscard]] const net::CallInfo& info() const override { return info_; }
  // The only message comes unasked.
  void read_next() override {}
  [[nodiscard]] std::size_t backlog_bytes() const override { return exchange_->backlog_bytes(); }

  void send(std::string bytes) override {
    const auto message = blank_message(info_.method->output_type());
    if (!message->ParseFromString(bytes)) {
      finish(fail(ErrorCode::internal, "the reply is not a valid {}", message->GetTypeName()));
      return;
    }
    std::string json = spec::to_json(*message);
    const std::lock_guard lock(mutex_);
    if (!info_.method->server_streaming()) {
      reply_ = std::move(json);
      return;
    }
    // Not before the first message, so that a refusal can still have its own HTTP status.
    if (!std::exchange(streaming_, true)) exchange_->begin(200, json_type);
    exchange_->write(fmt::format("{{\"result\":{}}}\n", json));
  }

  void finish(const Status& status) override {
    const std::lock_guard lock(mutex_);
    if (streaming_) {
      if (!status) exchange_->write(stream_error_line(status.error()));
      exchange_->end();
    } else if (status) {
      exchange_->respond(200, json_type, std::exchange(reply_, {}));
    } else {
      if (status.error().code == ErrorCode::unauthenticated) {
        exchange_->add_header("WWW-Authenticate", challenge_);
      }
      respond_with_error(*exchange_, status.error());
    }
  }

 private:
  // Armada's gateway names the code `grpc_code` here.
  static std::string stream_error_line(const Error& error) {
    nlohmann::ordered_json object = error_object(error);
    object["grpc_code"] = static_cast<int>(error.code);
    object["http_code"] = net::http_status_of(error.code);
    return fmt::format("{{\"error\":{}}}\n", object.dump());
  }

  std::shared_ptr<net::HttpExchange> exchange_;
  net::CallInfo info_;
  std::string challenge_;
  std::mutex mutex_;
  std::string reply_;
  bool streaming_ = false;
};

class RestCallObserver final : public net::HttpObserver {
 public:
  explicit RestCallObserver(std::shared_ptr<net::CallListener> listener)
      : listener_(std::move(listener)) {}

  void on_drained() override { listener_->on_drained(); }
  void on_closed() override { listener_->on_closed(); }

 private:
  std::shared_ptr<net::CallListener> listener_;
};

}  // namespace

void respond_with_error(net::HttpExchange& exchange, const Error& error, int http_status) {
  exchange.respond(http_status != 0 ? http_status : net::http_status_of(error.code), json_type,
                   error_object(error).dump());
}

RestGateway::RestGateway(std::vector<RestRoute> routes, net::CallHandler handler,
                         std::string challenge)
    : routes_(std::move(routes)), handler_(std::move(handler)), challenge_(std::move(challenge)) {}

std::shared_ptr<net::HttpObserver> RestGateway::serve(
    const std::shared_ptr<net::HttpExchange>& exchange) const {
  const net::IncomingRequest& request = exchange->request();
  const auto path = split_path(request.path);
  if (!path) {
    respond_with_error(*exchange, {ErrorCode::invalid_argument, "the path is malformed"});
    return nullptr;
  }
  std::vector<std::string_view> other_verbs;
  for (const RestRoute& route : routes_) {
    const auto bindings = route.match(*path);
    if (bindings && route.verb == request.verb) return begin_call(exchange, route, *bindings);
    if (bindings) other_verbs.push_back(route.verb);
  }
  if (other_verbs.empty()) {
    respond_with_error(*exchange,
                       {ErrorCode::not_found, "there is no such route; /openapi.json lists them"});
    return nullptr;
  }
  const std::string allowed = fmt::format("{}", fmt::join(other_verbs, ", "));
  exchange->add_header("Allow", allowed);
  respond_with_error(*exchange, {ErrorCode::unimplemented, "this route takes only " + allowed},
                     405);
  return nullptr;
}

std::shared_ptr<net::HttpObserver> RestGateway::begin_call(
    const std::shared_ptr<net::HttpExchange>& exchange, const RestRoute& route,
    const RestRoute::Bindings& bindings) const {
  auto message = read_rest_request(*exchange, route, bindings);
  if (!message) {
    respond_with_error(*exchange, message.error());
    return nullptr;
  }
  const net::IncomingRequest& request = exchange->request();
  net::CallInfo info{.method = route.method,
                     .authorization = std::string(request.header("authorization")),
                     .peer = request.peer,
                     .local = request.local};
  exchange->add_header("Cache-Control", "no-store");
  auto listener = handler_(std::make_shared<RestCall>(exchange, std::move(info), challenge_));
  if (!listener) return nullptr;
  listener->on_message(std::move(*message));
  listener->on_half_close();
  return std::make_shared<RestCallObserver>(std::move(listener));
}

}  // namespace berth::server
