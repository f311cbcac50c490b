#include "simulation/stream.h"

namespace berth::simulation {
namespace {

Status without_specs(std::span<const Lease> leases, const server::LeaseTaker& take) {
  for (const Lease& lease : leases) {
    v1::RunLease message;
    message.mutable_lease()->set_job_run_id(to_text(lease.run.id));
    server::add_placement(message, lease);
    take(message);
  }
  return {};
}

}  // namespace

Stream::Stream(Timeline& timeline, Replica& replica, Receiver to_executor)
    : timeline_(timeline),
      replica_(replica),
      life_(replica.life()),
      id_(timeline.roll()),
      to_executor_(std::move(to_executor)) {}

std::shared_ptr<Stream> Stream::open(Timeline& timeline, Replica& replica, Receiver to_executor) {
  std::shared_ptr<Stream> stream(new Stream(timeline, replica, std::move(to_executor)));
  if (Replica::Process* process = replica.process()) {
    process->on_exit[stream->id_] = [stream] { stream->finish(); };
  } else {
    stream->finish();
  }
  return stream;
}

void Stream::send_up(v1::ExecutorMessage message) {
  replica_.run_at(up_.next(timeline_), life_,
                  [self = shared_from_this(), message = std::move(message)](auto& process) {
                    if (self->is_dark_) return;
                    self->unread_.push_back(message);
                    self->read(process);
                  });
}

void Stream::cut(Duration until_executor_notices, Duration until_server_notices) {
  go_dark();
  end_for_executor(timeline_.now() + until_executor_notices);
  end_for_server(timeline_.now() + until_server_notices);
}

void Stream::read(Replica::Process& process) {
  if (!may_read_ || unread_.empty() || is_finished_) return;
  may_read_ = false;
  const v1::ExecutorMessage message = std::move(unread_.front());
  unread_.pop_front();
  if (!message.has_hello()) return process.sessions.at(id_)->take(message);
  auto session =
      server::ExecutorSession::open(process.loop, process.executors, message.hello(), wire());
  if (!session) return finish();
  (process.sessions[id_] = std::move(*session))->link().read_next();
}

server::Wire Stream::wire() {
  const std::shared_ptr<Stream> self = shared_from_this();
  const auto send = [this, self](const v1::ServerMessage& sent) {
    if (is_finished_) return;
    v1::ServerMessage message;
    BERTH_CHECK(message.ParseFromString(sent.SerializeAsString()));
    timeline_.at(down_.next(timeline_), [this, self, message] {
      if (!is_dark_ && !has_executor_noticed_) to_executor_(message);
    });
  };
  const auto read_next = [this, self] {
    replica_.run_at(timeline_.now(), life_, [this, self](Replica::Process& process) {
      may_read_ = true;
      read(process);
    });
  };
  const auto in_order = [this, self](Action task) {
    replica_.run_at(tasks_.next(timeline_), life_, [task = std::move(task)](auto&) { task(); });
  };
  return {send, read_next, [self](const Error&) { self->finish(); }, in_order, without_specs};
}

void Stream::finish() {
  if (std::exchange(is_finished_, true)) return;
  if (!is_dark_) end_for_executor(down_.next(timeline_));
  end_for_server(timeline_.now() + timeline_.lag());
}

void Stream::end_for_executor(Time time) {
  timeline_.at(time, [self = shared_from_this()] {
    if (!std::exchange(self->has_executor_noticed_, true)) self->to_executor_(executor::LinkDown{});
  });
}

void Stream::end_for_server(Time time) {
  replica_.run_at(time, life_, [this, self = shared_from_this()](Replica::Process& process) {
    is_finished_ = true;
    process.on_exit.erase(id_);
    const auto session = process.sessions.extract(id_);
    if (!session) return;
    session.mapped()->link().close({ErrorCode::unavailable, "the stream has ended"});
    session.mapped()->leave();
  });
}

}  // namespace berth::simulation
