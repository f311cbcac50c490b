// A job set's event stream.

#include "model/text.h"
#include "server/api/services.h"
#include "server/relay/queue_lookup.h"
#include "store/history/event_log.h"
#include "store/schema/codec.h"

namespace berth::server {
namespace {

constexpr std::size_t most_unsent_event_bytes = 256 << 10;

class EventWatcher final : public Pump {
 public:
  EventWatcher(ExchangePtr exchange, WorkerPool& workers, std::shared_ptr<Feed> feed,
               EventCursor from, bool stay_open)
      : Pump(std::move(exchange), workers),
        feed_(std::move(feed)),
        from_(from),
        position_(from.index ? from.position - 1 : from.position),
        stay_open_(stay_open) {}

 private:
  Status step() override {
    if (client_is_behind(most_unsent_event_bytes)) return {};
    BERTH_ASSIGN(EventPagePtr page, feed_->page_after(position_));
    if (!page) {
      if (!stay_open_) finish({});
      return {};
    }
    for (const EventPage::Message& message : page->messages) {
      const bool seen = message.position == from_.position && message.index <= from_.index;
      if (!seen) exchange().call().send(message.bytes);
    }
    position_ = page->end;
    last_page_ = std::move(page);
    wake();
    return {};
  }

  const std::shared_ptr<Feed> feed_;
  const EventCursor from_;
  std::int64_t position_;
  const bool stay_open_;
  // Held for the watchers that are just behind this one.
  EventPagePtr last_page_;
};

Status check_job_set_exists(Services& services, const JobSet& job_set) {
  BERTH_ASSIGN(const bool exists, services.database.read([&](store::Connection& connection) {
    return store::job_set_exists(connection, store::digest_of(job_set));
  }));
  if (exists) return {};
  return fail(ErrorCode::not_found, "queue {} has no job set \"{}\"; berth jobs shows them",
              job_set.queue, printable(job_set.name));
}

Status get_job_set_events(Services& services, const ExchangePtr& exchange,
                          const api::JobSetRequest& request) {
  const JobSet job_set{request.queue(), request.id()};
  BERTH_TRY(look_up_queue(services.loop, services.database, job_set.queue));
  BERTH_TRY(spec::validate_job_set(job_set));
  BERTH_ASSIGN(const EventCursor from, parse_message_id(request.from_message_id()));
  if (request.errorifmissing()) {
    BERTH_TRY(check_job_set_exists(services, job_set));
  }
  const std::shared_ptr<Feed> feed = services.events.open(job_set);
  const auto watcher = std::make_shared<EventWatcher>(exchange, services.workers.streams, feed,
                                                      from, request.watch());
  feed->follow(watcher);
  watcher->start();
  return {};
}

Status watch_job_set(Services& services, const ExchangePtr& exchange,
                     const api::WatchRequest& request) {
  api::JobSetRequest same;
  same.set_queue(request.queue());
  same.set_id(request.job_set_id());
  same.set_from_message_id(request.from_id());
  same.set_watch(true);
  same.set_errorifmissing(true);
  return get_job_set_events(services, exchange, same);
}

}  // namespace

void add_event_methods(Router& router) {
  router.add("api.Event.GetJobSetEvents", get_job_set_events);
  router.add("api.Event.Watch", watch_job_set);
}

}  // namespace berth::server
