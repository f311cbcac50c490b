#pragma once

#include <deque>
#include <mutex>
#include <string>

#include "model/log_overlap.h"
#include "server/api/services.h"
#include "store/history/job_queries.h"

namespace berth::server {

struct LogQuery {
  std::string job_id;
  // Its order is ignored. Without a run id, the job's latest run.
  v1::LogOrder lines;
};

// Reads a run's output: from its executor while that has it, and otherwise from the stored tail.
// When the client falls behind, the executor's answer is dropped and asked for again later, since
// holding it up would hold up that cluster's reports too.
class LogPump : public Pump {
 public:
  LogPump(Services& services, ExchangePtr exchange, LogQuery query);

 protected:
  struct Line {
    std::string_view time;
    // With its newline, if it has one.
    std::string_view text;
  };

  // Where output is missing, or may be.
  struct Gaps {
    bool before = false;
    bool after = false;
  };

  virtual void take(std::span<const Line> lines, Gaps gaps) = 0;
  // The rest are for readers that can show them.
  virtual void take_unfinished(const v1::LogText& /*text*/) {}
  virtual void take_why_missing(const std::string& /*reason*/) {}
  // Must finish the call.
  virtual void end() = 0;
  // The code for a job that has not started.
  [[nodiscard]] virtual ErrorCode too_early() const = 0;

  // Whose output the latest lines are, if the executor has said.
  [[nodiscard]] const std::string& container() const { return container_; }

 private:
  // The parts of one answer of the executor, which arrive on another thread.
  struct Inbox {
    std::mutex mutex;
    std::deque<v1::Reply> replies;
    std::size_t bytes = 0;
    bool overflowed = false;
  };

  Status step() final;
  void clean_up() final { hang_up(); }

  [[nodiscard]] Status begin();
  [[nodiscard]] Result<std::optional<Run>> find_run(const store::JobRecord& job) const;
  [[nodiscard]] Status wait_or_give_up(const store::JobRecord& job);
  void ask(const LinkPtr& link);
  [[nodiscard]] Status pass_replies();
  [[nodiscard]] Status conclude(const Status& answer);
  [[nodiscard]] Status pass_stored_tail(const store::JobRecord& job, const Run& run);
  [[nodiscard]] std::string word_missing_tail(const Run& run) const;
  void pass(const v1::LogText& text, std::uint64_t last_lines);
  [[nodiscard]] bool is_new(const Line& line);
  void hang_up();

  Services& services_;
  LogQuery query_;
  std::shared_ptr<Feed> feed_;

  LinkPtr link_;
  std::uint64_t order_ = 0;
  std::shared_ptr<Inbox> inbox_;
  // Why the executor could not answer.
  std::optional<Error> refusal_;
  LogOverlap overlap_;
  std::string container_;
};

}  // namespace berth::server
