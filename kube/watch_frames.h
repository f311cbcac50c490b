#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "kube/object.h"

namespace berth::kube {

// Cuts a watch's body into its events, wherever the pieces that it arrives in happen to end.
class WatchFrames {
 public:
  // The type is ADDED, MODIFIED, DELETED, BOOKMARK or ERROR. The object lasts only for the call.
  using Handler = std::function<Status(std::string_view type, Value object)>;

  // Stops at the first event that is malformed, or that `handle` refuses.
  [[nodiscard]] Status add(std::string_view piece, const Handler& handle);

 private:
  std::string unfinished_;
};

}  // namespace berth::kube
