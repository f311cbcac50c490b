#include "spec/configuration/config_changes.h"

#include "support/catch.h"

namespace berth::spec {
namespace {

using ChangedKeys = std::vector<std::string>;

ConfigVersion version_of(std::string text) {
  return parse_config_version(std::move(text), "config.yaml").value();
}

ConfigChange change_between(std::string before, std::string after) {
  return plan_change(version_of(std::move(before)), version_of(std::move(after)));
}

TEST_CASE("Layout, anchors and keys without effect are no change") {
  const ConfigChange change =
      change_between("{scheduling: {maxRetries: 2, reservations: false}}",
                     "x-two: &two 2\n# Why\nscheduling:\n  reservations: false\n"
                     "  maxRetries: *two\npulsar: {url: a}\nlimits: {}\n");
  CHECK(change.applied_keys.empty());
  CHECK(change.keys_needing_restart.empty());
}

TEST_CASE("Only settings of the engine ask for a new one") {
  CHECK_FALSE(change_between("{}", "{submission: {maxGangSize: 4}}").changes_scheduling);
  CHECK(change_between("{}", "{submission: {defaultPriorityClassName: armada-resilient}}")
            .changes_scheduling);
  CHECK(change_between("{Scheduling: {pools: [{name: a}, {name: b}]}}",
                       "{Scheduling: {pools: [{name: b}, {name: a}]}}")
            .changes_scheduling);
}

TEST_CASE("A key needs a restart until it is changed back") {
  const std::string text = "{leaderLease: 20s, scheduling: {maxRetries: 9}}";
  const ConfigChange first = change_between("{}", text);
  CHECK(first.applied_keys == ChangedKeys{"scheduling.maxRetries"});
  CHECK(first.outcome.config.leader_lease == Config().leader_lease);

  const ConfigChange again = plan_change(first.outcome, version_of(text));
  CHECK(again.applied_keys.empty());
  CHECK(again.keys_needing_restart == ChangedKeys{"leaderLease"});
  CHECK(plan_change(again.outcome, version_of("{}")).keys_needing_restart.empty());
}

TEST_CASE("Rights wait for a restart with the way to sign in that they were written for") {
  const ConfigChange change =
      change_between("{auth: {anonymousAuth: true, basicAuth: {users: {a: {password: b}}}}}",
                     "{auth: {basicAuth: {users: {a: {password: b}}},"
                     " permissionGroupMapping: {create_queue: [everyone]}}}");
  CHECK(change.keys_needing_restart ==
        ChangedKeys{"auth.anonymousAuth", "auth.permissionGroupMapping.create_queue[0]"});
  CHECK(change.outcome.config.auth.by_group.empty());
}

}  // namespace
}  // namespace berth::spec
