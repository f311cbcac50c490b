#include "kube/watch_frames.h"

#include <utility>

#include "model/text.h"

namespace berth::kube {
namespace {

// Far more than etcd would store of one object.
constexpr std::size_t max_event_bytes = 64 << 20;

Status handle_frame(std::string_view frame, const WatchFrames::Handler& handle) {
  if (trimmed(frame).empty()) return {};
  BERTH_ASSIGN(const Object event, Object::parse(frame));
  const std::string_view type = event["type"].text();
  const Value object = event["object"];
  const bool is_change = type == "ADDED" || type == "MODIFIED" || type == "DELETED";
  // A proxy's own error must not pass for an object.
  if (is_change ? metadata_of(object, "uid").empty() : type != "BOOKMARK" && type != "ERROR") {
    return fail(ErrorCode::unavailable, "a watch sent something that is no event: {}",
                printable(clean_text(frame, 200)));
  }
  return handle(type, object);
}

}  // namespace

Status WatchFrames::add(std::string_view piece, const Handler& handle) {
  for (std::size_t end = 0; (end = piece.find('\n')) != std::string_view::npos;) {
    BERTH_TRY(handle_frame(unfinished_.append(piece.substr(0, end)), handle));
    unfinished_.clear();
    piece.remove_prefix(end + 1);
  }
  if (unfinished_.append(piece).size() <= max_event_bytes) return {};
  return fail(ErrorCode::resource_exhausted, "a watch event has no end");
}

}  // namespace berth::kube
