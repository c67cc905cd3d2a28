import os
import subprocess
import sys

from logs import ROOT, SAMPLE


def test_the_main_job_runs_from_a_wheel_outside_the_checkout(tmp_path):
    def python(*arguments, **options):
        return subprocess.check_output([sys.executable, *arguments], text=True, **options)

    site = tmp_path / "site"
    python("-m", "pip", "install", "--quiet", "--no-deps", "--target", site, ROOT)
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert python("-c", "import kinrec; print(kinrec.__file__)", **outside).startswith(str(site))
    python("-m", "kinrec", "fit", SAMPLE, "-o", "shop.kinrec", **outside)
    lists = python("-m", "kinrec", "recommend", "shop.kinrec", "--user", "C001", **outside)
    assert lists.count(",personal,") == 10
