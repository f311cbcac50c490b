#include "server/relay/relay.h"

#include <array>

#include <openssl/crypto.h>
#include <openssl/rand.h>

#include "net/text/encoding.h"
#include "os/log.h"
#include "server/relay/leader_line.h"

namespace berth::server {
namespace {

constexpr Duration tending_period{100};
constexpr Duration last_replies_patience = std::chrono::seconds(2);
// How much longer than a frozen leader's lease a standby waits, so that its end fails no held call
// and no probe.
constexpr Duration takeover_allowance = std::chrono::seconds(5);

std::string new_relay_secret() {
  std::array<unsigned char, 32> bytes{};
  BERTH_CHECK(RAND_bytes(bytes.data(), bytes.size()) == 1);
  return net::to_base64url({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace

void Relay::Alarm::ring() {
  const std::lock_guard lock(mutex);
  rung = true;
  wake.notify_one();
}

Relay::Relay(std::string database_url, Duration leader_lease, RelayHost host)
    : host_(std::move(host)),
      patience_(leader_lease + takeover_allowance),
      secret_(new_relay_secret()),
      finder_(std::move(database_url)) {}

Relay::~Relay() { stop(); }

void Relay::start() {
  const auto own_contact = [this]() -> std::optional<store::LeaderContact> {
    if (!leading()) return std::nullopt;
    store::LeaderContact contact = host_.contact();
    contact.secret = secret_;
    return contact;
  };
  finder_.start(own_contact, [alarm = alarm_] { alarm->ring(); });
  thread_ = std::jthread([this](const std::stop_token& stop) {
    for (bool was_ready = false; !stop.stop_requested();) {
      tend_line();
      release_held_calls();
      const bool ready = readiness().has_value();
      if (std::exchange(was_ready, ready) != ready) host_.readiness_changed(ready);
      std::unique_lock lock(alarm_->mutex);
      alarm_->wake.wait_for(lock, stop, tending_period,
                            [this] { return std::exchange(alarm_->rung, false); });
    }
  });
}

void Relay::stop() {
  thread_ = {};
  std::unique_lock lock(mutex_);
  if (std::exchange(stopped_, true)) return;
  std::shared_ptr<LeaderLine> line = std::move(line_);
  lock.unlock();
  release_held_calls();
  const Steady::time_point deadline = Steady::now() + last_replies_patience;
  while (line && line->awaits_replies() && Steady::now() < deadline) {
    std::this_thread::sleep_for(Duration(5));
  }
  if (line) {
    std::exchange(line, nullptr)
        ->close({ErrorCode::unavailable,
                 "the server is stopping; try again. A change may or may not be stored"});
  }
  net::Upstream::await_all_gone();
  finder_.stop();
}

void Relay::look_again() {
  finder_.look_again();
  alarm_->ring();
}

void Relay::note_standing_by() {
  has_stood_by_ = true;
  finder_.look_again();
}

Status Relay::readiness() const {
  Status led = leading();
  if (led) return host_.health();
  if (!has_stood_by_) return led;
  BERTH_TRY(finder_.leader());
  const std::lock_guard lock(mutex_);
  if (stopped_) return fail(ErrorCode::unavailable, "the server is stopping; try again shortly");
  if (answered_at_ && Steady::now() - *answered_at_ < patience_) return {};
  return line_ ? line_->state() : led;
}

void Relay::route(Router router) {
  if (leading()) return router(nullptr);
  if (const Status ready = readiness(); !ready) return router(fail(ready.error()));
  std::unique_lock lock(mutex_);
  const std::shared_ptr<LeaderLine> line = line_;
  if (!stopped_ && !(line && line->state())) {
    held_.push_back(std::move(router));
    return;
  }
  lock.unlock();
  router(line);
}

Result<std::string> Relay::vouched_peer(std::string_view header) const {
  const std::string_view secret = header.substr(0, header.find(' '));
  if (secret.size() != secret_.size() ||
      CRYPTO_memcmp(secret.data(), secret_.data(), secret.size()) != 0) {
    return fail(ErrorCode::unavailable,
                "a call was relayed to a server that is not the leader; if this goes on, give each "
                "replica an address of its own with --advertise");
  }
  return std::string(header.substr(std::min(secret.size() + 1, header.size())));
}

// While Postgres is silent the line stays, since the leader may still reach it.
void Relay::tend_line() {
  const bool leads = leading().has_value();
  const auto found = finder_.leader();
  if (!leads && !found) return;
  std::optional<store::LeaderContact> leader;
  if (!leads && *found && (*found)->secret != secret_) leader = *found;

  std::unique_lock lock(mutex_);
  std::shared_ptr<LeaderLine> over;
  if (line_ && !(leader && line_->leads_to(*leader))) over = std::move(line_);
  if (leader && !line_) {
    log::info("relaying to the leader", {{"address", leader->address}, {"epoch", leader->epoch}});
    line_ = std::make_shared<LeaderLine>(*leader);
  }
  if (leads) {
    has_stood_by_ = false;
    answered_at_.reset();
  }
  if (line_ && line_->state()) answered_at_ = Steady::now();
  const std::shared_ptr<LeaderLine> line = line_;
  lock.unlock();

  if (line) line->check(*leader, [alarm = alarm_] { alarm->ring(); });
  if (!over) return;
  over->close({ErrorCode::unavailable,
               "another server has become the leader; try again. A change may or may not be "
               "stored"});
}

void Relay::release_held_calls() {
  std::unique_lock lock(mutex_);
  std::vector<Router> held = std::exchange(held_, {});
  lock.unlock();
  for (Router& router : held) route(std::move(router));
}

}  // namespace berth::server
