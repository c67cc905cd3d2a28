"""The Markdown that both reports are written in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path

from kinrec.runtime.files import replace_atomically


def write_page(folder: Path, opening: list[str], sections: Mapping[str, Iterable[str]]) -> Path:
    lines, path = list(opening), folder / "report.md"
    for title, section in sections.items():
        lines += ["", f"## {title}", "", *section]
    with replace_atomically(path) as file:
        file.write("\n".join([*lines, ""]).encode())
    return path


def header(*names: str) -> list[str]:
    return [row(*names), "|-" * len(names) + "|"]


def row(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"
