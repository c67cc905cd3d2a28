"""`python -m tests.cluster [PYTEST OPTIONS]` runs these tests in a network namespace."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.isolation import run_isolated

FOLDER = Path(__file__).resolve().parent

os.environ["KINREC_CLUSTER_TESTS"] = "1"
# The cluster's workers import the faults too.
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(FOLDER), os.getenv("PYTHONPATH")]))
arguments = ["-m", "pytest", str(FOLDER), *sys.argv[1:]]
status = run_isolated(*arguments)
# Outside a namespace each test skips, and says why.
sys.exit(subprocess.call([sys.executable, *arguments]) if status is None else status)
