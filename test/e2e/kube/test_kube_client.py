"""What a real API server cannot be made to do on demand: throttle, and page in twos."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from harness import Sandbox


def finished_job(number: int) -> object:
    status = {"startTime": "2026-01-01T00:00:01Z", "completionTime": "2026-01-01T00:00:03Z"}
    metadata = {"uid": str(number), "creationTimestamp": "2026-01-01T00:00:00Z"}
    return {"metadata": metadata, "status": status}


class Throttling(BaseHTTPRequestHandler):
    """Stands as an HTTP proxy, and turns each request away once."""

    seen: list[str] = []

    def do_GET(self) -> None:
        is_repeat = self.path in self.seen
        self.seen.append(self.path)
        first = int(dict(parse_qsl(urlsplit(self.path).query)).get("continue", 0))
        metadata = {"resourceVersion": "7"} | ({"continue": str(first + 2)} if first < 4 else {})
        page = {"metadata": metadata, "items": [finished_job(first), finished_job(first + 1)]}
        self.send_response(200 if is_repeat else 429)
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps(page).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def test_a_list_is_read_page_by_page_through_a_proxy_that_throttles(sandbox: Sandbox) -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), Throttling) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{proxy.server_port}"
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": url, "proxy-url": url}}],
            "users": [{"name": "c", "user": {}}],
        }
        said = sandbox.berth.json("latency", "--kubeconfig", sandbox.write("kubeconfig", config))
        proxy.shutdown()
    assert said["jobs"] == 6
    # Only a proxy is sent whole URLs.
    assert all(path.startswith(url) for path in Throttling.seen)
