#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "spec/job_files/job_advice.h"
#include "spec/job_files/job_batch.h"
#include "spec/wire/pod_variables.h"

namespace berth::spec {

// One Kubernetes object on its way to being a job, an array or, with several pods, a gang.
class Workload {
 public:
  // A pod template, from which a reader makes each pod.
  struct Pod {
    api::JobSubmitRequestItem item;
    Value source;

    void label(const std::string& key, const std::string& value) {
      (*item.mutable_labels())[key] = value;
    }
    void annotate(const std::string& key, const std::string& value) {
      (*item.mutable_annotations())[key] = value;
    }
    void add_variables(const Variables& variables) {
      spec::add_variables(*item.mutable_pod_spec(), variables);
    }
    // The pod answers to HOST.SERVICE or, without a service, to HOST.
    void give_dns_name(const std::string& host, const std::string& service = {});
  };

  Workload(Value object, JobAdviser& adviser, std::size_t& bytes_left);

  [[nodiscard]] Value object() const { return object_; }
  [[nodiscard]] Value spec() const { return object_["spec"]; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] JobAdviser& adviser() const { return adviser_; }

  // `holder` has the pod's metadata and spec.
  [[nodiscard]] Result<Pod> read_pod(Value parent, Value holder);
  [[nodiscard]] Status add(Pod pod);

  // Warns of every other key that has a value, since Berth does not honour it.
  void honour_only(Value map, std::initializer_list<std::string_view> keys);
  void warn(Value value, std::string_view text) { adviser_.warnings.remark(value, text); }
  void note(Value value, std::string_view text) { adviser_.notes.remark(value, text); }

  // These concern all its pods, and do nothing for an absent value.
  [[nodiscard]] Status take_time_limit(Value seconds);
  [[nodiscard]] Status take_retries(Value count, std::uint32_t otherwise = 0);
  [[nodiscard]] Status take_suspension(Value flag);
  void take_queue(Value queue);
  void annotate(const std::string& key, const std::string& value) { annotations_[key] = value; }

  [[nodiscard]] Result<JobBatch> finish() &&;

 private:
  void review_kueue_keys(Value metadata, bool is_of_pod);

  Value object_;
  JobAdviser& adviser_;
  std::size_t& bytes_left_;
  std::string name_;
  // Without the ending that generateName asks for.
  std::string given_name_;
  bool has_kueue_label_ = false;
  std::optional<std::int64_t> time_limit_;
  std::map<std::string, std::string> annotations_;
  JobBatch batch_;
};

// A number of pods or the like, or `otherwise` if the value is absent.
[[nodiscard]] Result<std::uint32_t> read_count(Value value, std::uint32_t otherwise,
                                               std::uint32_t most = 10'000);
[[nodiscard]] Result<bool> read_switch(Value value, bool otherwise);

}  // namespace berth::spec
