#include "simulation/database.h"

#include "store/schema/codec.h"

namespace berth::simulation {

class Database::Session final : public store::Session {
 public:
  explicit Session(Database& database) : db_(database), id_(++database.sessions_made_) {
    db_.sessions_.insert(id_);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() override { db_.sessions_.erase(id_); }

  Result<std::optional<store::Term>> try_to_lead(std::int64_t own_epoch) override {
    BERTH_TRY(reach("try_to_lead"));
    if (db_.lease_ends_ >= db_.timeline_.now() && db_.term_.epoch != own_epoch &&
        db_.sessions_.contains(db_.leader_session_)) {
      return std::nullopt;
    }
    ++db_.term_.epoch;
    renew();
    return db_.term_;
  }

  Status await_news(Duration /*timeout*/) override { return reach("await_news"); }

  Result<std::optional<store::Catalog>> read_changed_catalog() override {
    if (std::exchange(has_catalog_, true)) return std::nullopt;
    return read_catalog();
  }

  Result<store::Catalog> read_catalog() override {
    return reach("read_catalog").map([&] { return db_.catalog; });
  }

  Result<std::vector<ExecutorRecord>> read_executors() override {
    BERTH_TRY(reach("read_executors"));
    std::vector<ExecutorRecord> records;
    for (const auto& [name, record] : db_.executors_) records.push_back(record);
    return records;
  }

  void reconfigure(const spec::Config& /*config*/) override {}

  [[nodiscard]] store::Term term() const override { return db_.term_; }

  Status read_live_jobs(const store::LiveJobReader& read) override {
    for (const store::LiveArray& array : db_.history.ties.live_arrays()) read.array(array);
    for (const auto& [id, stored] : db_.history.jobs) {
      if (is_final(stored.progress.state)) continue;
      const bool is_queued = stored.progress.state == JobState::queued;
      NewJob job = stored.job;
      job.conditions = db_.history.ties.pending_conditions(id);
      read.job(job, stored.progress, is_queued ? nullptr : &db_.history.runs.at(stored.latest_run));
    }
    return reach("read_live_jobs");
  }

  Status read_past_use(const std::function<void(const PastUse&)>& /*take*/) override {
    return reach("read_past_use");
  }

  Status read_past_runs(const std::function<void(const PastRun&)>& /*take*/) override {
    return reach("read_past_runs");
  }

  Result<std::int64_t> begin() override {
    return reach("begin").map([&] { return db_.term_.epoch; });
  }

  Status commit(store::Batch& batch) override {
    if (batch.meanwhile && db_.timeline_.one_in(2)) batch.meanwhile();
    const bool fails = db_.commits_per_failure > 0 && db_.timeline_.one_in(db_.commits_per_failure);
    if (!fails || db_.timeline_.one_in(2)) {
      db_.apply(batch.executor_edits);
      db_.history.apply(batch, db_.term_);
      renew();
    }
    if (fails) {
      ++db_.commits_of_unknown_outcome;
      db_.sessions_.erase(id_);
    }
    return reach("commit");
  }

  [[nodiscard]] Duration until_chores() const override { return 1h; }

  Status resign() override {
    BERTH_TRY(reach("resign"));
    if (db_.leader_session_ == id_) db_.end_lease_early();
    return {};
  }

 private:
  [[nodiscard]] Status reach(std::string_view call) const {
    if (db_.during_call) db_.during_call(call);
    if (db_.sessions_.contains(id_)) return {};
    return fail(ErrorCode::unavailable, "the connection is lost");
  }

  void renew() {
    db_.lease_ends_ = db_.timeline_.now() + db_.lease_;
    db_.leader_session_ = id_;
  }

  Database& db_;
  const std::uint64_t id_;
  bool has_catalog_ = false;
};

Result<std::unique_ptr<store::Session>> Database::connect() {
  if (timeline_.now() < up_from_) return fail(ErrorCode::unavailable, "the database is down");
  return std::unique_ptr<store::Session>(std::make_unique<Session>(*this));
}

void Database::go_down(Duration outage) {
  sessions_.clear();
  up_from_ = std::max(up_from_, timeline_.now() + outage);
}

void Database::apply(const store::ExecutorEdits& edits) {
  for (const auto& [name, edit] : edits) {
    ExecutorRecord& record = executors_[name];
    record.last_heard = edit.heard_at;
    if (!edit.shape.empty()) {
      record.shape = std::make_shared<const ExecutorShape>(store::decode_shape(edit.shape).value());
    }
    if (!edit.conditions.empty()) {
      record.conditions =
          std::make_shared<const NodeConditions>(store::decode_conditions(edit.conditions).value());
    }
  }
}

}  // namespace berth::simulation
