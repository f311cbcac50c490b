"""A real kubelet, containerd and runc in an emulated guest, as the one node of a cluster.

The guest reaches only what is forwarded to it. guest/ holds what runs inside.
"""

import shutil
import socket
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import ROOT, Process, eventually, free_port, require_program
from kube.control_plane import HOST, kubernetes_program
from real_node.cluster import Cluster

# install_real_node in scripts/lib/packages.sh makes these.
GUEST = ROOT / "build/tools/guest"
COREDNS = ROOT / "build/tools/coredns/bin/coredns"

NODE = "127.0.0.1"
GUEST_ADDRESS = "10.0.2.15"
# Where the guest finds the sockets that are forwarded to it.
OUTSIDE_ADDRESS = "10.0.2.100"
API_PORT, SYNC_PORT = 6443, 9000

BUSYBOX = "localhost/busybox:test"
# Emulation is slow. Only a failure waits this long.
PATIENCE = 300.0

KERNEL_ARGUMENTS = (
    "root=/dev/vda rw console=ttyS0 quiet panic=-1 net.ifnames=0 "
    # For speed. Other clocks are emulated devices, and code that moves is translated again.
    "mitigations=off init_on_alloc=0 tsc=reliable norandmaps "
    "init=/usr/bin/catatonit -- /sbin/boot-from-seed"
)


class Node:
    """Boots a fresh copy of the guest's disk, with its files and console in `folder`.

    `services` adds kube-proxy and CoreDNS. `images` are archives to import. `inward` maps ports of
    this machine's loopback to the guest's, and `outward` ports of OUTSIDE_ADDRESS to socat's
    addresses on this machine.
    """

    def __init__(
        self,
        folder: Path,
        cluster: Cluster,
        services: bool = False,
        images: Sequence[Path] = (),
        inward: Mapping[int, int] = {},
        outward: Mapping[int, str] = {},
    ) -> None:
        assert (GUEST / "disk").exists(), f"no guest in {GUEST}; see docs/releasing.md"
        # The seed, and the disk once used, hold the cluster's credentials.
        folder.mkdir(mode=0o700)
        self.folder, self.cluster = folder, cluster
        self.kubelet_port, self.sync_port = free_port(), free_port()
        self.inward = {self.kubelet_port: self.kubelet_port, self.sync_port: SYNC_PORT, **inward}
        self.outward = {API_PORT: f"TCP:{HOST}:{cluster.port}", **outward}
        cluster.route_api_service(OUTSIDE_ADDRESS, API_PORT)
        self.make_seed(services, images)
        subprocess.run(["cp", "--sparse=always", GUEST / "disk", folder / "disk"], check=True)
        self.boot_id = ""
        self.emulator = Process(self.emulator_command(), folder / "console", cwd=folder)

    def make_seed(self, services: bool, images: Sequence[Path]) -> None:
        files = self.folder / "seed-files"
        shutil.copytree(Path(__file__).with_name("guest"), files)
        programs = [kubernetes_program("kubelet")]
        if services:
            programs += [kubernetes_program("kube-proxy"), str(COREDNS)]
        for name, sources in (("bin", programs), ("images", list(map(str, images)))):
            (files / name).mkdir()
            for source in sources:
                shutil.copy(source, files / name)
        place = {"server": f"https://{OUTSIDE_ADDRESS}:{API_PORT}", "tls-server-name": "localhost"}
        config = self.cluster.write_kubeconfig("node", {"token": self.cluster.token}, place)
        shutil.copy(config, files / "kubeconfig")
        shutil.copy(self.cluster.authority, files / "ca.crt")
        (files / "kubelet-port").write_text(str(self.kubelet_port))
        mkfs = shutil.which("mkfs.ext4") or "/sbin/mkfs.ext4"
        words = [mkfs, "-q", "-O", "^has_journal", "-d", str(files), "seed", "2G"]
        subprocess.run(words, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)
        shutil.rmtree(files)

    def emulator_command(self) -> list[str]:
        network = ["user", "id=net", "restrict=on", "ipv6=off"]
        network += [f"hostfwd=tcp:{HOST}:{ours}-:{its}" for ours, its in self.inward.items()]
        # Forwarding straight to an address carries one connection only, hence socat.
        network += [
            f"guestfwd=tcp:{OUTSIDE_ADDRESS}:{port}-cmd:socat - {target}"
            for port, target in self.outward.items()
        ]
        return [
            require_program("qemu-system-x86_64"),
            *("-accel", "tcg", "-smp", "2", "-m", "3G"),
            *("-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"),
            *("-kernel", f"{GUEST}/kernel", "-initrd", f"{GUEST}/initrd"),
            *("-append", KERNEL_ARGUMENTS),
            *("-drive", "file=disk,format=raw,if=virtio,cache=unsafe"),
            *("-drive", "file=seed,format=raw,if=virtio,readonly=on"),
            *("-device", "virtio-rng-pci", "-device", "virtio-net-pci,netdev=net,romfile="),
            *("-netdev", ",".join(network)),
        ]

    def wait_until_ready(self) -> None:
        def new_boot_id() -> str | None:
            assert self.emulator.popen.poll() is None, (
                self.emulator.stdout[-4000:] + self.emulator.stderr
            )
            node = self.cluster.api.find(f"/api/v1/nodes/{NODE}")
            if not node or node["spec"].get("taints"):
                return None
            conditions = {one["type"]: one["status"] for one in node["status"]["conditions"]}
            # The node of an earlier boot may still say Ready.
            boot_id = node["status"]["nodeInfo"]["bootID"]
            return boot_id if conditions["Ready"] == "True" and boot_id != self.boot_id else None

        self.boot_id = eventually(new_boot_id, "the node to be ready", PATIENCE)

    def lose_power(self) -> None:
        """What the guest had not written to its disk is lost. It then boots again."""
        self.emulator.kill()
        self.emulator.start()
        self.wait_until_ready()

    def reboot(self) -> None:
        """Like `reboot --force`: the disk is written out, and no process is warned."""
        with socket.create_connection((HOST, self.sync_port), PATIENCE) as guest:
            assert guest.makefile().readline() == "synced\n"
        self.lose_power()

    def close(self) -> None:
        self.emulator.kill()
        for name in ("disk", "seed"):
            (self.folder / name).unlink()
