#include "spec/jobs/simulated_script.h"

#include "support/catch.h"

namespace berth::spec {
namespace {

Result<Script> script_of(const std::vector<std::string>& command,
                         const std::map<std::string, std::string>& annotations = {}) {
  core::PodSpec pod;
  pod.add_containers()->mutable_command()->Add(command.begin(), command.end());
  return read_script(pod, {annotations.begin(), annotations.end()});
}

TEST_CASE("A simulated job lasts as long as its sleeps, up to its first exit") {
  CHECK(script_of({"sleep", "1"})->length == Duration(1000));
  CHECK(script_of({"echo", "hello"})->length == Duration(0));
  const auto script = script_of({"sh", "-c", "sleep 0.5 && /bin/sleep 1m; exit 3; sleep 9"});
  CHECK(script->length == Duration(60'500));
  CHECK(script->exit_code == 3);
}

TEST_CASE("A command that does not say how long it lasts leaves a doubt") {
  const auto doubt = [](const std::string& line) { return script_of({"sh", "-c", line})->doubt; };
  CHECK(doubt("python train.py") == "it has no sleep");
  CHECK(doubt("sleep 1; sleep $((40 + RANDOM))").ends_with("is not a plain number"));
  CHECK(doubt("for i in 1 2 3; do sleep 5; done") == "it sleeps in a loop");
  CHECK(doubt("for i in 1 2 3; do echo $i; done; sleep 5").empty());
  CHECK(doubt("sleep 0").empty());
  CHECK(script_of({"train"}, {{"berth/simulatedDuration", "2s"}})->doubt.empty());
}

TEST_CASE("Annotations overrule a simulated job's command") {
  const auto script = script_of(
      {"sleep", "1"}, {{"berth/simulatedDuration", "2s"}, {"berth/simulatedExitCode", "7"}});
  CHECK(script->length == Duration(2000));
  CHECK(script->exit_code == 7);
  CHECK(script_of({"true"}, {{"berth/simulatedDuration", "soon"}})
            .error()
            .message.starts_with("annotation berth/simulatedDuration: "));
}

}  // namespace
}  // namespace berth::spec
