#include "kube/watch.h"

#include <algorithm>

#include "kube/watch_frames.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/pause.h"

namespace berth::kube {
namespace {

constexpr Duration first_watch_backoff = std::chrono::milliseconds(100);
constexpr Duration max_watch_backoff = std::chrono::seconds(3);
// The server ends each watch after this long, which bounds how long a dead one goes unnoticed.
constexpr std::chrono::seconds watch_lifetime{120};

Query selectors_of(const Selection& selection) {
  return {{"labelSelector", selection.labels}, {"fieldSelector", selection.fields}};
}

}  // namespace

Result<std::string> list(const Client& client, const Selection& selection,
                         const std::function<void(Value)>& visit, const std::stop_token& stop) {
  for (std::string next;;) {
    Request request{.path = selection.path,
                    .query = selectors_of(selection),
                    .timeout = std::chrono::seconds(70),
                    .stop = stop};
    request.query.emplace_back("limit", std::to_string(selection.page_size));
    request.query.emplace_back("continue", next);
    BERTH_ASSIGN(const Object page, client.call(request));
    // Anything else must not pass for an empty list, which would say that all is gone.
    if (!page["items"].exists()) {
      return fail(ErrorCode::unavailable, "{}{} is not a list", client.access().server,
                  selection.path);
    }
    for (const Value item : page["items"]) visit(item);
    next = metadata_of(page.root(), "continue");
    if (next.empty()) return metadata_of(page.root(), "resourceVersion");
  }
}

Watcher::Watcher(const Client& client, Selection selection, Handlers handlers)
    : client_(client), selection_(std::move(selection)), handlers_(std::move(handlers)) {}

Status Watcher::start() {
  BERTH_TRY(relist({}));
  thread_ = std::jthread([this](const std::stop_token& stop) { follow(stop); });
  return {};
}

Status Watcher::relist(const std::stop_token& stop) {
  absl::flat_hash_set<std::string> listed;
  const auto visit = [&](Value object) {
    std::string uid = metadata_of(object, "uid");
    // At once, so that a list that breaks off leaves no object that could never be removed.
    known_.insert(uid);
    listed.insert(std::move(uid));
    handlers_.changed(object);
  };
  Result<std::string> version = list(client_, selection_, visit, stop);
  if (!version && version.error().code == ErrorCode::out_of_range) {
    // The history is too short for paging, and one page cannot expire.
    Selection whole = selection_;
    whole.page_size = 0;
    listed.clear();
    version = list(client_, whole, visit, stop);
  }
  BERTH_ASSIGN(version_, std::move(version));
  for (const std::string& uid : known_) {
    if (!listed.contains(uid)) handlers_.removed(uid);
  }
  known_ = std::move(listed);
  return {};
}

Status Watcher::watch(const std::stop_token& stop) {
  Request request{.path = selection_.path,
                  .query = selectors_of(selection_),
                  .timeout = watch_lifetime + std::chrono::seconds(15),
                  .stop = stop};
  request.query.insert(request.query.end(),
                       {{"watch", "true"},
                        {"allowWatchBookmarks", "true"},
                        {"resourceVersion", version_},
                        {"timeoutSeconds", std::to_string(watch_lifetime.count())}});
  WatchFrames frames;
  Status applied;
  BERTH_TRY(client_.stream(request, [&](std::string_view piece) {
    applied = frames.add(piece, std::bind_front(&Watcher::apply, this));
    return applied.has_value();
  }));
  // What follows an event that could not be used cannot be trusted.
  if (!applied) version_.clear();
  return applied;
}

Status Watcher::apply(std::string_view type, Value object) {
  if (type == "ERROR") return fail(to_error(static_cast<int>(integer_of(object["code"])), object));

  version_ = metadata_of(object, "resourceVersion");
  if (type == "BOOKMARK") return {};
  handlers_.changed(object);
  const std::string uid = metadata_of(object, "uid");
  if (type == "DELETED") {
    known_.erase(uid);
    handlers_.removed(uid);
  } else {
    known_.insert(uid);
  }
  return {};
}

// A quiet watch sends nothing, so it cannot show that an outage is over.
Status Watcher::probe(const std::stop_token& stop) {
  BERTH_TRY(client_.call({.path = selection_.path, .query = {{"limit", "1"}}, .stop = stop}));
  return {};
}

Status Watcher::resume(const std::stop_token& stop) {
  if (version_.empty()) {
    BERTH_TRY(relist(stop));
  } else if (failing_since() != Time{}) {
    BERTH_TRY(probe(stop));
  }
  if (failing_since_.exchange(Time{}) != Time{}) {
    log::info("the API server answers again", {{"path", selection_.path}});
  }
  return watch(stop);
}

void Watcher::follow(const std::stop_token& stop) {
  for (Duration backoff = first_watch_backoff; !stop.stop_requested(); os::pause(backoff, stop)) {
    const std::string version_before = version_;
    const Status status = resume(stop);
    const bool advanced = status || (!version_.empty() && version_ != version_before);
    backoff = advanced ? first_watch_backoff : std::min(backoff * 2, max_watch_backoff);
    if (status || stop.stop_requested()) continue;
    if (status.error().code == ErrorCode::out_of_range) {
      log::info("a watch has expired; listing again", {{"path", selection_.path}});
      version_.clear();
    } else if (failing_since() == Time{}) {
      log::warning("cannot watch; will keep trying",
                   {{"path", selection_.path}, {"reason", status.error().message}});
      failing_since_ = os::now();
    }
  }
}

}  // namespace berth::kube
