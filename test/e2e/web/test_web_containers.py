"""The output of a pod's containers on the web page, from a real control plane."""

from playwright.sync_api import Browser, expect

from browser import browser, open_page
from harness import eventually
from kube import recorded
from kube.site import Site
from kube.stand_in import running, timestamp

__all__ = ["browser"]


def test_a_second_containers_output_can_be_chosen(browser: Browser, site: Site) -> None:
    server, kubelet = site.start(), site.cluster.kubelet
    job_id, pod = site.submit_manual(pod=recorded.containers("one-container-fails"))
    eventually(lambda: kubelet.containers.get(pod["metadata"]["uid"])).print("training")
    logs = "/containerLogs/{namespace}/{name}/helper".format(**pod["metadata"])
    line = f"{timestamp()} fetching shards\n"
    kubelet.web.routes[logs] = lambda *_: iter([line])
    kubelet.set_status(pod, running(pod))
    server.wait_for_state(job_id, "running")
    with open_page(browser, server.url) as page:
        page.goto(f"/ui/jobs/{job_id}")
        expect(page.get_by_role("log")).to_have_text("training")
        page.get_by_role("combobox", name="Container").select_option("helper")
        expect(page.get_by_role("log")).to_have_text("fetching shards")
        page.reload()
        expect(page.get_by_role("log")).to_have_text("fetching shards")
