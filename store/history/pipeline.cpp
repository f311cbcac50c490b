#include "store/history/pipeline.h"

#include <algorithm>

#include "store/history/job_queries.h"
#include "store/jobs/conditions.h"

namespace berth::store {
namespace {

// Reads conditions as they are needed, and finds their links from either end.
class LinkReader {
 public:
  struct Link {
    JobId parent;
    JobId child;
    ConditionKind kind = ConditionKind::success;
  };

  explicit LinkReader(Connection& connection) : connection_(connection) {}

  // Adds those with either end among these ids.
  Status add_links_of(IdRange ids, std::vector<Link>& links) {
    BERTH_TRY(read(ids));
    for (auto each = by_end_.lower_bound(ids.first);
         each != by_end_.end() && each->first <= ids.last; ++each) {
      links.push_back(each->second);
    }
    return {};
  }

  [[nodiscard]] bool has_missed_some() const { return has_missed_some_; }

 private:
  // A read may look at every condition that is newer than its range.
  static constexpr int most_reads = 8;

  // Steps are usually submitted close together, so one read of a wide range serves them all.
  Status read(IdRange ids) {
    const auto holds_ids = [&](IdRange done) {
      return done.first <= ids.first && ids.last <= done.last;
    };
    if (std::ranges::any_of(read_, holds_ids)) return {};
    if (reads_ < most_reads && !is_crowded_) {
      BERTH_ASSIGN(const IdRange around, widen_to_nearby_conditions(connection_, ids));
      BERTH_ASSIGN(const bool is_whole, read_range(around));
      if (is_whole) return {};
      is_crowded_ = true;
    }
    bool is_whole = false;
    if (reads_ < most_reads) {
      BERTH_ASSIGN(is_whole, read_range(ids));
    }
    has_missed_some_ = has_missed_some_ || !is_whole;
    return {};
  }

  Result<bool> read_range(IdRange ids) {
    ++reads_;
    BERTH_ASSIGN(const SomeConditions some, read_conditions_touching(connection_, ids));
    // In order, so that every server lays a pipeline out alike.
    for (const auto& [child, conditions] : std::map(some.found.begin(), some.found.end())) {
      if (!children_.insert(child).second) continue;
      for (const Condition& condition : *conditions) {
        // Several are the members of one gang, which has one box.
        const Link link{condition.parents.front(), child, condition.kind};
        by_end_.emplace(link.parent, link);
        by_end_.emplace(link.child, link);
      }
    }
    if (some.is_whole) read_.push_back(ids);
    return some.is_whole;
  }

  Connection& connection_;
  std::multimap<JobId, Link> by_end_;
  std::set<JobId> children_;
  std::vector<IdRange> read_;
  int reads_ = 0;
  bool is_crowded_ = false;
  bool has_missed_some_ = false;
};

// Walks outwards, a ring of boxes at a time.
class PipelineFinder {
 public:
  PipelineFinder(Connection& connection, const std::optional<std::vector<std::string>>& queues)
      : connection_(connection), visible_queues_(queues), reader_(connection) {}

  Result<Pipeline> find(const Subject& start) && {
    BERTH_TRY(add_box(start));
    for (std::size_t done = 0; done < pipeline_.boxes.size();) {
      std::vector<LinkReader::Link> links;
      for (; done < pipeline_.boxes.size(); ++done) {
        if (const auto ids = ids_of_box_.find(done); ids != ids_of_box_.end())
          BERTH_TRY(reader_.add_links_of(ids->second, links));
      }
      // Other jobs' ids may lie between those of a gang's members.
      std::erase_if(links,
                    [&](const auto& link) { return !box_of(link.parent) && !box_of(link.child); });
      BERTH_TRY(add_boxes_for(links));
      for (const LinkReader::Link& link : links) add_link(link);
    }
    BERTH_TRY(count_states());
    pipeline_.is_cut_short = pipeline_.is_cut_short || reader_.has_missed_some();
    return std::move(pipeline_);
  }

 private:
  using enum PipelineBox::Kind;
  static constexpr std::size_t most_boxes = 200;

  [[nodiscard]] std::optional<std::size_t> box_of(JobId id) const {
    const auto next = holders_.upper_bound(id);
    if (next == holders_.begin() || std::prev(next)->second.last < id) return std::nullopt;
    return std::prev(next)->second.box;
  }

  Status add_boxes_for(const std::vector<LinkReader::Link>& links) {
    std::vector<JobId> ids;
    for (const LinkReader::Link& link : links) ids.insert(ids.end(), {link.parent, link.child});
    while (pipeline_.boxes.size() < most_boxes) {
      std::erase_if(ids, [&](JobId id) { return box_of(id).has_value(); });
      if (ids.empty()) break;
      const auto some =
          std::span(ids).first(std::min(ids.size(), most_boxes - pipeline_.boxes.size()));
      BERTH_ASSIGN(const Subjects found, find_subjects(connection_, some));
      for (const JobId id : some) {
        if (box_of(id)) continue;
        if (const auto subject = found.find(id); subject != found.end()) {
          BERTH_TRY(add_box(subject->second));
        }
        if (!box_of(id)) add_blank_box(gone, id);
      }
    }
    return {};
  }

  void add_blank_box(PipelineBox::Kind kind, JobId id) {
    holders_[id] = {id, pipeline_.boxes.size()};
    pipeline_.boxes.push_back({kind, {.id = id}});
  }

  Status add_box(const Subject& subject) {
    if (visible_queues_ && std::ranges::count(*visible_queues_, subject.job_set.queue) == 0) {
      add_blank_box(hidden, subject.id);
      return {};
    }
    if (!subject.array.empty()) {
      BERTH_ASSIGN(const Subjects arrays, find_subjects(connection_, {&subject.array, 1}));
      if (!arrays.empty()) add_array_box(arrays.begin()->second);
      return {};
    }
    if (subject.is_array()) {
      add_array_box(subject);
      return {};
    }
    BERTH_ASSIGN(const std::vector<Subject> members, find_gang(connection_, subject));
    const std::size_t box = pipeline_.boxes.size();
    for (const Subject& member : members) holders_[member.id] = {member.id, box};
    ids_of_box_[box] = {members.front().id, members.back().id};
    pipeline_.boxes.push_back({members.size() > 1 ? gang : job, members.front()});
    return {};
  }

  void add_array_box(const Subject& subject) {
    const JobId last = task_id(subject.id, subject.shape.indices->size() - 1);
    holders_[subject.id] = {last, pipeline_.boxes.size()};
    ids_of_box_[pipeline_.boxes.size()] = {subject.id, last};
    pipeline_.boxes.push_back({array, subject});
  }

  void add_link(const LinkReader::Link& link) {
    const std::optional<std::size_t> parent = box_of(link.parent);
    const std::optional<std::size_t> child = box_of(link.child);
    if (!parent || !child) {
      pipeline_.is_cut_short = true;
    } else if (parent != child) {
      pipeline_.links.insert({*parent, *child, link.kind});
    }
  }

  Status count_states() {
    std::vector<JobId> ids;
    for (const auto& [first, holder] : holders_) {
      PipelineBox& box = pipeline_.boxes[holder.box];
      if (box.kind == job || box.kind == gang) ids.push_back(first);
      if (box.kind != array) continue;
      BERTH_ASSIGN(box.by_state, count_jobs(connection_, {.arrays = {first}}));
    }
    if (ids.empty()) return {};
    Statement statement;
    const std::string sql =
        "SELECT id, state FROM jobs WHERE id = ANY (" + statement.bind_all(ids) + ")";
    return statement.run(connection_, sql, [&](Row& row) {
      PipelineBox& box = pipeline_.boxes[holders_.at(row.id<JobId>()).box];
      ++box.by_state[static_cast<JobState>(row.integer())];
    });
  }

  // Of the ids from a key of `holders_` to `last`.
  struct Holder {
    JobId last;
    std::size_t box = 0;
  };

  Connection& connection_;
  const std::optional<std::vector<std::string>>& visible_queues_;
  LinkReader reader_;
  Pipeline pipeline_;
  std::map<JobId, Holder> holders_;
  // For the boxes whose links are followed.
  std::map<std::size_t, IdRange> ids_of_box_;
};

}  // namespace

Result<Pipeline> find_pipeline(Connection& connection, const Subject& start,
                               const std::optional<std::vector<std::string>>& visible_queues) {
  return PipelineFinder(connection, visible_queues).find(start);
}

}  // namespace berth::store
