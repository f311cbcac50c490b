#pragma once

#include <map>
#include <string>
#include <vector>

#include <google/protobuf/descriptor.h>

#include "server/relay/reach.h"
#include "server/rpc/exchange.h"

namespace berth::server {

struct Services;

// The table of methods, by names such as "api.Submit.SubmitJobs". Fill it before the first call.
class Router {
 public:
  Router(Services& services, Workers& workers, Allowances& allowances, Entrance entrance)
      : services_(services), workers_(workers), allowances_(allowances), entrance_(entrance) {}

  // A handler that has its answer when it returns.
  template <typename Request, typename Response>
  void add(const std::string& name,
           Result<Response> (*handler)(Services&, const Caller&, Request&)) {
    add_method<Request>(name, [this, handler](const ExchangePtr& exchange, Request& request) {
      exchange->reply(handler(services_, exchange->caller(), request));
      return Status();
    });
  }

  // A handler that answers through the exchange: later, or with a stream.
  template <typename Request>
  void add(const std::string& name, Status (*handler)(Services&, const ExchangePtr&, Request&)) {
    add_method<Request>(name, [this, handler](const ExchangePtr& exchange, Request& request) {
      return handler(services_, exchange, request);
    });
  }

  // For a method that has been added. See `Method::find_kept_reply`.
  template <typename Request>
  void add_kept_replies(const std::string& name,
                        std::optional<std::string> (*find)(Services&, const Request&)) {
    Method& method = methods_.at(name);
    BERTH_CHECK(method.request_type == &Request::default_instance());
    method.find_kept_reply = [this, find](const google::protobuf::Message& request) {
      return find(services_, static_cast<const Request&>(request));
    };
  }

  [[nodiscard]] std::vector<const google::protobuf::MethodDescriptor*> methods() const {
    std::vector<const google::protobuf::MethodDescriptor*> descriptors;
    for (const auto& [name, method] : methods_) descriptors.push_back(find_method(name));
    return descriptors;
  }

  // Requires a call of one of `methods()`.
  [[nodiscard]] std::shared_ptr<net::CallListener> accept(std::shared_ptr<net::Call> call) const {
    const Method& method = methods_.at(call->info().method->full_name());
    return std::make_shared<Exchange>(std::move(call), method, entrance_);
  }

 private:
  static const google::protobuf::MethodDescriptor* find_method(const std::string& name) {
    return google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(name);
  }

  template <typename Request, typename Handler>
  void add_method(const std::string& name, Handler handler) {
    using Message = std::remove_const_t<Request>;
    BERTH_CHECK(find_method(name) != nullptr &&
                find_method(name)->input_type() == Message::descriptor());
    const bool for_executors = is_for_executors(find_method(name));
    Allowance& for_users =
        find_method(name)->server_streaming() ? allowances_.streams : allowances_.calls;
    methods_[name] = {&Message::default_instance(),
                      for_executors ? &workers_.executors : &workers_.calls,
                      for_executors ? &workers_.executors : &workers_.large_calls,
                      for_executors ? &allowances_.executors : &for_users,
                      [handler](const ExchangePtr& exchange, google::protobuf::Message& request) {
                        return handler(exchange, static_cast<Message&>(request));
                      }};
  }

  Services& services_;
  Workers& workers_;
  Allowances& allowances_;
  const Entrance entrance_;
  std::map<std::string, Method> methods_;
};

}  // namespace berth::server
