#include "server/api/questions.h"

#include <chrono>
#include <ctime>
#include <thread>

namespace berth::server {
namespace {

// A sleep cannot be much shorter, and nobody notices such a step.
constexpr std::chrono::milliseconds shortest_rest{1};

// Not the time of day, which would count the wait for the lock too.
std::chrono::nanoseconds thread_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

void ask(Services& services, ExchangePtr exchange, QuestionStep step) {
  services.workers.questions.post(
      [&services, exchange = std::move(exchange), step = std::move(step)]() mutable {
        if (exchange->is_closed()) return;
        services.loop.let_waiters_pass();
        const std::chrono::nanoseconds before = thread_time();
        const Result<bool> is_done = step();
        if (!is_done) exchange->finish(fail(is_done.error()));
        const std::chrono::nanoseconds spent = thread_time() - before;
        if (spent >= shortest_rest) std::this_thread::sleep_for(spent);
        if (is_done && !*is_done) ask(services, std::move(exchange), std::move(step));
      });
}

}  // namespace berth::server
