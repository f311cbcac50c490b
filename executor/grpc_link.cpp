#include "executor/grpc_link.h"

#include <algorithm>

#include "executor/reports.h"
#include "os/log.h"

namespace berth::executor {

GrpcLink::~GrpcLink() {
  close();
  if (reader_.joinable()) reader_.join();
}

void GrpcLink::open(std::size_t server) {
  // Its last act was to post the LinkDown that led here.
  if (reader_.joinable()) reader_.join();
  unwritten_.clear();
  unwritten_reply_bytes_ = 0;
  inbox_.set_unwritten_reply_bytes(0);
  closed_ = false;
  closed_by_us_ = false;
  reader_ = std::thread([this, &options = servers_.at(server)] {
    log_end(options.address, converse(options));
    inbox_.post(LinkDown{});
  });
}

void GrpcLink::send(v1::ExecutorMessage message) {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  unwritten_reply_bytes_ += bytes_in(message.reply());
  inbox_.set_unwritten_reply_bytes(unwritten_reply_bytes_);
  unwritten_.push_back(std::move(message));
  changed_.notify_one();
}

void GrpcLink::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  closed_by_us_ = true;
  if (stream_ != nullptr) stream_->cancel();
  changed_.notify_one();
}

Status GrpcLink::converse(const net::ChannelOptions& server) {
  // A new channel each time, so that gRPC's own back-off does not add to the core's.
  const net::Channel channel(server);
  BERTH_ASSIGN(const auto stream, channel.open("berth.v1.Executors/Connect"));
  {
    const std::lock_guard lock(mutex_);
    if (closed_) return {};
    stream_ = stream.get();
  }
  std::thread writer([&] { write_until_closed(*stream); });

  v1::ServerMessage message;
  for (bool first = true; stream->read(message); first = false) {
    if (first) {
      log::info("executor connected", {{"server", server.address}});
      logged_problems_.clear();
    }
    inbox_.post(std::exchange(message, {}));
  }
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    stream_ = nullptr;
    changed_.notify_one();
  }
  writer.join();
  return stream->finish();
}

void GrpcLink::write_until_closed(net::Stream& stream) {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return closed_ || !unwritten_.empty(); });
    if (closed_) return;
    const v1::ExecutorMessage message = std::move(unwritten_.front());
    unwritten_.pop_front();
    lock.unlock();
    if (!stream.write(message)) return;
    lock.lock();
    unwritten_reply_bytes_ -= bytes_in(message.reply());
    inbox_.set_unwritten_reply_bytes(unwritten_reply_bytes_);
  }
}

void GrpcLink::log_end(const std::string& address, const Status& status) {
  if (const std::lock_guard lock(mutex_); closed_by_us_) return;
  const Error error =
      status ? Error{ErrorCode::unavailable, "the server ended the stream"} : status.error();
  std::string problem = fmt::format("{} {}", address, static_cast<int>(error.code));
  if (std::ranges::count(logged_problems_, problem) > 0) return;
  logged_problems_.push_back(std::move(problem));
  log::warning("executor has no server; its runs go on, and it keeps trying",
               {{"server", address}, {"cause", error.message}});
}

}  // namespace berth::executor
