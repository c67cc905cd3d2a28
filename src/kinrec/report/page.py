"""Filling the page's template. Every value is escaped, and every chart is an inert image."""

from __future__ import annotations

import math
from base64 import b64encode
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinrec.errors import KinrecError
from kinrec.report import charts
from kinrec.runtime.files import check_writable, replace_atomically
from kinrec.runtime.run import optional_package
from kinrec.tables.plots import Panel, as_svg
from kinrec.tables.table import printable

if TYPE_CHECKING:
    from kinrec.comparison.results import Evaluation

# Okabe and Ito's, which people with a colour deficiency tell apart.
_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#000000"
_GUIDE_COLOUR = "#b5bcc4"


def check_report(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise KinrecError(f"Cannot write {path}: a report's name must end in .html.")
    check_writable(path)
    for package in "jinja2", "matplotlib":
        optional_package(package, "A report", install="jinja2 matplotlib")


def write_report(result: Evaluation, path: Path) -> None:
    check_report(path)
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kinrec.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["as"] = _number
    page = environment.get_template("page.html").render(_contents(result))
    with replace_atomically(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def _contents(result: Evaluation) -> dict[str, Any]:
    ranked, differences = result.ranked(), list(result.differences())
    metric = next(name for name in result.models[ranked[0]] if name.split("@")[0] == result.metric)
    colours = {charts.EXACT: _GUIDE_COLOUR} | dict(zip(ranked, cycle(_COLOURS)))

    def images(panels: list[Panel]) -> list[tuple[str, str]]:
        return [
            (f"{each.y_label} against {each.x_label}", b64encode(as_svg(each, colours)).decode())
            for each in panels
        ]

    # The last model is mostly a far-off baseline, which would squeeze the intervals that matter.
    close = [row for row in differences if row["against"] != ranked[-1]] or differences
    ends = [0, *(row[end] for row in close for end in ("low", "difference", "high"))]
    low, high = (pick(filter(math.isfinite, ends)) for pick in (min, max))
    gains: dict[str, dict[str, Any]] = {}
    for row in result.gains_by_degree(ranked[0], metric):
        gains.setdefault(row["degree"], {})[row["against"]] = row
    return {
        "result": result,
        "ranked": ranked,
        "metric": metric,
        "colours": colours,
        "differences": differences,
        "leads": differences[: len(ranked) - 1],
        "place": lambda value: round(12 + 76 * (value - low) / (high - low or 1), 2),
        "gains": gains,
        "charts": {
            "windows": images(charts.by_window(result, metric)),
            "degree": images(charts.by_degree(result, metric)),
            "novelty": images(charts.trade_off(result, metric)),
            "calibration": images(charts.calibration(result)),
            "losses": images(charts.losses(result)),
        },
    }


def _number(value: float | None, form: str) -> str:
    return "\N{EN DASH}" if value is None or math.isnan(value) else format(value, form)
