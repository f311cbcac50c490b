"""Berth's image, as an archive for the node to import."""

import hashlib
import json
import os
import subprocess
import tarfile
from pathlib import Path

from harness import BINARY, ROOT, require_program

# scripts/release-check leaves it there, under this name.
LAST_BUILT = ROOT / "build/real-node/image.tar"
REPOSITORY, TAG = "localhost/berth", "check"


def image_to_test(folder: Path) -> Path:
    """$BERTH_IMAGE_ARCHIVE as it is, or else the last image built, with today's program in it."""
    if named := os.environ.get("BERTH_IMAGE_ARCHIVE"):
        return Path(named)
    assert LAST_BUILT.exists(), (
        f"{LAST_BUILT} is missing; `scripts/release-check real-node` makes it"
    )
    return with_program(LAST_BUILT, BINARY, folder)


def with_program(archive: Path, program: Path, folder: Path) -> Path:
    files, stripped, result = folder / "files", folder / "berth", folder / "image.tar"
    files.mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", files], check=True)
    subprocess.run([require_program("strip"), "-o", stripped, program], check=True)
    stripped.chmod(0o755)
    with tarfile.open(files / "program.tar", "w") as layer:
        layer.add(stripped, "usr/bin/berth")

    [manifest] = json.loads((files / "manifest.json").read_text())
    config = json.loads((files / manifest["Config"]).read_text())
    digest = hashlib.sha256((files / "program.tar").read_bytes()).hexdigest()
    config["rootfs"]["diff_ids"].append(f"sha256:{digest}")
    config.pop("history", None)
    manifest |= {"Config": "config.json", "Layers": [*manifest["Layers"], "program.tar"]}
    (files / "config.json").write_text(json.dumps(config))
    (files / "manifest.json").unlink()
    (files / "manifest.json").write_text(json.dumps([manifest]))

    with tarfile.open(result, "w") as packed:
        for name in ("manifest.json", "config.json", *manifest["Layers"]):
            packed.add(files / name, name)
    return result
