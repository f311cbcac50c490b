#include "executor/pods/own_pods.h"

#include "os/clock.h"
#include "spec/documents/names.h"

namespace berth::executor {

std::optional<std::string> OwnPods::update(kube::Value pod) {
  const std::string uid = kube::metadata_of(pod, "uid");
  const std::lock_guard lock(mutex_);
  // A pod keeps the run that it was first seen with, whatever becomes of its labels.
  const auto known = run_by_uid_.find(uid);
  std::string run_id =
      known == run_by_uid_.end() ? kube::label_of(pod, spec::label::run_id) : known->second;
  const auto [entry, is_new] = by_run_.try_emplace(run_id);
  PodState& state = entry->second.state;
  if (!is_new && (state.uid != uid || state.is_gone)) return std::nullopt;
  state = read_pod(pod, is_new ? nullptr : &state, os::now());
  state.run_id = run_by_uid_[uid] = run_id;
  entry->second.is_watched = true;
  return run_id;
}

void OwnPods::add_if_new(kube::Value pod) {
  PodState state = read_pod(pod, nullptr, os::now());
  const std::lock_guard lock(mutex_);
  if (by_run_.contains(state.run_id)) return;
  run_by_uid_[state.uid] = state.run_id;
  Entry& entry = by_run_[state.run_id];
  entry.state = std::move(state);
}

std::optional<std::string> OwnPods::remove(const std::string& uid) {
  const std::lock_guard lock(mutex_);
  const auto known = run_by_uid_.find(uid);
  if (known == run_by_uid_.end()) return std::nullopt;
  mark_gone(by_run_.at(known->second).state);
  return known->second;
}

void OwnPods::drop(const std::string& run_id) {
  const std::lock_guard lock(mutex_);
  if (const auto entry = by_run_.extract(run_id)) run_by_uid_.erase(entry.mapped().state.uid);
}

void OwnPods::mark_reported(const std::string& run_id) {
  const std::lock_guard lock(mutex_);
  const auto entry = by_run_.find(run_id);
  if (entry != by_run_.end()) entry->second.state.is_reported = true;
}

void OwnPods::set_warning(const std::string& run_id, std::string warning) {
  const std::lock_guard lock(mutex_);
  const auto entry = by_run_.find(run_id);
  if (entry != by_run_.end()) entry->second.state.warning = std::move(warning);
}

std::optional<PodState> OwnPods::find(const std::string& run_id) const {
  const std::lock_guard lock(mutex_);
  const auto entry = by_run_.find(run_id);
  return entry == by_run_.end() ? std::nullopt : std::optional(entry->second.state);
}

bool OwnPods::is_watched(const std::string& run_id) const {
  const std::lock_guard lock(mutex_);
  const auto entry = by_run_.find(run_id);
  return entry != by_run_.end() && entry->second.is_watched;
}

std::vector<PodState> OwnPods::all() const {
  std::vector<PodState> pods;
  for_each([&](const PodState& pod) { pods.push_back(pod); });
  return pods;
}

void OwnPods::for_each(const std::function<void(const PodState&)>& visit) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [run_id, entry] : by_run_) visit(entry.state);
}

}  // namespace berth::executor
