#include "spec/job_files/sbatch/directives.h"
#include "support/job_samples.h"

namespace berth::spec::samples {
namespace {

using namespace std::chrono_literals;

Result<JobFile> parse_script(const std::string& directives) {
  return parse_job_file("#!/bin/bash\n" + directives + "\necho hello\n", "job.sh", {.image = "i"});
}

TEST_CASE("Slurm's times and sizes are read as Slurm reads them") {
  const std::vector<std::pair<std::string, Duration>> times{
      {"90", 90min}, {"2:30", 150s},          {"01:00:05", 1h + 5s},
      {"2-6", 54h},  {"1-02:03", 26h + 3min}, {"0-00:00:09", 9s}};
  for (const auto& [text, time] : times) CHECK(parse_slurm_time(text).value() == time);
  for (const char* text : {"", "1h", "1:2:3:4", "1-", "1.5"}) CHECK(!parse_slurm_time(text));
  CHECK(parse_slurm_size("500").value() == Amount{500} << 20);
  CHECK(parse_slurm_size("16gb").value() == Amount{16} << 30);
  CHECK(!parse_slurm_size("1.5G"));
  CHECK(parse_host_list("a[08-10,12],b").value() ==
        std::vector<std::string>{"a08", "a09", "a10", "a12", "b"});
}

TEST_CASE("Long and short options give the same job") {
  const std::string directives =
      GENERATE("#SBATCH --job-name=fit --nodes=2 --cpus-per-task=4\n#SBATCH --time=10 --gpus=4",
               "#SBATCH -J fit -N2 -c 4 -t 0:10:00 # why not\r\n#SBATCH --gres gpu:2");
  const JobFile file = parse_script(directives).value();
  CHECK(file.warnings.empty());
  REQUIRE(file.batches.at(0).items.size() == 2);
  const api::JobSubmitRequestItem& item = file.batches[0].items[1];
  CHECK(item.annotations().at("berth/name") == "fit");
  CHECK(item.pod_spec().activedeadlineseconds() == 600);
  const auto& requests = item.pod_spec().containers(0).resources().requests();
  CHECK(requests.at("cpu").string() == "4");
  CHECK(requests.at("nvidia.com/gpu").string() == "2");
}

TEST_CASE("What a script asks in vain is named with its line") {
  CHECK_THAT(parse_script("#SBATCH -N 1\n#SBATCH --mail-type=END")->warnings.at(0),
             ContainsSubstring("job.sh:3: --mail-type"));
  CHECK_THAT(parse_script("set -e\n#SBATCH -N 2")->warnings.at(0), ContainsSubstring("job.sh:3"));
  for (const char* line :
       {"--array=9-1", "--time=soon", "--dependency=singleton", "--mem", "-J 'a"}) {
    CHECK_THAT(refusal_of(parse_script(std::string("#SBATCH ") + line)),
               ContainsSubstring("job.sh:2"));
  }
}

}  // namespace
}  // namespace berth::spec::samples
