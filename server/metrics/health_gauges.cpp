// Gauges of sick nodes.

#include "server/messages/sickness.h"
#include "server/metrics/snapshot.h"

namespace berth::server {

void report_sick_nodes(const Snapshot& snapshot, Samples& samples) {
  for (const auto& [address, pool, sickness] : snapshot.sick_nodes) {
    samples.gauge("berth_node_sick", "One for each node that fails jobs or has a bad condition.",
                  {{"cluster", address.executor},
                   {"node", address.node},
                   {"pool", pool},
                   {"reason", sickness.condition.empty() ? "failures" : sickness.condition},
                   {"treatment", treatment_name(sickness.treatment)}},
                  1);
  }
}

}  // namespace berth::server
