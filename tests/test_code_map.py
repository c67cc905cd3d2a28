"""The page that maps the papers to the code is whole, and names only what exists."""

import re
from pkgutil import resolve_name

import pytest

from logs import ROOT

PAGE = (ROOT / "docs" / "code-map.md").read_text("utf-8")
_, PAPER, LAB, _ = PAGE.split("\n## ")


def test_every_name_exists():
    names = set(re.findall(r"`(\w+(?:\.\w+)+)`", PAGE)) - {"kinrec.lab"}
    assert len(names) > 50
    for name in names:
        owner, _, member = name.rpartition(".")
        assert hasattr(resolve_name(f"kinrec.{owner}"), member), name


@pytest.mark.parametrize(
    ("section", "kind", "count"),
    [(PAPER, "Eq.", 20), (LAB, "Eq.", 9), (LAB, "Task", 9)],
    ids=["paper", "lab", "tasks"],
)
def test_every_equation_and_task_has_a_row(section, kind, count):
    cells = re.findall(rf"^\| {kind} ([\d, ]+) \|.*`", section, re.MULTILINE)
    assert sorted(map(int, ",".join(cells).split(","))) == list(range(1, count + 1))
