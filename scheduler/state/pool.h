#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "jobdb/job.h"
#include "model/scheduling_config.h"
#include "nodedb/node_db.h"

namespace berth::scheduler {

using jobdb::Job;
using jobdb::no_ref;
using jobdb::Ref;
using jobdb::UserId;
using nodedb::Amounts;
using nodedb::Cluster;
using nodedb::Holding;
using nodedb::Need;
using nodedb::Node;
using nodedb::Room;
using nodedb::SharedGpu;
using nodedb::Slot;
using nodedb::Totals;

struct Template;

// A pool's nodes and settings. Each part of the scheduler keeps the rest under the pool's id.
struct Pool {
  std::uint32_t id = 0;
  nodedb::NodeDb* nodes = nullptr;
  PoolConfig config;
  bool is_configured = false;
  std::vector<const Pool*> lenders;
  std::vector<const Pool*> borrowers;

  // What fractions are parts of, floating resources included.
  Totals capacity;
  // The resources that count for shares, and those of them that are devices.
  std::vector<Slot> shared_slots;
  std::vector<Slot> device_slots;

  std::vector<const Template*> templates;
  // What those could add. A cap's fraction is a part of this too, or it would hold growth back.
  Totals headroom;

  [[nodiscard]] const std::string& name() const { return nodes->name(); }
  [[nodiscard]] bool has_nodes() const { return nodes->size() > 0; }
  // Some executor has said what it has, or could have.
  [[nodiscard]] bool is_reported() const { return has_nodes() || !templates.empty(); }
};

// Some of a pool's groups of nodes, by rising id.
using GroupIds = std::vector<std::uint32_t>;
constexpr std::uint32_t no_group = UINT32_MAX;

// Where one member of a job or gang goes.
struct Binding {
  Node* node = nullptr;
  // An index into the gang's kinds of member.
  std::uint32_t kind = 0;
  // Set for a part of a GPU.
  SharedGpu gpu;
};

// One for each member, in the order of their kinds.
using Bindings = absl::InlinedVector<Binding, 1>;

}  // namespace berth::scheduler
