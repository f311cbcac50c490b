"""Published job files reach the API server with their pod specs whole."""

from collections.abc import Iterator
from typing import Any

import yaml

from harness import eventually, public_data
from kube.site import Site
from specs import Object

REFUSED = {
    "docs--all-parameters": "containers",
    "pytorch--fsdp-unfilled-template": "nvidia.com/gpu",
    "spark--driver-ebs": "image",
    "spark--executor-nvme": "image",
}


def differences(given: Any, stored: Any, path: str = "spec") -> Iterator[str]:
    """What `stored` lacks of `given`. It may have more: defaults, variables and tolerations."""
    if isinstance(given, dict) and isinstance(stored, dict):
        for key, value in given.items():
            yield from differences(value, stored.get(key), f"{path}.{key}")
    elif isinstance(given, list) and isinstance(stored, list):
        kept = stored[len(stored) - len(given) :] if path.endswith(".env") else stored[: len(given)]
        if len(kept) != len(given):
            yield f"{path}: {given} became {stored}"
        for index, (one, other) in enumerate(zip(given, kept, strict=False)):
            yield from differences(one, other, f"{path}[{index}]")
    elif given != stored:
        yield f"{path}: {given!r} became {stored!r}"


def prepare_cluster(site: Site, items: list[Object]) -> None:
    """Gives each job a namespace and a node that suits it."""
    for number, item in enumerate(items):
        spec = item.get("podSpec") or item["podSpecs"][0]
        site.cluster.add_namespace(item.get("namespace", site.name))
        labels = dict(spec.get("nodeSelector", {}))
        required = (
            spec.get("affinity", {})
            .get("nodeAffinity", {})
            .get("requiredDuringSchedulingIgnoredDuringExecution")
        )
        for wanted in required["nodeSelectorTerms"][0]["matchExpressions"] if required else []:
            if wanted["operator"] in ("In", "Exists"):
                labels[wanted["key"]] = wanted.get("values", ["yes"])[0]
        names = {
            name
            for one in spec["containers"]
            for part in one.get("resources", {}).values()
            if isinstance(part, dict)
            for name in part
        }
        resources = {
            name: "9Ti" if name.startswith(("huge", "eph")) else "500"
            for name in names - {"cpu", "memory"}
        }
        site.cluster.kubelet.add_node(
            f"{site.name}-{number}",
            site.name,
            900,
            memory="9Ti",
            labels=labels,
            resources=resources,
        )


def as_kubernetes_reads(site: Site, spec: Object) -> Object:
    """The spec in Kubernetes's own spelling, from a dry run of the untouched original."""
    spec = {key: value for key, value in spec.items() if key != "priorityClassName"}
    pod = {"metadata": {"name": "original"}, "spec": spec | {"restartPolicy": "Never"}}
    read = site.api.create(site.pods + "?dryRun=All", pod)["spec"]
    # Berth sets a grace period of zero to its default, and adds tolerations before Kubernetes does.
    if not spec.get("terminationGracePeriodSeconds"):
        del read["terminationGracePeriodSeconds"]
    read["tolerations"] = read["tolerations"][: len(spec.get("tolerations", []))]
    return dict(read)


def test_every_valid_file_arrives_whole_and_each_other_is_refused_by_field(site: Site) -> None:
    folder = public_data("data/jobs")
    rows = [line.split("\t") for line in (folder / "ORIGINS.tsv").read_text().splitlines()]
    files = {
        folder / row[0]: yaml.safe_load((folder / row[0]).read_text())
        for row in rows
        if row[1] == "submit"
    }
    valid = {path: content for path, content in files.items() if path.stem not in REFUSED}
    assert (len(files), len(valid)) == (24, 20)
    prepare_cluster(site, [item for content in valid.values() for item in content["jobs"]])
    server = site.start(
        config={"scheduling": {"priorityClasses": {"opportunistic": {"priority": 1}}}}
    )
    for queue in {content["queue"] for content in files.values()} - {"default"}:
        server.run("queue", "create", queue, "--default-namespace", site.name)

    for path in files.keys() - valid.keys():
        said = server.error("submit", path)
        assert f"{path}:" in said and REFUSED[path.stem] in said

    for path, content in valid.items():
        for job_id, item in zip(server.submit(path), content["jobs"], strict=True):
            where = f"/api/v1/namespaces/{item.get('namespace', site.name)}/pods/armada-{job_id}-0"

            def find(where: str = where, job_id: str = job_id) -> Any:
                assert server.state(job_id) not in ("failed", "rejected") or site.api.find(where), (
                    server.json("jobs", job_id)[0]["reason"]
                )
                return site.api.find(where)

            pod = eventually(find, f"the pod of {path.name}")
            original = as_kubernetes_reads(site, item.get("podSpec") or item["podSpecs"][0])
            assert list(differences(original, pod["spec"])) == [], path.name
