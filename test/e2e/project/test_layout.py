"""The parts of every folder depend one way. The build sees to that only between top folders."""

import re
from collections import defaultdict
from pathlib import PurePath

import pytest

from harness import ROOT

FOLDERS = re.findall(r"^berth_folder\((\w+)", (ROOT / "CMakeLists.txt").read_text(), re.MULTILINE)

# A source file, and a header that it includes.
Include = tuple[str, str]


def includes_in(folder: str) -> list[Include]:
    files = [*(ROOT / folder).rglob("*.h"), *(ROOT / folder).rglob("*.cpp")]
    return [
        (str(file.relative_to(ROOT)), header)
        for file in sorted(files)
        for header in re.findall(rf'^#include "({folder}/.*)"', file.read_text(), re.MULTILINE)
    ]


def parts_joined_by(include: Include) -> tuple[str, str] | None:
    """A folder's parts are its sub-folders, and each header with the source file of its name."""
    source, header = (PurePath(path).with_suffix("").parts for path in include)
    for depth in range(1, min(len(source), len(header)) + 1):
        if source[:depth] != header[:depth]:
            return "/".join(source[:depth]), "/".join(header[:depth])
    return None


def find_cycle(includes: list[Include]) -> list[Include]:
    """The includes that close a cycle through a sub-folder. Files side by side may form one."""
    folders = {
        str(folder) for pair in includes for path in pair for folder in PurePath(path).parents
    }
    uses: dict[str, dict[str, Include]] = defaultdict(dict)
    for include in includes:
        if parts := parts_joined_by(include):
            uses[parts[0]].setdefault(parts[1], include)

    for folder in sorted(folders):
        routes: dict[str, list[Include]] = {folder: []}
        reached = [folder]
        for part in reached:
            for used, include in uses[part].items():
                if used == folder:
                    return [*routes[part], include]
                if used not in routes:
                    routes[used] = [*routes[part], include]
                    reached.append(used)
    return []


@pytest.mark.parametrize("folder", FOLDERS)
def test_sub_folders_depend_one_way(folder: str) -> None:
    cycle = find_cycle(includes_in(folder))
    assert not cycle, "\n".join(f"{source} includes {header}" for source, header in cycle)


@pytest.mark.parametrize(
    "cycle",
    [
        [("s/a/one.cpp", "s/b/two.h"), ("s/b/three.h", "s/a/four.h")],
        [("s/a/one.h", "s/top.h"), ("s/top.cpp", "s/b/two.h"), ("s/b/two.h", "s/a/one.h")],
        [("s/a/x/one.h", "s/a/y/two.h"), ("s/a/y/two.cpp", "s/a/x/one.h")],
    ],
    ids=["direct", "through a file beside them", "further down"],
)
def test_a_cycle_is_found_and_each_of_its_includes_is_needed(cycle: list[Include]) -> None:
    assert find_cycle(cycle) == cycle
    for include in cycle:
        assert find_cycle([other for other in cycle if other != include]) == []
