#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "berth/v1/executors.pb.h"

namespace berth::executor {

// An executor's nodes, and which of them have changed since the server was told.
class NodeTable {
 public:
  void apply(const v1::NodeChanges& changes);
  // From now on, every node is reported as unschedulable.
  void close_all();

  // Both give messages of bounded size, and mark the server as told. The second gives none if
  // nothing has changed.
  [[nodiscard]] std::vector<v1::NodeChanges> take_all();
  [[nodiscard]] std::vector<v1::NodeChanges> take_changes();

 private:
  struct Entry {
    // Serialized, which is a tenth of the size and quick to compare.
    std::string info;
    v1::GpuSharing gpu_sharing = v1::GPU_SHARING_NONE;
    // Messages by type.
    std::map<std::string, std::string> problems;

    bool operator==(const Entry&) const = default;
  };

  void remove(const std::string& name);
  [[nodiscard]] std::vector<v1::NodeChanges> take(bool complete);

  std::map<std::string, Entry> nodes_;
  std::set<std::string> changed_;
  std::optional<v1::RuntimeClasses> runtime_classes_;
  bool runtime_classes_changed_ = false;
  bool closed_ = false;
};

}  // namespace berth::executor
