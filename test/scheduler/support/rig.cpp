#include "scheduler/support/rig.h"

#include <algorithm>

#include "support/catch.h"

namespace berth::rig {

NodeShape node(std::string name, int cpus, int gpus, std::string pool) {
  return {.name = std::move(name),
          .pool = std::move(pool),
          .allocatable = {
              {"cpu", cpus * 1000}, {"memory", 1024 * gibibyte}, {"nvidia.com/gpu", gpus * 1000}}};
}

std::vector<NodeShape> nodes(int count, int cpus, int gpus) {
  std::vector<NodeShape> made;
  for (int index = 1; index <= count; ++index)
    made.push_back(node(fmt::format("n{}", index), cpus, gpus));
  return made;
}

JobTraits Wish::traits() const {
  SchedulingKey key{
      .request = {{"cpu", cpus * 1000}, {"memory", gibibyte}, {"nvidia.com/gpu", gpus * 1000}},
      .priority_class = priority_class,
      .pod_namespace = "default"};
  if (refine) refine(key);
  return {std::make_shared<const SchedulingKey>(std::move(key)),
          gang,
          priority,
          static_cast<std::uint32_t>(deadline.count() / 1000),
          fail_fast,
          requeue,
          extras,
          std::make_shared<const std::string>(owner),
          name_stem(name)};
}

Rig::Rig(std::vector<NodeShape> shapes, SchedulingConfig settings) : config(std::move(settings)) {
  config.priority_classes[urgent] = {.priority = 2000};
  config.priority_classes[urgent_preemptible] = {.priority = 2000, .preemptible = true};
  engine = std::make_unique<Engine>(config, 1, now);
  if (!shapes.empty()) put_cluster({.name = "c", .nodes = std::move(shapes)});
}

void Rig::refresh() {
  std::vector<ExecutorRecord> records;
  for (const auto& [name, record] : executors) records.push_back(record);
  engine->refresh(records, now);
}

void Rig::put_cluster(ExecutorShape shape, NodeConditions conditions) {
  const std::string name = shape.name;
  executors[name] = {std::make_shared<const ExecutorShape>(std::move(shape)),
                     std::make_shared<const NodeConditions>(std::move(conditions)), now};
  refresh();
  list_runs(name);
  settle();
}

void Rig::remove_cluster(const std::string& name) {
  executors.erase(name);
  refresh();
  settle();
}

void Rig::put_queues(const std::vector<QueueSpec>& specs) {
  for (const QueueSpec& queue : specs) queues[queue.name] = queue;
  engine->put_queues(specs, now);
  settle();
}

JobId Rig::submit(const Wish& wish) { return submit(wish, 1).front(); }

Jobs Rig::submit(const Wish& wish, int count) {
  return submit_all(std::vector(count, std::pair(wish.queue, wish.traits())), wish.conditions);
}

Jobs Rig::submit_gang(Wish wish, std::uint32_t size, std::string uniformity_label) {
  wish.gang = std::make_shared<const GangSpec>(
      GangSpec{fmt::format("g{}", ++gangs_), size, std::move(uniformity_label)});
  return submit(wish, static_cast<int>(size));
}

Jobs Rig::submit_all(const std::vector<std::pair<std::string, JobTraits>>& queued,
                     const Conditions& conditions) {
  Jobs ids;
  std::vector<NewJob> made;
  for (const auto& [queue, traits] : queued) {
    if (!queues.contains(queue)) engine->put_queue(queues[queue] = {.name = queue}, now);
    ids.push_back(ids_.next_job(now));
    made.push_back({ids.back(), {}, std::make_shared<const JobSet>(JobSet{queue, "set"}), traits});
    if (!conditions.empty())
      made.back().conditions = std::make_shared<const Conditions>(conditions);
    jobs[ids.back()].job = made.back();
  }
  engine->admit(made, now);
  settle();
  return ids;
}

JobId Rig::submit_array(const Wish& wish, std::string_view shape) {
  NewArray array{.shape = parse_array(shape).value()};
  array.id = ids_.next_array(array.shape.indices->size(), now);
  if (!wish.conditions.empty())
    array.conditions = std::make_shared<const Conditions>(wish.conditions);
  if (!queues.contains(wish.queue)) put_queue({.name = wish.queue});
  engine->admit(array);
  array.stored_tasks = array.shape.indices->size();
  arrays[array.id] = array;
  NewJob task{{}, {}, std::make_shared<const JobSet>(JobSet{wish.queue, "set"}), wish.traits()};
  for (const JobId id : tasks(array.id)) {
    task.id = id;
    jobs[id].job = task;
    engine->admit({&task, 1}, now);
  }
  settle();
  return array.id;
}

Jobs Rig::tasks(JobId array) const {
  Jobs ids(arrays.at(array).stored_tasks);
  for (std::uint32_t ordinal = 0; ordinal < ids.size(); ++ordinal)
    ids[ordinal] = task_id(array, ordinal);
  return ids;
}

void Rig::end(RunId run, RunReport report) {
  report.run = run;
  report.at = now;
  if (report.kind > ReportKind::running) {
    held.erase(run);
    stopping.erase(run);
  }
  engine->report(stored_runs.at(run).placement->address.executor, report, now);
}

void Rig::report(JobId job, ReportKind kind, FailurePtr failure, bool attempted) {
  end(jobs.at(job).run, {.kind = kind, .failure = std::move(failure), .attempted = attempted});
  settle();
}

void Rig::cancel(JobId job) {
  engine->cancel({.ids = {job}}, {"user", "enough"}, now);
  settle();
}

void Rig::let_stops_finish() {
  for (const RunId run : std::set(stopping)) end(run, {.kind = ReportKind::stopped});
  settle();
}

void Rig::wait(Duration duration) {
  for (const Time until = now + duration; now < until; settle()) {
    now = std::min({until, now + 5min, engine->next_wakeup().value_or(until)});
    for (auto& [name, record] : executors) {
      if (silent.contains(name)) continue;
      record.last_heard = now;
      list_runs(name);
    }
  }
}

void Rig::restart() {
  load();
  for (const auto& [name, record] : executors) {
    if (!silent.contains(name)) list_runs(name, /*resend=*/true);
  }
  settle();
}

void Rig::reload() {
  const std::unique_ptr<Engine> earlier = std::move(engine);
  load();
  engine->take_over_from(*earlier, now);
  settle();
}

void Rig::load() {
  engine = std::make_unique<Engine>(config, stored_runs.size() + 2, now);
  for (const auto& [name, queue] : queues) engine->put_queue(queue, now);
  refresh();
  recall_ended_runs();
  for (const auto& [id, array] : arrays) {
    if (!ended_arrays.contains(id)) engine->admit(array);
  }
  for (auto entry = jobs.rbegin(); entry != jobs.rend(); ++entry) {
    const StoredJob& stored = entry->second;
    if (is_final(stored.progress.state)) continue;
    const bool is_queued = stored.progress.state == JobState::queued;
    engine->restore(stored.job, stored.progress, is_queued ? nullptr : &stored_runs.at(stored.run),
                    now);
  }
  engine->recall(stored_health, now);
}

void Rig::recall_ended_runs() {
  for (const auto& [id, run] : stored_runs) {
    if (!is_final(run.state) || run.started_at == Time{}) continue;
    const NewJob& job = jobs.at(run.job).job;
    const double seconds = std::chrono::duration<double>(run.ended_at - run.started_at).count();
    for (const auto& [name, amount] : run.key->request) {
      engine->recall({job.job_set->queue, job.traits.owner ? *job.traits.owner : "",
                      run.placement->pool, name, run.started_at, run.ended_at,
                      static_cast<double>(amount) * seconds});
    }
  }
}

void Rig::list_runs(const std::string& executor, bool resend) {
  RunListing listing{.executor = executor, .instance = instance, .resend = resend, .room = room};
  for (const auto& [id, run] : held) {
    if (run.placement->address.executor == executor)
      listing.runs.push_back({id, run.placement->address.node});
  }
  engine->reconcile(listing, now);
}

void Rig::settle() {
  for (int rounds = 0;; ++rounds) {
    if (rounds == 1000) FAIL("the engine does not come to rest");
    work_of_longest_round =
        std::max(work_of_longest_round, work_of([&] { engine->schedule(now); }));
    const Changes changes = engine->take_changes();
    for (auto& [address, record] : engine->take_health_changes()) {
      stored_health.erase(address);
      if (record) stored_health[address] = std::move(record);
    }
    if (changes.empty() && engine->next_wakeup().value_or(Time::max()) > now) return;
    store(changes);
    answer(changes.inquiries);
    if (observer) observer(changes);
    obey(changes);
  }
}

void Rig::store(const Changes& changes) {
  for (const RunUpdate& update : changes.runs) stored_runs[update.run.id] = update.run;
  for (const JobUpdate& update : changes.jobs) {
    StoredJob& stored = jobs.at(update.id);
    if (is_final(stored.progress.state)) FAIL("a job changed after its end");
    stored.progress = update.progress;
    stored.job.traits.priority = update.priority;
    stored.failure = update.failure;
    if (!update.latest_run.empty()) stored.run = update.latest_run;
    if (update.new_key) stored.job.traits.key = update.new_key;
    if (update.extras) stored.job.traits.extras = *update.extras;
  }
  for (const ArrayUpdate& update : changes.arrays) {
    arrays.at(update.id).shape.throttle = update.throttle;
    arrays.at(update.id).has_failure = update.has_failure;
    if (update.has_ended) ended_arrays.insert(update.id);
  }
  for (const JobId child : changes.settled_conditions) {
    if (jobs.contains(child)) jobs.at(child).job.conditions = nullptr;
  }
  for (const JobEvent& event : changes.events) {
    jobs.at(event.job).events.push_back(event);
    preemptions += event.kind == EventKind::preempted ? 1 : 0;
  }
}

void Rig::answer(std::span<const JobId> inquiries) const {
  std::vector<ParentEnding> endings;
  for (const JobId id : inquiries) {
    const bool has_succeeded =
        arrays.contains(id) ? !arrays.at(id).has_failure : state(id) == JobState::succeeded;
    endings.push_back({id, has_succeeded ? Completion::success : Completion::failure});
  }
  if (!endings.empty()) engine->learn(endings);
}

void Rig::obey(const Changes& changes) {
  std::map<RunId, std::vector<const Lease*>> gangs;
  // On the nodes that get a run.
  std::map<NodeAddress, ResourceTotals> used;
  for (const Lease& lease : changes.leases) {
    leases.push_back(lease);
    if (!starts_runs || silent.contains(lease.run.placement->address.executor)) continue;
    if (lease.gang) gangs[lease.gang_leader_run].push_back(&lease);
    held[lease.run.id] = lease.run;
    used[lease.run.placement->address];
    end(lease.run.id, {.kind = ReportKind::running});
  }
  for (const auto& [id, run] : held) {
    const auto on_node = used.find(run.placement->address);
    if (on_node == used.end()) continue;
    add_to(on_node->second, run.key->request);
    add_to(on_node->second, ResourceList{{"pods", 1000}});
  }
  for (const auto& [address, amounts] : used) check_room(address, amounts);
  for (const auto& [leader, members] : gangs) {
    const Placement& first = *members.front()->run.placement;
    const bool is_together = std::ranges::all_of(members, [&](const Lease* member) {
      return member->run.placement->pool == first.pool &&
             member->run.placement->address.executor == first.address.executor &&
             member->uniformity_value == members.front()->uniformity_value;
    });
    if (members.size() != members.front()->gang->cardinality || !is_together)
      FAIL("a gang is split");
  }
  for (const Stop& stop : changes.stops) {
    if (silent.contains(stop.executor) || !stored_runs.contains(stop.run)) continue;
    stopping.insert(stop.run);
    if (stops_at_once) end(stop.run, {.kind = ReportKind::stopped});
  }
}

void Rig::check_room(const NodeAddress& address, ResourceTotals used) const {
  const ExecutorRecord& executor = executors.at(address.executor);
  const NodeShape& shape =
      *std::ranges::find(executor.shape->nodes, address.node, &NodeShape::name);
  if (shape.allocatable.get("pods") == 0) used.set("pods", 0);
  const auto foreign = executor.conditions->find(address.node);
  for (const auto& [name, amount] : used) {
    if (std::ranges::count(config.floating_resources, name, &FloatingResource::name) > 0) continue;
    const Amount others =
        foreign == executor.conditions->end() ? 0 : foreign->second.foreign_use.get(name);
    if (amount + others > shape.allocatable.get(name))
      FAIL(address.node << " is overfilled with " << name);
  }
}

std::uint64_t Rig::work_of(const std::function<void()>& change) const {
  const std::uint64_t before = engine->work_done();
  change();
  return engine->work_done() - before;
}

int Rig::count(const Jobs& some, JobState wanted) const {
  return static_cast<int>(
      std::ranges::count_if(some, [&](JobId job) { return state(job) == wanted; }));
}

std::string Rig::message(JobId job) const {
  const auto& events = jobs.at(job).events;
  const auto last = std::find_if(events.rbegin(), events.rend(),
                                 [](auto& event) { return event.failure != nullptr; });
  return last == events.rend() ? "" : last->failure->message;
}

std::vector<EventKind> Rig::events(JobId job) const {
  std::vector<EventKind> kinds;
  for (const JobEvent& event : jobs.at(job).events) kinds.push_back(event.kind);
  return kinds;
}

}  // namespace berth::rig
