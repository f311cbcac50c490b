"""GPUs through HAMi, on the real API server."""

from contextlib import closing

from harness import eventually
from kube.gpus import HamiNode, wait_for_gpus
from kube.site import Site
from kube.stand_in import WebServer
from specs import job

SHARING = ("--gpu-sharing", "hami")
LONG = "sleep 600"


def test_pods_name_their_devices_beside_a_foreign_pod_and_across_a_restart(site: Site) -> None:
    node = HamiNode(site, gpus=4)
    given = {"hami.io/vgpu-devices-allocated": "GPU-0,NVIDIA,1024,0:;"}
    for name in ("one", "two"):
        spec = job(LONG, gpus=1, pod={"nodeName": site.node})["podSpec"]
        site.api.create(site.pods, {"metadata": {"name": name, "annotations": given}, "spec": spec})
    server = site.start(*SHARING)
    assert wait_for_gpus(site, site.node, 4, foreign=1)["gpu_sharing"] == "any"

    def start(gpus: object) -> tuple[str, str, object]:
        [job_id] = site.submit(job(LONG, gpus=gpus))
        return job_id, *node.bind(job_id)

    whole, *asked = start(2)
    assert asked == ["GPU-1,GPU-2", {"gpu": "2", "gpumem-percentage": "100"}]
    assert start("500m")[1:] == ("GPU-3", {"gpu": "1", "gpumem-percentage": "50"})
    site.executor.kill()
    site.executor.start()
    finer = {"gpu": "1", "gpumem-percentage": "49", "gpumem": "20275"}
    assert start("495m")[1:] == ("GPU-3", finer)
    assert start("5m")[1:] == ("GPU-3", {"gpu": "1", "gpumem-percentage": "1", "gpumem": "204"})
    server.run("cancel", whole)
    assert start("900m")[1] == "GPU-1"
    for name in ("one", "two"):
        site.api.delete(f"{site.pods}/{name}")
    assert start(2)[1] == "GPU-0,GPU-2"


def test_older_annotations_faults_and_mig_are_read(site: Site) -> None:
    node = HamiNode(site, gpus=3)
    site.start(*SHARING)
    older = "{},10,16384,100,NVIDIA-Tesla T4,0,{}"
    node.register("".join(older.format(uuid, f"{uuid != 'GPU-0'}:".lower()) for uuid in node.uuids))
    wait_for_gpus(site, site.node, 3, foreign=1)
    site.api.patch(node.path, {"metadata": {"annotations": {"hami.io/device-cordon": "GPU-1"}}})
    wait_for_gpus(site, site.node, 3, foreign=2)
    assert node.bind(site.submit(job(LONG, gpus="100m"))[0])[0] == "GPU-2"
    node.register("".join(older.format(uuid, "true,0,mig:") for uuid in node.uuids))
    assert wait_for_gpus(site, site.node, 3, foreign=1)["gpu_sharing"] == "none"
    node.register("GPU-0,10:")
    site.executor.wait_for_text("a device has 2 fields, not 7 or 9")


def test_a_shared_gpus_use_is_divided_by_the_parts(site: Site) -> None:
    node = HamiNode(site, gpus=1)
    with closing(WebServer()) as exporter:
        url = f"http://127.0.0.1:{exporter.server_port}/metrics"
        often = ("--usage-interval", "1s", "--sample-interval", "100ms")
        server = site.start(*SHARING, *often, "--dcgm-url", url)
        ids = site.submit(job(LONG, gpus="600m"), job(LONG, gpus="200m"))
        for job_id in ids:
            node.bind(job_id)
            server.wait_for_state(job_id, "running")
        page = 'DCGM_FI_DEV_GPU_UTIL{gpu="0",UUID="GPU-0",namespace="",pod=""} 40\n'
        exporter.routes["/metrics"] = lambda *_: iter([page])

        def use_of(job_id: str) -> object:
            [used] = eventually(lambda: server.json("usage", job_id)["jobs"], "a report")
            gpu = used["resources"]["nvidia.com/gpu"]
            return gpu["requested"], gpu["peak"]

        assert list(map(use_of, ids)) == [(0.6, 0.3), (0.2, 0.1)]
