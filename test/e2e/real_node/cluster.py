"""A control plane that a real node can join: it also runs Kubernetes's controllers."""

from pathlib import Path

from kube.control_plane import HOST, ControlPlane

API_SERVICE_ADDRESS = "10.96.0.1"


class Cluster(ControlPlane):
    disabled_admission = ()

    def __init__(self, folder: Path) -> None:
        super().__init__(
            folder, "--kubelet-client-certificate=server.crt", "--kubelet-client-key=server.key"
        )
        self.start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--root-ca-file={self.authority}",
            "--secure-port=0",
            "--leader-elect=false",
        )

    def make_credentials(self) -> None:
        super().make_credentials()
        names = f"subjectAltName=IP:{HOST},IP:{API_SERVICE_ADDRESS},DNS:localhost"
        self.issue("server", "/CN=kube-apiserver", names)

    def route_api_service(self, address: str, port: int) -> None:
        """Says where pods reach the API server, which knows only its loopback address."""
        self.api.create(
            "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices",
            {
                "metadata": {"name": "api", "labels": {"kubernetes.io/service-name": "kubernetes"}},
                "addressType": "IPv4",
                "endpoints": [{"addresses": [address]}],
                "ports": [{"name": "https", "port": port}],
            },
        )
