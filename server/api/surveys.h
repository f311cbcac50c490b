#pragma once

#include "scheduler/surveys.h"
#include "server/api/questions.h"

namespace berth::server {

// After the last step it calls `then(survey)` without the lock. That returns a Status, and sees to
// the reply.
template <typename Survey, typename Then>
[[nodiscard]] QuestionStep advancing(Services& services, Survey survey, Then then) {
  return [&services, survey = std::move(survey), then = std::move(then)]() mutable -> Result<bool> {
    const auto advance = [&](Ledger& ledger, Time now) -> Result<bool> {
      return ledger.engine().advance(survey, now);
    };
    BERTH_ASSIGN(const bool is_done, services.loop.inspect(advance));
    if (is_done) BERTH_TRY(then(survey));
    return is_done;
  };
}

// A small fleet is done in the first step, which therefore waits for no other question.
template <typename Survey, typename Then>
[[nodiscard]] Status take_survey(Services& services, const ExchangePtr& exchange, Survey survey,
                                 Then then) {
  QuestionStep step = advancing(services, std::move(survey), std::move(then));
  BERTH_ASSIGN(const bool is_done, step());
  if (!is_done) ask(services, exchange, std::move(step));
  return {};
}

template <typename Response>
[[nodiscard]] Status reply_now(const ExchangePtr& exchange, const Response& response) {
  exchange->send(response);
  exchange->finish({});
  return {};
}

}  // namespace berth::server
