#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "store/session/session.h"

namespace berth::server {

// Holds a session, and gives no way to call it without the wait being timed. One thread calls it,
// and any may ask for `silence`.
class WatchedSession {
 public:
  using Ticks = std::chrono::nanoseconds;

  // Lives until the end of the expression that makes the call.
  class Wait {
   public:
    Wait(WatchedSession& watched, Duration grace) : watched_(watched) {
      watched_.silent_since_ = watched_.ticks_() + grace;
    }
    ~Wait() { watched_.silent_since_ = Ticks::max(); }
    Wait(const Wait&) = delete;
    Wait& operator=(const Wait&) = delete;

    store::Session* operator->() const { return watched_.session_.get(); }

   private:
    WatchedSession& watched_;
  };

  explicit WatchedSession(std::function<Ticks()> ticks) : ticks_(std::move(ticks)) {}

  void reset(std::unique_ptr<store::Session> session = nullptr) { session_ = std::move(session); }

  Wait operator->() { return {*this, Duration(0)}; }
  // For a call that is meant to take that long.
  [[nodiscard]] Wait allowing(Duration grace) { return {*this, grace}; }
  // For a long call that has had part of its answer.
  void note_progress() { silent_since_ = ticks_(); }

  // For how long the call that is under way has heard nothing.
  [[nodiscard]] Duration silence() const {
    const Ticks since = silent_since_;
    return since == Ticks::max() ? Duration(0) : std::chrono::floor<Duration>(ticks_() - since);
  }

 private:
  const std::function<Ticks()> ticks_;
  std::unique_ptr<store::Session> session_;
  std::atomic<Ticks> silent_since_ = Ticks::max();
};

}  // namespace berth::server
