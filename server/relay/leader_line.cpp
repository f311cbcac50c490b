#include "server/relay/leader_line.h"

#include "server/relay/reach.h"

namespace berth::server {
namespace {

constexpr Duration check_timeout = std::chrono::seconds(3);
constexpr Duration check_period = std::chrono::seconds(1);
constexpr Duration recheck_period{100};

Error no_answer_from(const std::string& address) {
  return {ErrorCode::unavailable,
          fmt::format("the leader does not answer at {}; if it is running, check its --advertise "
                      "and that replicas may reach each other",
                      address)};
}

}  // namespace

LeaderLine::LeaderLine(const store::LeaderContact& contact)
    : contact_(contact),
      for_users_(contact.address, contact.certificate),
      for_executors_(contact.executor_address, contact.certificate),
      answer_(fail(no_answer_from(contact.address))) {}

bool LeaderLine::leads_to(const store::LeaderContact& contact) const {
  return contact.epoch == contact_.epoch && contact.secret == contact_.secret;
}

void LeaderLine::check(const store::LeaderContact& contact, const std::function<void()>& answered) {
  {
    const std::lock_guard lock(mutex_);
    if (Steady::now() < next_check_) return;
    next_check_ = Steady::time_point::max();
  }
  if (contact.certificate != contact_.certificate) {
    for_users_.trust(contact.certificate);
    for_executors_.trust(contact.certificate);
  }
  const auto* const health =
      google::protobuf::DescriptorPool::generated_pool()->FindMethodByName("api.Submit.Health");
  for_users_.probe(*health, contact_.secret, check_timeout,
                   [weak = weak_from_this(), answered](const Status& answer) {
                     const std::shared_ptr<LeaderLine> self = weak.lock();
                     if (!self) return;
                     {
                       const std::lock_guard lock(self->mutex_);
                       self->answer_ = answer;
                       self->next_check_ = Steady::now() + (answer ? check_period : recheck_period);
                     }
                     answered();
                   });
}

Status LeaderLine::state() const {
  const bool connected = for_users_.is_connected();
  const std::lock_guard lock(mutex_);
  const bool said_why = !answer_ && answer_.error().code == ErrorCode::unavailable;
  if (connected && (answer_ || said_why)) return answer_;
  return fail(no_answer_from(contact_.address));
}

Result<std::shared_ptr<net::CallListener>> LeaderLine::forward(
    const std::shared_ptr<net::Call>& call) {
  const net::CallInfo& info = call->info();
  net::Upstream& upstream = is_for_executors(info.method) ? for_executors_ : for_users_;
  return upstream.forward(call, contact_.secret + ' ' + info.peer);
}

void LeaderLine::close(const Error& reason) {
  for_users_.close(reason);
  for_executors_.close(reason);
}

}  // namespace berth::server
