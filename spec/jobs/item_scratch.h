#pragma once

#include <array>
#include <string_view>

#include <google/protobuf/arena.h>

#include "armada/submit.pb.h"
#include "model/error.h"

namespace berth::spec {

// Room for one job item at a time, and for the messages that are made from it. A pod spec has
// dozens of parts, which here cost no allocation each.
class ItemScratch {
 public:
  // An empty item. The one before is gone, with all else on its arena.
  [[nodiscard]] api::JobSubmitRequestItem& next() {
    arena_.Reset();
    return *google::protobuf::Arena::CreateMessage<api::JobSubmitRequestItem>(&arena_);
  }

  [[nodiscard]] Result<api::JobSubmitRequestItem*> parse_next(std::string_view bytes) {
    api::JobSubmitRequestItem& item = next();
    if (item.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return &item;
    return invalid("encoding: is not a valid JobSubmitRequestItem; check that its text is UTF-8");
  }

 private:
  alignas(std::max_align_t) std::array<char, 16 << 10> memory_;
  google::protobuf::Arena arena_{memory_.data(), memory_.size()};
};

// Requires an item of an ItemScratch. Parts move between the two without being copied.
template <typename Message>
[[nodiscard]] Message& message_beside(const api::JobSubmitRequestItem& item) {
  BERTH_CHECK(item.GetArena() != nullptr);
  return *google::protobuf::Arena::CreateMessage<Message>(item.GetArena());
}

}  // namespace berth::spec
