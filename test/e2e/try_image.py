"""Runs the server from an image's files alone, as the image's user and with nothing writable.

scripts/release-check calls this as root: python -m try_image FOLDER USER:GROUP
"""

import sys
import urllib.request
from contextlib import closing

from harness import Postgres, Process, free_port

# Gives it what a container runtime would: /proc, /dev, and the database's socket as a volume.
ENTER = """
set -e
root=$1 user=$2 sockets=$3
shift 3
mkdir -p "$root/proc" "$root/dev" "$root/sockets"
mount --bind -o ro "$root" "$root"
mount --rbind /proc "$root/proc"
mount --rbind /dev "$root/dev"
mount --bind "$sockets" "$root/sockets"
exec chroot --userspec "$user" "$root" /usr/bin/berth "$@"
"""


def main(root: str, user: str) -> None:
    assert user.split(":")[0] not in ("", "0", "root"), f"the image's user is {user!r}"
    with closing(Postgres()) as postgres:
        postgres.folder.chmod(0o755)
        port = free_port()
        words = ["unshare", "--mount", "sh", "-c", ENTER, "sh", root, user, str(postgres.folder)]
        words += ["server", "--database=postgresql://berth@/postgres?host=/sockets"]
        # Reading UTF-16 takes a part of the C library that the program is not linked with.
        (postgres.folder / "config.yaml").write_text("scheduling: {}\n", encoding="utf-16")
        words += ["--config=/sockets/config.yaml"]
        server = Process([*words, "--port=0", f"--http-port={port}"], postgres.folder / "server")
        try:
            server.wait_for_text("is ready")
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for path in ("/readyz", "/ui/pools"):
                with opener.open(f"http://127.0.0.1:{port}{path}", timeout=30) as reply:
                    print(f"as {user}: GET {path}: {reply.status}")
        finally:
            code = server.stop()
        assert code == 0, server.stderr


if __name__ == "__main__":
    main(*sys.argv[1:])
