"""Line charts, drawn with Matplotlib and written whole or not at all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kinrec.errors import KinrecError
from kinrec.runtime.files import check_writable, replace_atomically
from kinrec.runtime.run import optional_package

_SUFFIXES = ".png", ".svg", ".pdf"


class Panel(NamedTuple):
    """One chart: for each line's label, its x and y values."""

    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, tuple[Sequence[Any], Sequence[float]]]


def check_plot(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise KinrecError(f"Cannot write {path}: its name must end in {', '.join(_SUFFIXES)}.")
    check_writable(path)
    optional_package("matplotlib", "Drawing a plot")


def plot(panels: Sequence[Panel], path: Path) -> None:
    check_plot(path)
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5 * len(panels), 3.6), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for label, (x, y) in panel.lines.items():
            axes.plot(x, y, label=label, marker="o" if len(x) < 30 else "", markersize=4)
        axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
    with replace_atomically(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=110)


def plot_curve(curve: list[dict[str, Any]], path: Path) -> None:
    """A model's loss, and its validation figure where it has one, by epoch."""
    panels = []
    for name in (key for key in curve[0] if key not in ("phase", "epoch")):
        lines: dict[str, tuple[list[int], list[float]]] = {}
        for point in curve:
            if name in point:
                epochs, values = lines.setdefault(f"{point['phase']} run", ([], []))
                epochs.append(point["epoch"])
                values.append(point[name])
        panels.append(Panel("", "epoch", name, lines))
    plot(panels, path)
