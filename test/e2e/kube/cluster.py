"""A control plane with stand-in kubelets. To try Berth by hand, until Ctrl-C:

PYTHONPATH=test/e2e python -m kube.cluster /tmp/cluster --nodes 3
"""

import argparse
import signal
import sys
from contextlib import closing
from pathlib import Path

from kube.control_plane import ControlPlane
from kube.stand_in import StandIn


class Cluster(ControlPlane):
    def __init__(self, folder: Path, *api_server_flags: str) -> None:
        self.kubelet: StandIn
        super().__init__(folder, *api_server_flags)
        self.kubelet = StandIn(self)

    def close(self) -> None:
        if hasattr(self, "kubelet"):
            self.kubelet.close()
        super().close()


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs a cluster whose pods run nothing.")
    parser.add_argument("folder", type=Path, help="for its kubeconfig and logs")
    parser.add_argument("--nodes", type=int, default=2)
    parser.add_argument("--pool", default="")
    parser.add_argument("--gpus", type=int, default=0, help="on each node")
    parser.add_argument("--namespace", action="append", default=[])
    flags = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit())
    with closing(Cluster(flags.folder.resolve())) as cluster:
        for name in flags.namespace:
            cluster.add_namespace(name)
        for index in range(flags.nodes):
            cluster.kubelet.add_node(f"node-{index}", flags.pool, 64, flags.gpus, memory="512Gi")
        print(f"ready: {cluster.kubeconfig}", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
