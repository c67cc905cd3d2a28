"""Set up .venv with nothing but Python, then run the demo, the checks or the cluster tests."""

import argparse
import os
import shlex
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PROGRAMS = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")

TASKS = {
    "demo": [
        "python -m pip install --quiet --editable .",
        "kinrec fit examples/generated_orders.csv -o shop.kinrec",
        "kinrec recommend shop.kinrec --user C001 -k 5 --format table",
    ],
    "test": [
        "python -m pip install --quiet torch==2.13.0 --editable .[test]",
        "ruff check",
        "ruff format --check",
        "mypy",
        "lint-imports",
        "pytest -n 2 --dist loadfile",
    ],
    "cluster": [
        "python -m pip install --quiet torch==2.13.0 --editable .[test,ray]",
        "python -m tests.cluster",
    ],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    commands = TASKS[parser.parse_args().task]
    if not any(PROGRAMS.glob("pip*")):
        venv.create(PROGRAMS.parent, with_pip=True)
    for command in commands:
        print(f"$ {command}", flush=True)
        program, *arguments = shlex.split(command)
        if status := subprocess.call([PROGRAMS / program, *arguments], cwd=ROOT):
            sys.exit(status)


if __name__ == "__main__":
    main()
