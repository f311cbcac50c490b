#pragma once

#include <map>
#include <mutex>
#include <string>

#include "server/executors/link.h"
#include "server/executors/polled_cluster.h"

namespace berth::server {

// The executors that are in touch with this server. Thread-safe.
class ConnectedExecutors {
 public:
  // Replaces a link of that name, unless it is another process's and still alive: two executors
  // with one name would take each other's runs for lost.
  [[nodiscard]] Status join(const LinkPtr& link, Time now);
  // False if the link had already been replaced or dropped.
  bool leave(const LinkPtr& link);
  // For Armada's executor. Refuses it while one of ours has the name. Hands over what was kept
  // of its last poll, if anything.
  [[nodiscard]] Result<std::unique_ptr<PolledCluster>> note_poll(const std::string& executor,
                                                                 Time now);
  void keep_poll(const std::string& executor, std::unique_ptr<PolledCluster> cluster);
  void forget_poller(const std::string& executor);
  void drop_all(const Error& reason);

  // Null if that executor has no stream.
  [[nodiscard]] LinkPtr find(std::string_view executor) const;
  // Otherwise says why the executor cannot take a log or cordon order.
  [[nodiscard]] Result<LinkPtr> require(std::string_view executor) const;

  // Passes on committed leases and stops. An executor without a stream is sent them when it next
  // connects or polls.
  void deliver(const Changes& committed) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, LinkPtr, std::less<>> links_;
  std::map<std::string, std::unique_ptr<PolledCluster>, std::less<>> pollers_;
};

}  // namespace berth::server
