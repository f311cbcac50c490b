#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/maintenance.h"
#include "scheduler/answers.h"

// Questions that look at every node. `Engine::advance` answers them some thousands of nodes at a
// time, so each node is seen as it was at one moment, but not all at the same one. The answer is
// filled in by the last step. An engine that is handed another's survey begins it again.

namespace berth {

namespace scheduler {
struct ClusterProgress;
struct NodeProgress;
struct PlaceProgress;
struct WindowProgress;
struct TimelineProgress;
}  // namespace scheduler

struct ClusterSurvey {
  std::vector<ClusterStanding> clusters;

  std::shared_ptr<scheduler::ClusterProgress> progress;
};

struct WindowSurvey {
  // The window, if any, to fill `jobs` for.
  std::string jobs_of;

  // Those that are not over, earliest first.
  std::vector<WindowStanding> windows;
  // All in its way, with their whole gangs, in no order. One that has moved meanwhile comes twice.
  std::deque<JobInTheWay> jobs;

  std::shared_ptr<scheduler::WindowProgress> progress;
};

// A node may be in several.
enum class NodeState : std::uint8_t {
  all,
  open,
  // Open, with no run, and with no GPU held by foreign pods.
  idle,
  closed,
  // Itself or with its cluster.
  cordoned,
  sick,
  // Now or later.
  maintenance,
  unschedulable,
  // Or disconnected.
  silent,
};
constexpr std::array<std::string_view, 9> node_state_names{
    "all", "open", "idle", "closed", "cordoned", "sick", "maintenance", "unschedulable", "silent"};

// How full a node is, unless it takes no work.
enum class Shade : std::uint8_t { empty, low, high, full, closed };
constexpr std::array<std::string_view, 5> shade_names{"empty", "low", "high", "full", "closed"};

// What is empty matches all.
struct NodeFilters {
  std::string cluster;
  std::string pool;
  std::string name;
  // In lower case, and compared so: the whole of a cluster's name, and a part of the node's.
  std::string cluster_sought;
  std::string name_sought;
  std::vector<Expression> selector;
  // Values of the first topology levels. An empty one matches the nodes that lack the label.
  std::vector<std::string> domain;
  NodeState state = NodeState::all;
};

struct NodeSquare {
  NodeAddress address;
  Shade shade = Shade::empty;
  // Of its scarcest resource.
  float fill = 0;
  std::uint32_t runs = 0;
};

struct NodeSums {
  // The pool, or the cluster and then the domain's values.
  std::vector<std::string> path;
  std::uint64_t nodes = 0;
  std::uint64_t open_nodes = 0;
  std::uint64_t idle_nodes = 0;
  std::uint64_t sick_nodes = 0;
  std::uint64_t runs = 0;
  ResourceTotals capacity;
  ResourceTotals allocated;
  ResourceTotals free;
  ResourceTotals reserved;
  std::array<std::uint64_t, shade_names.size()> by_shade{};
  // For all its nodes or for none.
  std::vector<NodeSquare> squares;
};

struct NodeSurvey {
  enum class Kind : std::uint8_t {
    // Ends once it has its page of nodes, and sums nothing.
    page,
    // A page of nodes, and the sums of each pool.
    by_pool,
    // A page of domains.
    by_domain,
  };
  static constexpr std::size_t most_squares = 4000;

  Kind kind = Kind::page;
  NodeFilters filters;
  // How many topology levels tell domains apart.
  std::size_t depth = 0;
  bool most_free_first = false;
  // Nodes before it are not looked at.
  NodeAddress first;
  std::size_t skip = 0;
  std::size_t page_size = 0;

  // Sorted by address.
  std::vector<NodeStanding> nodes;
  NodeSums total;
  // As if `filters.state` were each in turn.
  std::array<std::uint64_t, node_state_names.size()> by_state{};
  std::vector<NodeSums> groups;
  std::uint64_t total_groups = 0;

  std::shared_ptr<scheduler::NodeProgress> progress;
};

// What taking some nodes out of service would touch.
struct PlaceSurvey {
  struct Tally {
    std::uint64_t nodes = 0;
    std::uint64_t cordoned_nodes = 0;
    std::uint64_t sick_nodes = 0;
    std::uint64_t jobs = 0;
    std::uint64_t jobs_with_gangs = 0;
    // Their time limits do not end them before `from`.
    std::uint64_t jobs_in_the_way = 0;
  };

  // It covers the nodes that all of these allow. Empty allows all.
  std::string cluster;
  // Nodes and whole clusters, sorted.
  std::vector<NodeAddress> places;
  std::vector<Expression> selector;
  Time from;

  Tally tally;

  std::shared_ptr<scheduler::PlaceProgress> progress;
};

enum class RunPhase : std::uint8_t { claimed, live, stopping };
constexpr std::array<std::string_view, 3> run_phase_names{"claimed", "live", "stopping"};

struct NodeDetails {
  struct Tenancy {
    JobId job;
    // Null once the run is being stopped.
    JobSetPtr job_set;
    RunPhase phase = RunPhase::live;
    ResourceList held;
    std::vector<std::uint16_t> gpus;
    Time leased_at;
    std::optional<Time> limit;
  };
  static constexpr std::size_t most_runs = 1000;

  NodeStanding standing;
  Labels labels;
  std::vector<Taint> taints;
  // The oldest first.
  std::vector<Tenancy> runs;
  std::optional<JobId> reserved_for;
};

// What is expected of one resource on one pool's nodes. timelines.proto says what each part means.
struct Timeline {
  struct Step {
    Time at;
    Wide running = 0;
    Wide reserved = 0;
    Wide forecast = 0;
    Wide closed = 0;
  };
  struct Jobs {
    JobId first;
    // Null for runs that are being stopped.
    JobSetPtr job_set;
    std::string gang;
    std::uint64_t count = 0;
    Wide amount = 0;
  };
  struct Running {
    Jobs jobs;
    RunPhase phase = RunPhase::live;
    Time first_leased;
    std::optional<Time> first_end;
    std::optional<Time> last_end;
    bool is_learned = false;
  };
  struct Waiting {
    Jobs jobs;
    PoolWait wait;
    std::optional<Time> ends;
    std::string why_no_start;
    bool has_reservation = false;
    std::uint32_t reserved_nodes = 0;
    bool is_promise = false;
    std::optional<Time> likely_start;
    std::string sooner_in;
  };
  struct Window {
    std::string name;
    std::string reason;
    Time from;
    Time until;
    std::uint64_t nodes = 0;
    Wide amount = 0;
  };
  static constexpr std::size_t most_running = 100;
  static constexpr std::size_t most_waiting = 200;

  Time now;
  std::string resource;
  std::vector<std::string> resources;
  Wide capacity = 0;
  bool gets_no_work = false;
  std::vector<Step> steps;
  std::vector<Running> running;
  std::uint64_t running_left_out = 0;
  std::vector<Waiting> waiting;
  std::uint64_t waiting_left_out = 0;
  std::vector<Window> windows;
};

struct TimelineSurvey {
  std::string pool;
  // Empty chooses the one that the pool is for.
  std::string resource;

  // An error if there is no such pool, or it has none of the resource.
  Result<Timeline> timeline;

  std::shared_ptr<scheduler::TimelineProgress> progress;
};

}  // namespace berth
