#pragma once

#include <functional>

#include "server/api/services.h"

namespace berth::server {

// Takes the ledger's lock once. Returns whether that was the last step, after which the exchange is
// finished or will be.
using QuestionStep = std::function<Result<bool>()>;

// For calls that may keep the engine busy: `why`, reports, dry runs and pool queries. They take
// turns on one thread, a step at a time, and leave the lock free for as long as they held it. So
// however many there are, they delay only each other. An error finishes the exchange, and a call
// whose client has gone is dropped.
void ask(Services& services, ExchangePtr exchange, QuestionStep step);

}  // namespace berth::server
