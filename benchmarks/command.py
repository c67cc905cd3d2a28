"""The command as users meet it: whole processes, from an empty kernel cache onwards."""

import os
import subprocess
import sys
from argparse import Namespace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import datasets
from benchmarks.report import header, row, timed

# A child's peak memory starts from its parent's, so a small parent starts it and reports.
_MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def run(options: Namespace) -> None:
    header("Command", "Time, s", "Peak memory, GB")
    cds = options.data / datasets.FOLDERS["cds"] / "train.txt"
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        model, shop = scratch / "cds.kinrec", scratch / "shop.kinrec"

        def show(label: str, *arguments: object, cache: str = "cache", once: bool = False) -> None:
            runs = [
                measured(arguments, scratch / cache) for _ in range(1 if once else options.repeats)
            ]
            seconds, peaks = zip(*runs, strict=True)
            row(label, f"{median(seconds):.2f}", f"{max(peaks) / 1e9:.2f}")

        one_user = "recommend", model, "--user", "0"
        show("`--help`", "--help")
        show("`fit` on CDs, compiling", "fit", cds, "-o", model, once=True)
        show("`fit` on CDs", "fit", cds, "-o", model)
        show("`recommend --user`, compiling", *one_user, cache="empty", once=True)
        show("`recommend --user`", *one_user)
        for suffix in (".csv", ".parquet"):
            output = scratch / f"lists{suffix}"
            show(
                f"`recommend --all` to {suffix}", "recommend", model, "--all", "-k20", "-o", output
            )
        for name in ("bgcf", "ngcf", "pinsage-lstm"):
            arguments = "fit", cds, "-o", model, "--model", name, "--set", "epochs=1"
            show(f"`fit` on CDs, `{name}` for one epoch and its refit", *arguments, once=True)
        show("`fit` on online-retail", "fit", options.data / datasets.RETAIL_LOG, "-o", shop)


def measured(arguments: tuple[object, ...], cache: Path | None = None) -> tuple[float, int]:
    command = [
        sys.executable,
        "-Sc",
        _MEASURED,
        sys.executable,
        "-m",
        "kinrec",
        *map(str, arguments),
    ]
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    seconds, peak = timed(lambda: subprocess.check_output(command, env=environment))
    return seconds, int(peak) * _RSS_UNIT
