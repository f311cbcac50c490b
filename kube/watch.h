#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <stop_token>
#include <string>
#include <thread>

#include <absl/container/flat_hash_set.h>

#include "kube/client.h"

namespace berth::kube {

struct Selection {
  // Of a collection, from `Resource::path`.
  std::string path;
  std::string labels;
  std::string fields;
  std::size_t page_size = 500;
};

// Visits every object, a page at a time, and returns the list's resource version. If the snapshot
// expires between pages, the code is out_of_range. A value lasts only for its visit.
[[nodiscard]] Result<std::string> list(const Client& client, const Selection& selection,
                                       const std::function<void(Value)>& visit,
                                       const std::stop_token& stop = {});

// Keeps a caller up to date with a collection, by listing and then watching. It outlasts outages,
// and lists again when its place in the history has expired.
//
// Identity is the UID, never the name: an object that was replaced while the watch was down is
// reported as one removed and another changed, in either order.
class Watcher {
 public:
  // Called by one thread at a time.
  struct Handlers {
    // The object is new or may have changed. Its last state also comes here, if that is known.
    std::function<void(Value object)> changed;
    std::function<void(const std::string& uid)> removed;
  };

  // `client` must outlive the watcher.
  Watcher(const Client& client, Selection selection, Handlers handlers);

  // Lists on the caller's thread, then watches on its own until destroyed.
  [[nodiscard]] Status start();

  // Since when the server has been out of reach, or the epoch if it is not.
  [[nodiscard]] Time failing_since() const { return failing_since_; }

 private:
  [[nodiscard]] Status relist(const std::stop_token& stop);
  [[nodiscard]] Status watch(const std::stop_token& stop);
  [[nodiscard]] Status apply(std::string_view type, Value object);
  [[nodiscard]] Status probe(const std::stop_token& stop);
  [[nodiscard]] Status resume(const std::stop_token& stop);
  void follow(const std::stop_token& stop);

  const Client& client_;
  Selection selection_;
  Handlers handlers_;
  absl::flat_hash_set<std::string> known_;
  // Empty when a list is due.
  std::string version_;
  std::atomic<Time> failing_since_{};
  std::jthread thread_;
};

}  // namespace berth::kube
