"""test/field_reports.tsv lists faults of other schedulers, and the tests that rule them out."""

import re
from pathlib import Path

from harness import ROOT, public_data


def rows_of(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in path.read_text().splitlines()[1:]]


INDEX = rows_of(ROOT / "test/field_reports.tsv")


def test_every_test_that_the_index_names_exists() -> None:
    files = [*(ROOT / "test").rglob("*_test.cpp"), *(ROOT / "test/e2e").rglob("test_*.py")]
    heading = re.compile(r'(?<=^TEST_CASE\(")[^"]+|(?<=^def )test_\w+', re.MULTILINE)
    tests = {name for file in files for name in heading.findall(file.read_text())}
    assert {name for *_, names in INDEX for name in names.split("; ")} - tests == set()


def test_the_index_has_every_report() -> None:
    reports = rows_of(public_data("cases/field-reports.tsv"))
    assert [(fault, source) for source, fault, *_ in reports] == [tuple(row[:2]) for row in INDEX]
