#include "executor/run_store.h"

namespace berth::executor {
namespace {

RunPhase phase_after(RunPhase phase, v1::RunReport::Kind kind) {
  switch (kind) {
    case v1::RunReport::UNSPECIFIED:
      return phase;
    case v1::RunReport::PENDING:
      return RunPhase::pending;
    case v1::RunReport::RUNNING:
      return RunPhase::running;
    case v1::RunReport::SUCCEEDED:
      return RunPhase::ended;
    default:
      return phase == RunPhase::leased ? RunPhase::failed_submission : RunPhase::ended;
  }
}

}  // namespace

HeldRun* RunStore::add(const std::string& run_id, const std::string& node) {
  const auto [place, is_new] = runs_.try_emplace(run_id, HeldRun{.node = node});
  return is_new ? &place->second : nullptr;
}

void RunStore::remove(const std::string& run_id) {
  const auto place = runs_.find(run_id);
  if (place == runs_.end()) return;
  const auto named = run_ids_.find(place->second.backend_id);
  if (named != run_ids_.end() && named->second == run_id) run_ids_.erase(named);
  runs_.erase(place);
}

HeldRun* RunStore::find(const std::string& run_id) {
  const auto place = runs_.find(run_id);
  return place == runs_.end() ? nullptr : &place->second;
}

const std::string* RunStore::find_by_backend_id(const std::string& backend_id) const {
  const auto place = run_ids_.find(backend_id);
  return place == run_ids_.end() ? nullptr : &place->second;
}

void RunStore::set_backend_id(const std::string& run_id, const std::string& backend_id) {
  if (backend_id.empty()) return;
  HeldRun* run = find(run_id);
  if (run == nullptr || !run->backend_id.empty()) return;
  run->backend_id = backend_id;
  run_ids_[backend_id] = run_id;
}

bool RunStore::advance(const v1::RunReport& report) {
  HeldRun* run = find(report.run_id());
  if (run == nullptr || run->is_over()) return false;
  const RunPhase next = phase_after(run->phase, report.kind());
  if (next <= run->phase) return false;
  run->phase = next;
  set_backend_id(report.run_id(), report.pod_uid());
  return true;
}

}  // namespace berth::executor
