#include "server/streams/feed.h"

#include <absl/strings/numbers.h>

#include "model/text.h"
#include "server/streams/client_events.h"
#include "store/history/event_log.h"
#include "store/schema/codec.h"

namespace berth::server {
namespace {

// Ids have the shape of Armada's: milliseconds, position, index, and 1 for a pack's last message.
Status add_to_page(EventPage& page, const store::PlacedEvents& placed, const JobSet& job_set,
                   store::SpecReader& specs) {
  const auto& stored = placed.pack->events();
  const std::string prefix =
      fmt::format("{}:{}:", stored.empty() ? 0 : stored.rbegin()->unix_millis(), placed.position);
  const std::size_t first = page.messages.size();
  const std::size_t count = count_client_events(*placed.pack);
  page.messages.resize(first + count);
  page.end = placed.position;
  return write_client_events(*placed.pack, job_set, specs, [&](std::size_t index, auto& message) {
    // Clients reject a message that holds no event.
    if (message.message().events_case() == api::EventMessage::EVENTS_NOT_SET) return;
    message.mutable_id()
        ->assign(prefix)
        .append(std::to_string(index))
        .append(index + 1 == count ? ":1" : ":0");
    page.messages[first + index] = {placed.position, index, message.SerializeAsString()};
  });
}

}  // namespace

Result<EventCursor> parse_message_id(std::string_view id) {
  if (id.empty()) return EventCursor{};
  const std::vector<std::string> parts = split_list(id, ':');
  std::int64_t position = 0;
  std::size_t index = 0;
  if (parts.size() != 4 || !absl::SimpleAtoi(parts[1], &position) || position < 0 ||
      !absl::SimpleAtoi(parts[2], &index) || (parts[3] != "0" && parts[3] != "1")) {
    return invalid("\"{}\" is no message id; give the id of an event as it came, or none",
                   printable(clean_text(id, 80)));
  }
  return EventCursor{position, parts[3] == "1" ? std::nullopt : std::optional(index)};
}

Feed::Feed(JobSet job_set, store::ConnectionPool& database, store::SpecReader& specs)
    : job_set_(std::move(job_set)), database_(database), specs_(specs) {}

void Feed::follow(const std::weak_ptr<Pump>& pump) {
  // A newcomer may have seen a commit in Postgres that is not announced yet.
  ++announcements_;
  const std::lock_guard lock(followers_mutex_);
  std::erase_if(followers_, [](const auto& follower) { return follower.expired(); });
  followers_.push_back(pump);
}

void Feed::announce() {
  ++announcements_;
  const std::lock_guard lock(followers_mutex_);
  for (const std::weak_ptr<Pump>& follower : followers_) {
    if (const std::shared_ptr<Pump> pump = follower.lock()) pump->wake();
  }
}

Result<EventPagePtr> Feed::page_after(std::int64_t position) {
  const std::lock_guard lock(pages_mutex_);
  if (const auto held = pages_.find(position); held != pages_.end()) {
    if (EventPagePtr page = held->second.lock()) return page;
  }
  const std::pair<std::int64_t, std::uint64_t> question{position, announcements_};
  if (known_end_ == question) return nullptr;

  BERTH_ASSIGN(EventPagePtr page, read_page(position));
  if (page) {
    std::erase_if(pages_, [](const auto& entry) { return entry.second.expired(); });
    pages_[position] = page;
  } else {
    known_end_ = question;
  }
  return page;
}

Result<EventPagePtr> Feed::read_page(std::int64_t position) const {
  BERTH_ASSIGN(const auto packs, database_.read([&](store::Connection& connection) {
    return store::read_events(connection, store::digest_of(job_set_), position);
  }));
  if (packs.empty()) return nullptr;
  auto page = std::make_shared<EventPage>();
  for (const store::PlacedEvents& placed : packs) {
    BERTH_TRY(add_to_page(*page, placed, job_set_, specs_));
  }
  std::erase_if(page->messages, [](const auto& message) { return message.bytes.empty(); });
  return page;
}

}  // namespace berth::server
