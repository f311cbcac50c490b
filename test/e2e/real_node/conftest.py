"""One node and one installation, which all these tests share. A plain `pytest` leaves them out."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

import pytest

from harness import Postgres, Sandbox, free_port
from real_node.cluster import Cluster
from real_node.image import image_to_test
from real_node.installation import GRPC_PORT, POSTGRES_PORT, Installation
from real_node.node import Node


@pytest.fixture(scope="session")
def installation(
    tmp_path_factory: pytest.TempPathFactory, postgres: Postgres
) -> Iterator[Installation]:
    folder, port = tmp_path_factory.mktemp("real-node"), free_port()
    image = image_to_test(tmp_path_factory.mktemp("image"))
    with ExitStack() as stack:
        sandbox = stack.enter_context(closing(Sandbox(folder)))
        cluster = stack.enter_context(closing(Cluster(folder / "cluster")))
        node = Node(
            folder / "node",
            cluster,
            services=True,
            images=[image],
            inward={port: GRPC_PORT},
            outward={POSTGRES_PORT: f"UNIX:{postgres.folder}/.s.PGSQL.5432"},
        )
        stack.callback(node.close)
        made = Installation(sandbox, node, port)
        node.wait_until_ready()
        made.wait_until_ready()
        yield made
