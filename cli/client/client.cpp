#include "cli/client/client.h"

#include <atomic>
#include <deque>

#include <google/protobuf/empty.pb.h>

#include "cli/client/format.h"
#include "model/text.h"
#include "net/transport/limits.h"
#include "os/pause.h"

namespace berth::cli {
namespace {

using SteadyClock = std::chrono::steady_clock;

constexpr Duration call_timeout = std::chrono::minutes(2);
// A server that has never answered is probably not there. One that has is probably restarting.
constexpr Duration patience_at_first = std::chrono::seconds(1);
constexpr Duration patience_later = std::chrono::minutes(1);
constexpr Duration retry_pause(200);

}  // namespace

struct Client::State {
  // One for each address, tried in turn.
  std::deque<net::Channel> channels;
  std::atomic<std::size_t> turn = 0;
  std::atomic<bool> has_answered = false;
  bool has_credentials = false;
  std::string same_server;
  // Says where the address came from, if the user may not know.
  std::string origin;

  [[nodiscard]] const net::Channel& channel() const { return channels[turn % channels.size()]; }

  // Repeats `attempt` while the server is away or overloaded. It sets its argument if it got some
  // way.
  Status persist(const std::function<Status(bool&)>& attempt, const std::stop_token& stop) {
    std::optional<SteadyClock::time_point> away_since;
    bool told = false;
    for (std::size_t tries = 1;; ++tries) {
      bool progressed = false;
      std::size_t tried = turn;
      const Status outcome = attempt(progressed);
      if (stop.stop_requested()) return {};
      const bool overloaded = !outcome && outcome.error().message.starts_with(net::overload_prefix);
      if (outcome || progressed || overloaded) has_answered = true;
      if (outcome) return {};
      if (outcome.error().code != ErrorCode::unavailable && !overloaded) {
        return fail(explain(outcome.error()));
      }

      if (progressed || !away_since) away_since = SteadyClock::now();
      const auto away = SteadyClock::now() - *away_since;
      // A frozen leader fails its own call, and the one that a standby relays to it.
      const bool tried_all = tries >= 2 * channels.size();
      if (away >= (has_answered ? patience_later : patience_at_first) && tried_all) {
        return fail(explain(outcome.error()));
      }
      if (away >= 2 * patience_at_first && !std::exchange(told, true)) {
        warn(fmt::format("trying again for {}: {}", format_duration(patience_later),
                         outcome.error().message));
      }
      // Threads that fail together must move on by one address, not by one each.
      turn.compare_exchange_strong(tried, tried + 1);
      os::pause(retry_pause, stop);
    }
  }

  [[nodiscard]] Error explain(Error error) const {
    if (error.code == ErrorCode::unavailable) error.message += origin;
    if (error.code == ErrorCode::unauthenticated && !has_credentials) {
      error.message += "\nSign in with `berth login`, --user or --token-file.";
    }
    return error;
  }
};

Client::Client(const net::ChannelOptions& options) : state_(std::make_shared<State>()) {
  state_->has_credentials = static_cast<bool>(options.authorization);
  for (const std::string& address : split_list(options.address)) {
    net::ChannelOptions one = options;
    one.address = address;
    state_->channels.emplace_back(std::move(one));
  }
}

Result<Client> Client::connect(const ClientOptions& options) {
  BERTH_ASSIGN(const Context context, choose_context(options));
  BERTH_ASSIGN(const net::ChannelOptions channel, channel_options(context));
  Client client(channel);
  State& state = *client.state_;
  if (!options.context.empty()) state.same_server += " --context " + shell_word(options.context);
  if (!options.server.empty()) {
    state.same_server += " --server " + shell_word(options.server);
  } else if (!context.name.empty()) {
    state.origin = fmt::format("\nThe address is that of context {} in {}.", context.name,
                               context.file.string());
  }
  return client;
}

Status Client::call(std::string_view method, const google::protobuf::MessageLite& request,
                    google::protobuf::MessageLite& response) const {
  return state_->persist(
      [&](bool&) { return state_->channel().call(method, request, response, call_timeout); }, {});
}

Status Client::order(std::string_view method, const google::protobuf::MessageLite& request) const {
  google::protobuf::Empty ignored;
  return call(method, request, ignored);
}

Status Client::read_stream(const StreamCall& call) const {
  bool is_retry = false;
  const auto attempt = [&](bool& progressed) -> Status {
    if (std::exchange(is_retry, true) && call.before_retry) call.before_retry();
    BERTH_ASSIGN(const auto stream, state_->channel().open(call.method, call.request));
    const std::stop_callback cancel(call.stop, [&] { stream->cancel(); });
    while (stream->read(call.message)) {
      progressed = true;
      if (!call.on_message()) return {};
    }
    return stream->finish();
  };
  return state_->persist(attempt, call.stop);
}

Result<std::unique_ptr<net::Stream>> Client::open(std::string_view method) const {
  return state_->channel().open(method);
}

const std::string& Client::address() const { return state_->channel().address(); }

const std::string& Client::same_server() const { return state_->same_server; }

}  // namespace berth::cli
