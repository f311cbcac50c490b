#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "server/streams/pump.h"
#include "store/postgres/sql.h"
#include "store/repositories/specs.h"

namespace berth::server {

// A place in a job set's events: after this message of this pack.
struct EventCursor {
  std::int64_t position = -1;
  // Absent after the pack's last message.
  std::optional<std::size_t> index;
};

// Empty text is the start.
[[nodiscard]] Result<EventCursor> parse_message_id(std::string_view id);

// Some successive packs, ready to send.
struct EventPage {
  struct Message {
    std::int64_t position = 0;
    std::size_t index = 0;
    // An api.EventStreamMessage.
    std::string bytes;
  };

  std::vector<Message> messages;
  // Of the last pack, even if that gave no message.
  std::int64_t end = 0;
};

using EventPagePtr = std::shared_ptr<const EventPage>;

// One job set's events, shared by all who watch it, so that each page is read once. Thread-safe.
class Feed {
 public:
  Feed(JobSet job_set, store::ConnectionPool& database, store::SpecReader& specs);

  // Wakes the pump after every commit that adds events, for as long as it lives.
  void follow(const std::weak_ptr<Pump>& pump);
  void announce();

  // Null at the end. A page is shared for as long as anyone holds it.
  [[nodiscard]] Result<EventPagePtr> page_after(std::int64_t position);

 private:
  [[nodiscard]] Result<EventPagePtr> read_page(std::int64_t position) const;

  const JobSet job_set_;
  store::ConnectionPool& database_;
  store::SpecReader& specs_;

  std::mutex followers_mutex_;
  std::vector<std::weak_ptr<Pump>> followers_;
  std::atomic<std::uint64_t> announcements_ = 0;

  std::mutex pages_mutex_;
  std::map<std::int64_t, std::weak_ptr<const EventPage>> pages_;
  // The last position that had nothing after it, and the announcements until then.
  std::optional<std::pair<std::int64_t, std::uint64_t>> known_end_;
};

}  // namespace berth::server
