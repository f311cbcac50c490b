"""Use, sampled from a metrics API behind the real API server and from a DCGM exporter."""

from contextlib import closing

from harness import eventually
from kube.site import Site
from kube.stand_in import WebServer, ended, pod_path, running
from specs import Object, job

GIB = 1 << 30


def test_peak_and_mean_are_reported_at_intervals_at_the_end_and_on_deletion(site: Site) -> None:
    cpus = iter(["1", "3", "2"] + ["2000000000n"] * 10_000)
    names: list[str] = []

    def metrics(*_: object) -> Object:
        usage = {"cpu": next(cpus) if names else "0", "memory": "512Mi"}
        containers = [{"usage": usage}, {"usage": {"memory": "512Mi"}}]
        return {
            "items": [
                {"metadata": {"name": name, "namespace": site.name}, "containers": containers}
                for name in names
            ]
        }

    def gpus(*_: object) -> object:
        for name in names:
            for gpu, percent in enumerate([100, 50]):
                labels = (
                    f'gpu="{gpu}",modelName="A \\"B\\", C}}",namespace="{site.name}",pod="{name}"'
                )
                yield f"DCGM_FI_DEV_GPU_UTIL{{{labels}}} {percent}\n"

    def use_of(job_id: str) -> Object:
        listed = site.server.json("usage", job_id)["jobs"]
        return dict(listed[0]["resources"]) if listed else {}

    kubelet = site.cluster.kubelet
    with closing(WebServer()) as exporter:
        url = f"http://127.0.0.1:{exporter.server_port}/metrics"
        server = site.start(
            "--usage-interval", "1s", "--sample-interval", "100ms", "--dcgm-url", url
        )
        (ending, first), (deleted, second) = site.submit_manual(gpus=2), site.submit_manual()
        for pod in (first, second):
            kubelet.set_status(pod, running(pod))

        site.executor.wait_for_text("use is not being measured")
        assert server.state(ending) == "running" and not use_of(ending)

        exporter.routes["/metrics"] = gpus  # type: ignore[assignment]
        kubelet.serve_api("metrics.k8s.io", "pods", {"/pods": metrics})
        names += [pod["metadata"]["name"] for pod in (first, second)]
        eventually(lambda: use_of(ending).get("cpu", {}).get("peak") == 3, "an interval's report")
        kubelet.set_status(first, ended(first, 0))
        site.api.delete(pod_path(second))
        site.ending(ending)
        eventually(lambda: server.json("describe", deleted)["runs"][0]["state"] == "returned")

    used = use_of(ending)
    assert (used["cpu"]["mean"], used["memory"]["peak"]) == (2, GIB)
    assert (used["nvidia.com/gpu"]["requested"], used["nvidia.com/gpu"]["mean"]) == (2, 1.5)
    site.api.delete("/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.metrics.k8s.io")


def test_a_mig_slice_is_measured_under_the_name_that_it_was_asked_for_by(site: Site) -> None:
    slices = {"nvidia.com/mig-1g.10gb": "2"}
    site.cluster.kubelet.add_node(f"{site.name}-mig", site.name, resources=slices)
    with closing(WebServer()) as exporter:
        url = f"http://127.0.0.1:{exporter.server_port}/metrics"
        server = site.start(
            "--usage-interval", "1s", "--sample-interval", "100ms", "--dcgm-url", url
        )
        wanted = job("sleep 600")
        wanted["podSpec"]["containers"][0]["resources"]["limits"] |= slices
        [job_id] = site.submit(wanted)
        labels = f'GPU_I_PROFILE="1g.10gb",namespace="{site.name}",pod="armada-{job_id}-0"'
        page = [f'DCGM_FI_PROF_GR_ENGINE_ACTIVE{{GPU_I_ID="{n}",{labels}}} 0.25\n' for n in (7, 8)]
        exporter.routes["/metrics"] = lambda *_: iter(page)
        [used] = eventually(lambda: server.json("usage", job_id)["jobs"], "a report")
    assert used["resources"]["nvidia.com/mig-1g.10gb"] == {"requested": 2, "mean": 0.5, "peak": 0.5}
