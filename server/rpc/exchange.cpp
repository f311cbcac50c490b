#include "server/rpc/exchange.h"

#include "model/text.h"
#include "os/log.h"

namespace berth::server {

void Exchange::finish(const Status& status) {
  if (finished_.exchange(true)) return;
  if (request_ != nullptr) gate_.audit(call_->info(), caller_, *request_, status);
  if (status) return call_->finish(status);

  const auto& [code, message] = status.error();
  if (code == ErrorCode::internal || code == ErrorCode::data_loss) {
    log::error("a call failed",
               {{"method", call_->info().method->full_name()}, {"cause", message}});
  }
  // The message travels in a header, and clients drop headers of more than 8 KiB once escaped.
  call_->finish(fail(Error{code, clean_text(message, 2000)}));
}

void Exchange::hand_over(const std::shared_ptr<net::CallListener>& listener) {
  {
    const std::lock_guard lock(mutex_);
    if (!closed_) {
      listener_ = listener;
      return;
    }
  }
  listener->on_closed();
}

void Exchange::on_message(std::string message) {
  if (begun_.exchange(true)) {
    if (const auto next = listener()) next->on_message(std::move(message));
    return;
  }
  method_.workers->post([self = shared_from_this(), message = std::move(message)] {
    if (const Status served = self->serve(message); !served) self->finish(served);
  });
}

void Exchange::on_half_close() {
  if (!begun_) return finish(invalid("the call ended without a request"));
  if (const auto next = listener()) next->on_half_close();
}

void Exchange::on_drained() {
  if (const auto next = listener()) next->on_drained();
}

void Exchange::on_closed() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  const auto last = std::move(listener_);
  lock.unlock();
  if (last) last->on_closed();
}

Status Exchange::serve(const std::string& first_message) {
  google::protobuf::Message* request = method_.request_type->New(&arena_);
  if (!request->ParseFromString(first_message)) {
    return invalid("the request is not a valid {}; check that its text is UTF-8",
                   request->GetTypeName());
  }
  BERTH_ASSIGN(caller_, gate_.admit(call_->info(), *request));
  request_ = request;
  return method_.handler(shared_from_this(), *request);
}

std::shared_ptr<net::CallListener> Exchange::listener() {
  const std::lock_guard lock(mutex_);
  return listener_;
}

}  // namespace berth::server
