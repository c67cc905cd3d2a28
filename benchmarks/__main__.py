"""Run kinrec and its peers side by side, and print the figures and ratios as Markdown."""

import argparse
import os
import platform
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from benchmarks import datasets
from kinrec.runtime.threads import available_threads

PARTS = "accuracy", "unseen", "ablation"
PARTS += "speed", "command", "neural", "sampling", "ratings", "real_logs"
PARTS += "cold_start", "details", "costs", "industrial", "scale"
PARTS += "serving", "soak", "update", "cluster", "features"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    parser.add_argument("--part", choices=PARTS, action="append", help="default: all")
    parser.add_argument("--split", choices=datasets.NAMES, action="append", help="default: all")
    parser.add_argument("--repeats", type=int, default=3, help="seeds, or timed runs (default 3)")
    options = parser.parse_args()

    packages = ", ".join(f"{name} {version(name)}" for name in ("kinrec", "implicit", "numpy"))
    print(f"{packages}; Python {platform.python_version()}; {available_threads()} threads")
    if "OPENBLAS_CORETYPE" in os.environ:
        print("OPENBLAS_CORETYPE is set, which may hold the peers back. Unset it for a fair run.")
    for part in options.part or PARTS:
        print(f"\n## {part}\n", flush=True)
        import_module(f"benchmarks.{part}").run(options)


if __name__ == "__main__":
    main()
