"""Line charts and pictures of graphs, drawn with Matplotlib and written whole or not at all."""

from __future__ import annotations

import io
import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kinrec.errors import KinrecError
from kinrec.runtime.files import check_writable, replace_atomically
from kinrec.runtime.run import optional_package
from kinrec.tables.table import Table, printable

Destination = str | PathLike[str] | None

_SUFFIXES = ".png", ".svg", ".pdf"
_MAX_PIXELS = 600
_MAX_LABEL = 36


class Panel(NamedTuple):
    """One chart: for each line's label, its x and y values."""

    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, tuple[Any, Any]]
    joined: bool = True

    @classmethod
    def of(cls, table: Table, title: str, x: tuple[str, str], y: tuple[str, str], by: str) -> Panel:
        """A line for each value of the column `by`. `x` and `y` are a column and its label."""
        lines: dict[str, tuple[list[str], list[float]]] = {}
        for row in table:
            label = row[by] if isinstance(row[by], str) else f"{by}: {row[by]}"
            places, values = lines.setdefault(label, ([], []))
            places.append(f"{row[x[0]]:,}")
            values.append(row[y[0]])
        return cls(title, x[1], y[1], lines)


def check_plot(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise KinrecError(f"Cannot write {path}: its name must end in {', '.join(_SUFFIXES)}.")
    check_writable(path)
    optional_package("matplotlib", "Drawing a plot")


def plot(panels: Sequence[Panel], path: Path) -> None:
    check_plot(path)
    _save(_figure(panels, {}), path)


def as_svg(panel: Panel, colours: Mapping[str, str]) -> bytes:
    """For a page. A line whose label has a colour is drawn in it."""
    from matplotlib import rc_context

    file = io.BytesIO()
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "kinrec", "text.usetex": False}
    with rc_context(style), warnings.catch_warnings():
        # The browser draws the text, and has the glyphs that Matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph")
        figure = _figure([panel], colours)
        figure.axes[0].spines[["top", "right"]].set_visible(False)
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()


def _figure(panels: Sequence[Panel], colours: Mapping[str, str]) -> Any:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5 * len(panels), 3.6), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for label, (x, y) in panel.lines.items():
            style = ("o-" if len(x) < 30 else "-") if panel.joined else "o"
            axes.plot(x, y, style, color=colours.get(label), markersize=4)
        axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
        axes.grid(alpha=0.3)
        # Labels are users' text: dollar signs start no formula, and an underscore hides nothing.
        axes.set_title(printable(panel.title), parse_math=False)
        legend = axes.legend(axes.lines, ["line"] * len(panel.lines), frameon=False)
        for text, label in zip(legend.get_texts(), map(printable, panel.lines), strict=True):
            text.set(text=label[:_MAX_LABEL] + "…" * (len(label) > _MAX_LABEL), parse_math=False)
    return figure


def check_wanted(path: Destination) -> None:
    if path is not None:
        check_plot(Path(path))


def plot_if_wanted(panels: Sequence[Panel], path: Destination) -> None:
    if path is not None:
        plot(panels, Path(path))


def plot_graph(shift: Any, path: str | PathLike[str]) -> None:
    """A sparse or dense matrix as an image. In a large one, a pixel is its strongest edge."""
    check_plot(Path(path))
    from matplotlib.figure import Figure
    from scipy.sparse import coo_array

    edges = coo_array(shift)
    size = edges.shape[0]
    side = min(size, _MAX_PIXELS)
    pixels = np.zeros((side, side))
    rows, columns = (ends.astype(np.int64) * side // size for ends in edges.coords)
    np.maximum.at(pixels, (rows, columns), np.abs(edges.data))
    figure = Figure(figsize=(7.5, 6.4), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(pixels, "inferno", extent=(0, size, size, 0), interpolation="nearest")
    axes.set(title=f"{size:,} items, {edges.nnz:,} edges", xlabel="Neighbour", ylabel="Item")
    figure.colorbar(image, label="Size of the weight")
    _save(figure, Path(path))


def _save(figure: Any, path: Path) -> None:
    with replace_atomically(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=110)


def plot_curve(curve: list[dict[str, Any]], path: Path) -> None:
    plot(curve_panels(curve), path)


def curve_panels(curve: list[dict[str, Any]], title: str = "") -> list[Panel]:
    """A model's loss, and its validation figure where it has one, by epoch."""
    panels = []
    for name in (key for key in curve[0] if key not in ("phase", "epoch")):
        lines: dict[str, tuple[list[int], list[float]]] = {}
        for point in curve:
            if name in point:
                epochs, values = lines.setdefault(f"{point['phase']} run", ([], []))
                epochs.append(point["epoch"])
                values.append(point[name])
        panels.append(Panel(title, "epoch", name, lines))
    return panels
