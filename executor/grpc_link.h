#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "executor/core.h"
#include "executor/inbox.h"
#include "net/rpc/channel.h"

namespace berth::executor {

// The stream to a real server: one thread reads it and another writes it.
class GrpcLink final : public Link {
 public:
  GrpcLink(std::vector<net::ChannelOptions> servers, Inbox& inbox)
      : servers_(std::move(servers)), inbox_(inbox) {}
  ~GrpcLink() override;

  void open(std::size_t server) override;
  void send(v1::ExecutorMessage message) override;
  void close() override;

 private:
  [[nodiscard]] Status converse(const net::ChannelOptions& server);
  void write_until_closed(net::Stream& stream);
  void log_end(const std::string& address, const Status& status);

  std::vector<net::ChannelOptions> servers_;
  Inbox& inbox_;
  // Only the reader uses it. A server that stays away is logged once.
  std::vector<std::string> logged_problems_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<v1::ExecutorMessage> unwritten_;
  std::size_t unwritten_reply_bytes_ = 0;
  net::Stream* stream_ = nullptr;
  bool closed_ = true;
  bool closed_by_us_ = false;
  std::thread reader_;
};

}  // namespace berth::executor
