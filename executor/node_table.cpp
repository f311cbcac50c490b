#include "executor/node_table.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "executor/outbox.h"
#include "os/log.h"

namespace berth::executor {
namespace {

// Equal nodes give equal bytes, whatever the order in which their maps were filled.
std::string canonical_bytes(const executorapi::NodeInfo& node) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream sink(&bytes);
    google::protobuf::io::CodedOutputStream stream(&sink);
    stream.SetSerializationDeterministic(true);
    node.SerializeToCodedStream(&stream);
  }
  return bytes;
}

}  // namespace

void NodeTable::apply(const v1::NodeChanges& changes) {
  if (changes.has_runtime_classes()) {
    runtime_classes_ = changes.runtime_classes();
    runtime_classes_changed_ = true;
  }
  if (changes.complete()) {
    std::set<std::string> gone;
    for (const auto& [name, entry] : nodes_) gone.insert(gone.end(), name);
    for (const executorapi::NodeInfo& node : changes.changed()) gone.erase(node.name());
    for (const std::string& name : gone) remove(name);
  }
  for (const std::string& name : changes.removed()) remove(name);
  for (const executorapi::NodeInfo& node : changes.changed()) {
    Entry entry{canonical_bytes(node)};
    const auto sharing = changes.gpu_sharing().find(node.name());
    if (sharing != changes.gpu_sharing().end()) entry.gpu_sharing = sharing->second;
    if (const auto given = changes.problems().find(node.name());
        given != changes.problems().end()) {
      for (const auto& [type, message] : given->second.messages()) entry.problems[type] = message;
    }
    Entry& known = nodes_[node.name()];
    if (known == entry) continue;
    known = std::move(entry);
    changed_.insert(node.name());
  }
}

void NodeTable::close_all() {
  closed_ = true;
  for (const auto& [name, entry] : nodes_) changed_.insert(name);
}

std::vector<v1::NodeChanges> NodeTable::take_all() {
  changed_.clear();
  for (const auto& [name, entry] : nodes_) changed_.insert(changed_.end(), name);
  return take(true);
}

std::vector<v1::NodeChanges> NodeTable::take_changes() {
  if (changed_.empty() && !runtime_classes_changed_) return {};
  return take(false);
}

void NodeTable::remove(const std::string& name) {
  if (nodes_.erase(name) > 0) changed_.insert(name);
}

std::vector<v1::NodeChanges> NodeTable::take(bool complete) {
  std::vector<v1::NodeChanges> messages(1);
  if ((std::exchange(runtime_classes_changed_, false) || complete) && runtime_classes_) {
    *messages.front().mutable_runtime_classes() = *runtime_classes_;
  }
  std::size_t bytes = 0;
  for (const std::string& name : std::exchange(changed_, {})) {
    if (bytes > max_batch_bytes) {
      messages.back().set_more(true);
      messages.emplace_back();
      bytes = 0;
    }
    const auto known = nodes_.find(name);
    executorapi::NodeInfo node;
    if (known == nodes_.end()) {
      messages.back().add_removed(name);
      bytes += name.size();
    } else if (node.ParseFromString(known->second.info)) {
      if (closed_) node.set_unschedulable(true);
      *messages.back().add_changed() = std::move(node);
      bytes += known->second.info.size();
      for (const auto& [type, message] : known->second.problems) {
        (*(*messages.back().mutable_problems())[name].mutable_messages())[type] = message;
        bytes += name.size() + type.size() + message.size();
      }
      if (known->second.gpu_sharing == v1::GPU_SHARING_NONE) continue;
      (*messages.back().mutable_gpu_sharing())[name] = known->second.gpu_sharing;
      bytes += name.size();
    } else {
      log::warning("leaving out a node whose text is not UTF-8", {{"node", name}});
    }
  }
  for (v1::NodeChanges& message : messages) message.set_complete(complete);
  return messages;
}

}  // namespace berth::executor
