"""Who may call what: every method, over gRPC and REST, as every kind of caller."""

import json
from dataclasses import dataclass, field
from typing import Any

import pytest

from harness import Postgres, Sandbox, eventually
from specs import job, job_file, node, node_list
from wire import Answer, Api, basic

VERBS = {
    "submit": "submit_any_jobs",
    "cancel": "cancel_any_jobs",
    "preempt": "preempt_any_jobs",
    "reprioritize": "reprioritize_any_jobs",
    "watch": "watch_all_events",
    "exec": "exec_any_jobs",
}
PERMISSIONS = [
    *VERBS.values(),
    *("create_queue", "delete_queue", "cordon_queue", "cordon_nodes", "execute_jobs"),
    "update_executor_settings",
    *("create_retry_policy", "update_retry_policy", "delete_retry_policy"),
]
# Each user's permissions, and verbs on the queue "team". The stranger owns another queue.
RIGHTS = {
    "stranger": set(),
    "member": set(VERBS),
    "executor": {"execute_jobs"},
    "admin": set(PERMISSIONS) - {"execute_jobs"},
} | {f"only-{right}": {right} for right in [*VERBS, *PERMISSIONS]}
SECRET = "the-secret-in-the-pod-spec"


def auth(user: str) -> str:
    return basic(user, f"password-of-{user}")


@dataclass
class Rule:
    # A verb, which its global permission also satisfies; a permission; or nothing.
    needs: str
    request: dict[str, Any] = field(default_factory=dict)
    audited: bool = False
    # What a caller who is let in gets.
    outcome: str = "OK"

    def allows(self, user: str) -> bool:
        return not self.needs or bool({self.needs, VERBS.get(self.needs)} & RIGHTS[user])


def change(needs: str, request: dict[str, Any], outcome: str = "OK") -> Rule:
    return Rule(needs, request, True, outcome)


def submission(queue: str = "team", job_set: str = "more", **item: Any) -> dict[str, Any]:
    """In protobuf's JSON, a quantity is spelt otherwise than over REST, so this has none."""
    container = {"name": "main", "image": "busybox", "env": [{"name": "KEY", "value": SECRET}]}
    items = [{"podSpec": {"containers": [container]}, **item}]
    return {"queue": queue, "jobSetId": job_set, "jobRequestItems": items}


def rules(job_id: str) -> dict[str, Rule]:
    """The job has ended, and the other names are spare, so no call disturbs another."""
    in_set = {"queue": "team", "jobSetId": "set"}
    one, ids = {"jobId": job_id}, {"jobIds": [job_id]}
    queue = {"name": "spare", "priorityFactor": 1}
    policy = {"name": "policy", "retryLimit": 1, "defaultAction": "RETRY_ACTION_FAIL"}
    spare, absent = {"name": "spare"}, {"name": "absent"}
    place = {"cluster": "real", "node": "spare"}
    on_node = {"name": "spare", "executor": "real"}
    queue_methods = {
        "CreateQueue": change("create_queue", queue),
        "UpdateQueue": change("create_queue", queue),
        "CreateQueues": change("create_queue", {"queues": [queue]}),
        "UpdateQueues": change("create_queue", {"queues": [queue]}),
        "DeleteQueue": change("delete_queue", absent),
        "GetQueue": Rule("", {"name": "team"}),
        "GetQueues": Rule(""),
    }
    services = {
        "api.Submit": queue_methods
        | {
            "SubmitJobs": change("submit", submission()),
            "CancelJobs": change("cancel", in_set | ids),
            "CancelJobSet": change("cancel", in_set),
            "PreemptJobs": change("preempt", in_set | ids),
            "ReprioritizeJobs": change("reprioritize", in_set | ids),
            "Health": Rule(""),
        },
        "api.QueueService": queue_methods
        | {
            "CordonQueue": change("cordon_queue", spare),
            "UncordonQueue": change("cordon_queue", spare),
            "PreemptOnQueue": change("preempt_any_jobs", {"name": "team"}),
            "CancelOnQueue": change("cancel_any_jobs", {"name": "team"}),
        },
        "api.RetryPolicyService": {
            "CreateRetryPolicy": change("create_retry_policy", policy),
            "UpdateRetryPolicy": change("update_retry_policy", policy),
            "DeleteRetryPolicy": change("delete_retry_policy", absent),
            "GetRetryPolicy": Rule("", {"name": "policy"}),
            "GetRetryPolicies": Rule(""),
        },
        "api.Event": {
            "GetJobSetEvents": Rule("watch", {"queue": "team", "id": "set"}),
            "Watch": Rule("watch", in_set),
            "Health": Rule(""),
        },
        "api.Executor": {
            "UpsertExecutorSettings": change("update_executor_settings", absent),
            "DeleteExecutorSettings": change("update_executor_settings", absent),
            "DeleteExecutor": change("update_executor_settings", absent),
            "PreemptOnExecutor": change("preempt_any_jobs", absent),
            "CancelOnExecutor": change("cancel_any_jobs", absent),
        },
        "api.Node": {
            "PreemptOnNode": change("preempt_any_jobs", on_node),
            "CancelOnNode": change("cancel_any_jobs", on_node),
        },
        "api.Jobs": {
            "GetJobStatus": Rule("", ids),
            "GetJobStatusUsingExternalJobUri": Rule(
                "", {"queue": "team", "jobset": "set", "externalJobUri": "uri"}
            ),
            "GetJobDetails": Rule("watch", ids | {"expandJobSpec": True}),
            "GetJobErrors": Rule("", ids),
            "GetJobRunDetails": Rule(""),
            "GetActiveQueues": Rule(""),
        },
        "binoculars.Binoculars": {
            "Logs": Rule("watch", one),
            "Cordon": change("cordon_nodes", {"nodeName": "absent"}, "NOT_FOUND"),
        },
        "schedulerobjects.SchedulerReporting": {
            "GetSchedulingReport": Rule(""),
            "GetQueueReport": Rule("", {"queueName": "team"}),
            "GetJobReport": Rule("", one),
        },
        "executorapi.ExecutorApi": {
            "LeaseJobRuns": Rule("execute_jobs", {"executorId": "polling", "pool": "default"}),
            "ReportEvents": Rule("execute_jobs"),
        },
        "berth.v1.Executors": {
            "Connect": Rule("execute_jobs", {"hello": {"name": "streaming", "instance": 1}}),
        },
        "berth.v1.Jobs": {
            "ListJobs": Rule(""),
            "CountJobs": Rule(""),
            "GroupJobs": Rule(""),
            "ReadJobFile": Rule("", {"text": "jobs: []"}, outcome="INVALID_ARGUMENT"),
            "ResolveJobs": Rule("", {"references": [job_id]}),
            "GetJobDefaults": Rule(""),
            "DescribeJob": Rule("watch", one),
            "ExplainJob": Rule("", one),
            "DryRun": Rule("submit", submission()),
            "DryRunFile": Rule("submit", {"requests": [submission()]}),
            "FindClientIds": Rule("submit", {"queue": "team", "clientIds": ["a"]}),
            "ReadLogs": Rule("watch", one),
            "GetUsage": Rule(""),
            "GetLatency": Rule(""),
        },
        "berth.v1.JobControl": {
            "HoldJobs": change("reprioritize", in_set),
            "ReleaseJobs": change("reprioritize", in_set),
            "MoveJobsToFront": change("reprioritize", in_set),
            "ThrottleArray": change(
                "reprioritize", {"queue": "team", "arrayId": job_id}, "NOT_FOUND"
            ),
            # It checks rights only once it has found the jobs, so it has a test of its own.
            "RerunJobs": change("", {}, "INVALID_ARGUMENT"),
            "FindTargets": Rule("", {"action": "cancel"}),
            "ActOnJobs": change("cancel", ids | {"queue": "team", "action": "cancel"}),
        },
        "berth.v1.Ties": {
            "GetArray": Rule("", one, outcome="INVALID_ARGUMENT"),
            "GetPipeline": Rule("", one),
        },
        "berth.v1.Tunnels": {
            "Exec": change("exec", {"opening": one}, "INVALID_ARGUMENT"),
            "PortForward": change("exec", {"opening": one}, "INVALID_ARGUMENT"),
        },
        "berth.v1.Pools": {"AssignPools": Rule("", ids), "ListPools": Rule("")},
        "berth.v1.Callers": {"GetCaller": Rule(""), "GetRights": Rule("")},
        "berth.v1.Clusters": {
            "ListClusters": Rule(""),
            "ListNodes": Rule(""),
            "Cordon": change("cordon_nodes", place),
            "Uncordon": change("cordon_nodes", place),
            "Requeue": change("preempt_any_jobs", place),
        },
        "berth.v1.Nodes": {
            "SurveyNodes": Rule(""),
            "DescribeNode": Rule("", place),
            "PreviewScope": Rule("", {"scope": {"places": [place]}}),
        },
        "berth.v1.Timelines": {"GetTimeline": Rule("", {"pool": "default"})},
        "berth.v1.Maintenance": {
            "Cordon": change("cordon_nodes", {"scope": {"places": [place]}}),
            "Uncordon": change("cordon_nodes", {"scope": {"places": [place]}}),
            "Requeue": change("preempt_any_jobs", {"scope": {"places": [place]}}),
            "CreateWindow": change("cordon_nodes", {"scope": {"selector": "absent"}}),
            "ChangeWindow": change("cordon_nodes", absent, "NOT_FOUND"),
            "WithdrawWindow": change("cordon_nodes", absent, "NOT_FOUND"),
            "ListWindows": Rule(""),
            "ListJobsInTheWay": Rule("", absent, outcome="NOT_FOUND"),
            "RequeueJobsInTheWay": change("preempt_any_jobs", absent, "NOT_FOUND"),
        },
        "berth.v1.Queues": {
            "PutQueue": change("create_queue", {"queue": queue}),
            "PutDefinitions": change("create_queue", {"queues": [{"queue": queue}]}),
            "EditQueue": change(
                "create_queue",
                {"before": {"queue": absent}, "after": {"queue": absent}},
                "NOT_FOUND",
            ),
            "CordonQueue": change("cordon_queue", spare),
            "UncordonQueue": change("cordon_queue", spare),
            "ListQueues": Rule(""),
        },
        "berth.v1.Reports": {"GetReport": Rule("")},
    }
    return {
        f"{s}.{name}": rule for s, methods in services.items() for name, rule in methods.items()
    }


def configuration(audit_log: str, **more: object) -> dict[str, Any]:
    users = {user: {"password": f"password-of-{user}", "groups": [user]} for user in RIGHTS}
    bound = ["real", "polling", "streaming"]
    return {
        "auth": {
            "basicAuth": {"users": users},
            "permissionGroupMapping": {
                p: [user for user, rights in RIGHTS.items() if p in rights] for p in PERMISSIONS
            },
            "executorNames": {"executor": bound, "only-execute_jobs": bound[1:]},
            "auditLog": audit_log,
            **more,
        }
    }


class Site:
    """A server with the users of RIGHTS, a simulated cluster, and a job that has run."""

    def __init__(self, sandbox: Sandbox, database: str, **settings: object) -> None:
        self.audit_log = sandbox.folder / "audit.jsonl"
        config = sandbox.write("config.json", configuration(str(self.audit_log), **settings))
        self.server = sandbox.server(database, "--config", config)
        self.api = Api(self.server)
        self.create_queues()
        nodes = sandbox.write("nodes.json", node_list(node("busy"), node("spare")))
        simulating = ("--backend", "simulated", "--name", "real", "--nodes", nodes)
        self.server.executor(*simulating, *self.flags("executor"))
        self.job_id = self.submit(submission(job_set="set"))
        eventually(lambda: self.state(self.job_id) == "SUCCEEDED", "the first job")
        self.rules = rules(self.job_id)
        for name in ("api.Submit.CreateQueue", "api.RetryPolicyService.CreateRetryPolicy"):
            assert self.call("admin", name, self.rules[name].request).code == "OK"

    def create_queues(self) -> None:
        entries = [
            {"subjects": [{"kind": kind, "name": user}], "verbs": sorted(RIGHTS[user])}
            for kind, user in [("Group", "member"), *(("User", f"only-{v}") for v in VERBS)]
        ]
        queues = [
            {"name": "team", "priorityFactor": 1, "permissions": entries},
            {"name": "other", "priorityFactor": 1, "userOwners": ["stranger"]},
        ]
        # An update, because whoever creates a queue becomes an owner.
        assert self.call("admin", "api.Submit.UpdateQueues", {"queues": queues}).reply == {}

    def flags(self, user: str) -> tuple[object, ...]:
        file = self.server.sandbox.write(f"{user}.password", f"password-of-{user}\n")
        return "--user", user, "--password-file", file

    def call(self, user: str, name: str, request: dict[str, Any]) -> Answer:
        return self.api.grpc(name, request, auth(user), most=1 if name.endswith("Watch") else None)

    def submit(self, request: dict[str, Any]) -> str:
        reply = self.call("member", "api.Submit.SubmitJobs", request).reply
        return str(reply["jobResponseItems"][0]["jobId"])

    def state(self, job_id: str) -> str:
        reply = self.call("member", "api.Jobs.GetJobStatus", {"jobIds": [job_id]}).reply
        return str(reply["jobStates"][job_id])

    def audit_records(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.audit_log.read_text().splitlines()]


@pytest.fixture(scope="module")
def site(module_sandbox: Sandbox, postgres: Postgres) -> Site:
    return Site(module_sandbox, postgres.new_database())


def test_every_method_has_a_rule_in_this_file(site: Site) -> None:
    assert set(site.api.contract.methods) == set(site.rules)


@pytest.mark.parametrize("user", ["nobody", *RIGHTS])
def test_every_method_admits_exactly_those_with_the_right(site: Site, user: str) -> None:
    audited_before, to_audit = len(site.audit_records()), []
    header = "" if user == "nobody" else auth(user)
    for name in site.api.contract.methods:
        rule = site.rules[name]
        answers = [
            site.api.grpc(name, rule.request, header, most=1 if name.endswith("Watch") else None)
        ]
        if name in site.api.contract.routes:
            answers.append(site.api.rest(name, rule.request, header))
        for answer in answers:
            if user == "nobody":
                assert (answer.code, answer.replies) == ("UNAUTHENTICATED", []), name
                continue
            if rule.allows(user):
                assert answer.code == rule.outcome, (name, answer.error)
            else:
                assert (answer.code, answer.replies) == ("PERMISSION_DENIED", []), name
                assert VERBS.get(rule.needs, rule.needs) in answer.error, name
            assert rule.needs == "watch" or SECRET not in str(answer), name
            to_audit += [(user, name, answer.code)] if rule.audited else []
    records = site.audit_records()[audited_before:]
    assert [(r["user"], r["method"], r["outcome"]) for r in records] == to_audit


def test_details_without_the_spec_are_open_to_all(site: Site) -> None:
    request = {"jobIds": [site.job_id], "expandJobRun": True}
    details = site.call("stranger", "api.Jobs.GetJobDetails", request).reply["jobDetails"]
    assert details[site.job_id]["queue"] == "team"
    assert SECRET not in str(details)


def test_a_setting_hides_a_queues_jobs_from_those_who_may_not_watch_it(
    sandbox: Sandbox, database: str
) -> None:
    site = Site(sandbox, database, jobsNeedWatch=True)
    described = site.call("member", "berth.v1.Jobs.DescribeJob", {"jobId": site.job_id}).reply
    one, ids = {"jobId": site.job_id}, {"jobIds": [site.job_id]}
    telling: dict[str, tuple[dict[str, Any], str]] = {
        "berth.v1.Jobs.ListJobs": ({}, site.job_id),
        "berth.v1.Jobs.CountJobs": ({}, "1"),
        "berth.v1.Jobs.GroupJobs": ({}, "team"),
        "berth.v1.Jobs.ExplainJob": (one, "ucceeded"),
        "berth.v1.Ties.GetPipeline": (one, "team"),
        "api.Jobs.GetJobStatus": (ids, "SUCCEEDED"),
        "api.Jobs.GetJobDetails": (ids, "team"),
        "api.Jobs.GetJobRunDetails": ({"runIds": [described["runs"][0]["runId"]]}, site.job_id),
        "schedulerobjects.SchedulerReporting.GetJobReport": (one, "ucceeded"),
    }
    for name, (request, sign) in telling.items():
        for user in ("only-watch", "only-watch_all_events", "stranger", "only-submit"):
            assert (sign in str(site.call(user, name, request).replies)) == ("watch" in user), (
                name,
                user,
            )


def test_commands_on_hidden_jobs_name_the_missing_right(sandbox: Sandbox, database: str) -> None:
    site = Site(sandbox, database, jobsNeedWatch=True)
    failing = sandbox.write("jobs.json", job_file(job("exit 3"), queue="team"))
    for user, *words in (
        ("only-submit", "submit", failing, "--wait"),
        ("only-cancel", "cancel", "--queue", "team", "--all"),
        ("only-cancel", "cancel", site.job_id),
    ):
        assert "needs the verb watch" in site.server.error(*words, *site.flags(str(user)))


def test_no_spelling_of_an_id_gets_round_the_check(site: Site) -> None:
    own = site.call("stranger", "api.Submit.SubmitJobs", submission("other")).reply
    own_id = own["jobResponseItems"][0]["jobId"]
    for spelling in (site.job_id, site.job_id.upper(), f" {site.job_id}", f"{site.job_id}\0"):
        request = {"jobIds": [own_id, "nonsense", spelling], "expandJobSpec": True}
        details = site.call("stranger", "api.Jobs.GetJobDetails", request)
        assert site.job_id not in str(details.replies)
        for name in ("berth.v1.Jobs.DescribeJob", "berth.v1.Jobs.ReadLogs"):
            assert site.call("stranger", name, {"jobId": spelling}).replies == []


def test_the_run_of_another_job_cannot_be_read_through_ones_own(site: Site) -> None:
    own = site.call("stranger", "api.Submit.SubmitJobs", submission("other")).reply
    described = site.call("member", "berth.v1.Jobs.DescribeJob", {"jobId": site.job_id}).reply
    request = {"jobId": own["jobResponseItems"][0]["jobId"], "runId": described["runs"][0]["runId"]}
    assert site.call("stranger", "berth.v1.Jobs.ReadLogs", request).code == "NOT_FOUND"


def test_a_whole_cluster_needs_more_than_a_node(site: Site) -> None:
    for name in ("berth.v1.Clusters.Cordon", "berth.v1.Clusters.Uncordon"):
        assert "update_executor" in site.call("only-cordon_nodes", name, {"cluster": "real"}).error
        assert site.call("only-update_executor_settings", name, {"cluster": "real"}).code == "OK"


def test_a_scope_needs_the_right_to_each_of_its_places(site: Site) -> None:
    def refusal(user: str, method: str, **request: object) -> str:
        return site.call(user, f"berth.v1.Maintenance.{method}", request).error

    mixed = {"places": [{"cluster": "real"}, {"cluster": "real", "node": "spare"}]}
    assert "update_executor" in refusal("only-cordon_nodes", "Cordon", scope=mixed)
    assert "cordon_nodes" in refusal("only-update_executor_settings", "Cordon", scope=mixed)

    window = {"name": "site", "scope": {"all": True}, "starts": "2999-01-01T00:00:00Z"}
    assert "update_executor" in refusal("only-cordon_nodes", "CreateWindow", **window)
    assert not refusal("admin", "CreateWindow", **window)
    for method in ("ChangeWindow", "WithdrawWindow"):
        assert "update_executor" in refusal("only-cordon_nodes", method, name="site")
    assert not refusal("admin", "WithdrawWindow", name="site")


def test_a_drain_that_may_not_requeue_says_that_its_cordon_stays(site: Site) -> None:
    user = "only-cordon_nodes"
    server = site.server.with_env(BERTH_USER=user, BERTH_PASSWORD=f"password-of-{user}")
    said = server.run("drain", "--cluster", "real", "spare", "--now", code=None).stderr
    assert "the cordon stays" in said and "preempt_any_jobs" in said
    server.run("uncordon", "--cluster", "real", "spare")


def test_a_body_cannot_replace_the_queue_in_the_path(site: Site) -> None:
    headers = {"Authorization": auth("stranger")}
    body = {"queue": "other", "id": "more"}
    assert site.api.http("POST", "/v1/job-set/team/set", body, headers).status == 403


def lease_to_polling_executor(site: Site) -> tuple[str, str]:
    """The ids of a job and of its run, which stays leased."""
    room = {name: {"string": "64"} for name in ("cpu", "pods")} | {"memory": {"string": "1Ti"}}
    nodes = [{"name": "polled", "labels": {"polled": "yes"}, "totalResources": room}]
    poll = {"executorId": "polling", "pool": "default", "nodes": nodes, "maxJobsToLease": 100}
    assert site.call("executor", "executorapi.ExecutorApi.LeaseJobRuns", poll).code == "OK"
    request = submission(job_set="held")
    request["jobRequestItems"][0]["podSpec"]["nodeSelector"] = {"polled": "yes"}
    job_id = site.submit(request)

    def find_lease() -> str:
        replies = site.call("executor", "executorapi.ExecutorApi.LeaseJobRuns", poll).replies
        leases = [reply["lease"] for reply in replies if "lease" in reply]
        return next((x["jobRunId"] for x in leases if x["job"]["jobId"] == job_id), "")

    return job_id, eventually(find_lease, "the lease")


def test_ids_from_another_queue_are_not_acted_on(site: Site) -> None:
    job_id, _ = lease_to_polling_executor(site)
    request = {"queue": "other", "jobSetId": "held", "jobIds": [job_id]}
    for method, more in (("ReprioritizeJobs", {"newPriority": 7}), ("PreemptJobs", {})):
        [results] = site.call("stranger", f"api.Submit.{method}", request | more).reply.values()
        assert results == {job_id: "the job is not in this queue and job set"}
    assert site.call("stranger", "api.Submit.CancelJobs", request).reply == {}
    described = site.call("member", "berth.v1.Jobs.DescribeJob", {"jobId": job_id}).reply["job"]
    assert (described["state"], described.get("priority", 0)) == ("LEASED", 0)
    events = site.call("member", "api.Event.GetJobSetEvents", {"queue": "team", "id": "held"})
    assert "stranger" not in str(events)


def test_an_executor_cannot_take_another_clusters_name(site: Site) -> None:
    requests: dict[str, dict[str, Any]] = {
        "executorapi.ExecutorApi.LeaseJobRuns": {"executorId": "real"},
        "berth.v1.Executors.Connect": {"hello": {"name": "real", "instance": 1}},
    }
    for name, request in requests.items():
        answer = site.call("only-execute_jobs", name, request)
        assert answer.code == "PERMISSION_DENIED"
        assert 'not bound to the executor "real"' in answer.error


def test_an_executor_cannot_report_another_clusters_runs(sandbox: Sandbox, site: Site) -> None:
    pod = {"nodeSelector": {"kubernetes.io/hostname": "busy"}}
    jobs = sandbox.write("jobs.json", job_file(job("sleep 1000", pod=pod), queue="team"))
    [job_id] = site.server.submit(jobs, *site.flags("member"))
    eventually(lambda: site.state(job_id) == "RUNNING", "the job to run")
    described = site.call("member", "berth.v1.Jobs.DescribeJob", {"jobId": job_id}).reply
    run_id = described["runs"][0]["runId"]

    events = [{"jobRunSucceeded": {"jobId": job_id, "runId": run_id}}]
    report = {"events": [{"queue": "team", "jobSetName": "test", "events": events}]}
    site.call("only-execute_jobs", "executorapi.ExecutorApi.ReportEvents", report)

    requests, replies = site.api.converse("berth.v1.Executors.Connect", auth("only-execute_jobs"))
    requests.put({"hello": {"name": "streaming", "instance": 2}})
    requests.put({"nodes": {"complete": True}})
    requests.put({"runs": {"runs": [{"runId": run_id, "node": "busy"}]}})
    forged = {"runId": run_id, "kind": "SUCCEEDED", "logTail": {"lines": "Zm9yZ2VkCg=="}}
    requests.put({"reports": {"sequence": 1, "runs": [forged]}})
    assert any("acknowledgement" in reply for reply in replies)
    requests.put(None)
    replies.cancel()
    assert site.state(job_id) == "RUNNING"


def test_a_queue_keeps_jobs_to_its_namespaces(site: Site) -> None:
    queue = {"name": "fenced", "priorityFactor": 1, "userOwners": ["member"]}
    fenced = {"queue": queue, "defaultNamespace": "ours", "allowedNamespaces": ["ours"]}
    assert site.call("admin", "berth.v1.Queues.PutQueue", fenced).code == "OK"
    job_id = site.submit(submission("fenced"))
    described = site.call("member", "berth.v1.Jobs.DescribeJob", {"jobId": job_id}).reply
    assert described["job"]["namespace"] == "ours"
    for user in ("member", "admin"):
        refused = site.call(user, "api.Submit.SubmitJobs", submission("fenced", namespace="theirs"))
        assert refused.code == "PERMISSION_DENIED"
        assert "theirs" in refused.error


def test_the_audit_log_says_what_changed_and_holds_no_secret(site: Site) -> None:
    cancel = {"queue": "team", "jobSetId": "set", "jobIds": [site.job_id], "reason": 'a "b"\nc'}
    site.call("member", "api.Submit.CancelJobs", cancel)
    record = site.audit_records()[-1]
    assert (record["user"], record["request"]) == ("member", cancel)
    assert record["peer"].startswith("127.0.0.1:")
    assert site.audit_log.stat().st_mode & 0o077 == 0
    for text in (site.audit_log.read_text(), site.server.process.stderr):
        assert SECRET not in text
        assert "password-of" not in text
        assert auth("member").removeprefix("Basic ") not in text


def test_naming_another_users_job_needs_the_right_to_watch_it(site: Site) -> None:
    request = submission("other", annotations={"berth/after": site.job_id})
    for name in ("api.Submit.SubmitJobs", "berth.v1.Jobs.DryRun"):
        assert "watch" in site.call("stranger", name, request).error
        assert site.call("admin", name, request).code == "OK"


def test_a_rerun_needs_the_rights_to_read_and_to_submit(site: Site) -> None:
    for user, lacking in (("only-watch", "submit"), ("only-submit", "watch"), ("member", "")):
        answer = site.call(user, "berth.v1.JobControl.RerunJobs", {"jobIds": [site.job_id]})
        assert answer.code == ("PERMISSION_DENIED" if lacking else "OK")
        assert lacking in answer.error


def test_exec_is_off_until_it_is_granted_and_is_audited(sandbox: Sandbox, database: str) -> None:
    site = Site(sandbox, database)
    server = site.server

    def start(user: str, queue: str, cluster: str) -> str:
        words = ("run", "-d", "-q", queue, "--cluster", cluster, *site.flags(user))
        job_id = server.run(*words, "--", "sleep", 600).stdout.strip()
        eventually(lambda: site.state(job_id) == "RUNNING", "the job to run")
        return job_id

    def enter(user: str, job_id: str) -> str:
        done = server.run("exec", job_id, *site.flags(user), "--", "echo", "inside", code=None)
        return done.stdout + done.stderr

    host = ("--backend", "process", "--stop-runs-on-exit", *site.flags("executor"))
    server.executor(*host, "--name", "polling")
    server.executor(*host, "--name", "streaming", "--allow-exec")
    eventually(lambda: len(server.json("clusters", *site.flags("admin"))) == 3, "the clusters")
    assert "--allow-exec" in enter("member", start("member", "team", "polling"))
    assert "exec" in enter("stranger", start("stranger", "other", "streaming"))
    job_id = start("member", "team", "streaming")
    assert "another user's" in enter("only-exec", job_id)
    assert enter("member", job_id) == enter("only-exec_any_jobs", job_id) == "inside\n"
    record = site.audit_records()[-1]
    assert (record["user"], record["method"]) == ("only-exec_any_jobs", "berth.v1.Tunnels.Exec")
    assert record["request"]["opening"]["command"] == ["echo", "inside"]
