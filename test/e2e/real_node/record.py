"""Records what a real kubelet writes, for the executor's tests to replay.

After `scripts/release-check real-node` has installed the guest, from the repository's root:
  export BERTH_K8S_BIN=$PWD/build/tools/kubernetes/bin PYTHONPATH=test/e2e
  build/tools/python/bin/python -m real_node.record [SCENARIO]...
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from harness import ROOT
from real_node.cluster import Cluster
from real_node.node import NODE, Node
from real_node.recording import Recording
from real_node.scenarios import SCENARIOS

RECORDED = ROOT / "test/executor/recorded"
# The kubelet goes on correcting a status after the pod's end.
SETTLING_SECONDS = 8
# With more, the emulated node falls so far behind that it acts unlike a real one.
PODS_AT_ONCE = 8


def record(name: str, node: Node) -> None:
    api = node.cluster.api
    kubelet = api.get(f"/api/v1/nodes/{NODE}")["status"]["nodeInfo"]["kubeletVersion"]
    recording = Recording(api, name)
    recording.start(SCENARIOS[name].spec)
    SCENARIOS[name].course(recording, node)
    time.sleep(SETTLING_SECONDS)
    recording.save(RECORDED, kubelet)
    print(f"Recorded {name}", flush=True)
    if not recording.removed:
        api.delete(recording.path)


def main(names: list[str]) -> None:
    if unknown := set(names) - set(SCENARIOS):
        sys.exit(f"No scenario is named {', '.join(unknown)}; give any of {', '.join(SCENARIOS)}")
    together = [name for name in names if not SCENARIOS[name].alone]
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Cluster(Path(folder, "cluster"))) as cluster,
        closing(Node(Path(folder, "node"), cluster)) as node,
    ):
        node.wait_until_ready()
        with ThreadPoolExecutor(PODS_AT_ONCE) as threads:
            list(threads.map(lambda name: record(name, node), together))
        for name in names:
            if name not in together:
                record(name, node)


if __name__ == "__main__":
    main(sys.argv[1:] or list(SCENARIOS))
