#pragma once

#include <functional>
#include <map>
#include <random>
#include <string>

#include <fmt/format.h>

#include "model/time.h"

namespace berth::simulation {

using namespace std::chrono_literals;

using Action = std::function<void()>;

// The clock, the dice, all that is yet to happen, and the first broken promise.
class Timeline {
 public:
  static constexpr Time start = std::chrono::sys_days(std::chrono::year(2030) / 1 / 1);

  explicit Timeline(std::uint64_t seed) : random_(seed) {}

  [[nodiscard]] Time now() const { return now_; }
  void at(Time time, Action action) { agenda_.emplace(std::max(time, now_), std::move(action)); }
  void after(Duration delay, Action action) { at(now_ + delay, std::move(action)); }

  void step() {
    const auto next = agenda_.extract(agenda_.begin());
    now_ = next.key();
    note(now_.time_since_epoch().count());
    next.mapped()();
  }

  // The standard distributions differ between libraries.
  std::uint64_t roll() { return random_(); }
  std::size_t below(std::size_t bound) { return roll() % bound; }
  bool one_in(std::size_t chances) { return below(chances) == 0; }
  Duration up_to(Duration most) { return Duration(below(most.count() + 1)); }
  // Mostly short, and now and then long enough for much else to happen.
  Duration lag() { return up_to(one_in(30) ? 800ms : 8ms); }

  template <typename... Args>
  void require(bool holds, fmt::format_string<Args...> breach, Args&&... args) {
    if (holds || !breach_.empty()) return;
    breach_ = fmt::format("after {}: {}", format_duration(now_ - start),
                          fmt::format(breach, std::forward<Args>(args)...));
  }
  [[nodiscard]] const std::string& breach() const { return breach_; }

  // Two runs with the same fingerprint did the same things at the same times.
  void note(std::uint64_t value) { fingerprint_ = (fingerprint_ ^ value) * 0x100000001b3U; }
  [[nodiscard]] std::uint64_t fingerprint() const { return fingerprint_; }

 private:
  std::mt19937_64 random_;
  Time now_ = start;
  // Actions of one moment keep their order.
  std::multimap<Time, Action> agenda_;
  std::string breach_;
  std::uint64_t fingerprint_ = 0;
};

// Gives each item of a channel a delay, without letting it overtake another.
class InOrder {
 public:
  Time next(Timeline& timeline) { return last_ = std::max(last_, timeline.now() + timeline.lag()); }

 private:
  Time last_;
};

}  // namespace berth::simulation
