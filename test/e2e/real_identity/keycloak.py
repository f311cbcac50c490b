"""A real Keycloak on loopback, from Maven's copy of its distribution."""

import html
import json
import re
import subprocess
import tarfile
import urllib.request
from contextlib import suppress
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path
from urllib.parse import urlencode, urljoin

from harness import PATIENCE, ROOT, Sandbox, eventually, free_port, http_get, require_program
from specs import Object

VERSION = "26.4.7"
DOWNLOADS = ROOT / "build/tools/keycloak"


def unpack(folder: Path) -> Path:
    archive = DOWNLOADS / f"keycloak-quarkus-dist-{VERSION}.tar.gz"
    if not archive.exists():
        artifact = f"-Dartifact=org.keycloak:keycloak-quarkus-dist:{VERSION}:tar.gz"
        fetch = [require_program("mvn"), "-q", "-B", "dependency:copy", artifact]
        subprocess.run([*fetch, f"-DoutputDirectory={DOWNLOADS}"], check=True, cwd=folder)
    with tarfile.open(archive) as files:
        files.extractall(folder)
    return folder / f"keycloak-{VERSION}"


def start(sandbox: Sandbox, realm: Object) -> str:
    """Returns the realm's URL, which is its issuer."""
    home, port = unpack(sandbox.folder), free_port()
    (home / "data/import").mkdir(parents=True)
    (home / "data/import" / f"{realm['realm']}-realm.json").write_text(json.dumps(realm))
    flags = ["--import-realm", "--http-host=127.0.0.1", f"--http-port={port}"]
    process = sandbox.start(home / "bin/kc.sh", "start-dev", *flags)
    url = f"http://127.0.0.1:{port}/realms/{realm['realm']}"

    def is_serving() -> bool:
        assert process.popen.poll() is None, process.stdout + process.stderr
        with suppress(OSError):
            return "issuer" in http_get(f"{url}/.well-known/openid-configuration")
        return False

    eventually(is_serving, "Keycloak to start", 10 * PATIENCE)
    return url


def approve(url: str, user: str, password: str) -> None:
    """Does in the device flow what a person does in a browser."""
    # As a browser does on loopback, it sends secure cookies without TLS.
    cookies = CookieJar(DefaultCookiePolicy(secure_protocols=("http", "https")))
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(cookies)
    )
    page = browser.open(url, timeout=PATIENCE).read().decode()
    for answers in ({"username": user, "password": password}, {"accept": "Yes"}):
        [action] = re.findall(r'<form[^>]* action="([^"]+)"', page)
        hidden = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page))
        form = urlencode(hidden | answers).encode()
        page = browser.open(urljoin(url, html.unescape(action)), form, PATIENCE).read().decode()
    assert "Device Login Successful" in page
