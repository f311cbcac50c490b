"""Fixtures for all end-to-end tests. harness.py has their classes; specs.py makes their input."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from harness import Berth, Postgres, Sandbox
from kube.site import cluster, site

__all__ = ["cluster", "site"]


@pytest.fixture
def sandbox(tmp_path: Path) -> Iterator[Sandbox]:
    with closing(Sandbox(tmp_path)) as made:
        yield made


@pytest.fixture(scope="module")
def module_sandbox(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Sandbox]:
    """For a server that the tests of one file share."""
    with closing(Sandbox(tmp_path_factory.mktemp("module"))) as made:
        yield made


@pytest.fixture
def berth(sandbox: Sandbox) -> Berth:
    """The command line, with no server to talk to."""
    return sandbox.berth


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    """Shared by all tests. A test that stops Postgres makes its own."""
    with closing(Postgres()) as made:
        yield made


@pytest.fixture
def database(postgres: Postgres) -> str:
    return postgres.new_database()
