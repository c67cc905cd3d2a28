"""A fresh process, so that no other test has loaded a kernel."""

import subprocess
import sys

SCRIPT = """
import sys
from pathlib import Path
from numba.core.event import install_recorder
from kinrec.errors import KinrecError
from kinrec.server.served import Served

for path in sys.argv[1:]:
    model = Served(Path(path), "").recommender
    rating = model.summary["task"] == "rating"
    history = {"COF-01": 2, "RUN-02": 5} if rating else ["COF-01", "RUN-02"]
    options = [{}, {"explain": True, "rerank": 30}, {"only": ["KNI-01", "CAM-11"], "explain": True}]
    if not rating:
        options += [{"spread": True, "explore": 3}, {"where": "price<9", "at_most": {"tags": 1}}]
    with install_recorder("numba:compiler_lock") as recorder:
        for each in options:
            for users in "C009", "nobody", model.users[:40]:
                model.recommend(users, **each)
                model.recommend(users, history=history, **each)
            model.recommend(history=history, **each)
            model.recommend(history=history, basket=False, **each)
        model.similar("COF-02", exclude="COF-01")
        if rating:
            model.predict([("C001", "COF-01", "2026-05-01")], history=history)
        else:
            model.similar("CAM-11")
            model.similar("COF-01", together=True)
    print(len(recorder.buffer))
"""


def test_no_kernel_is_compiled_or_loaded_by_a_request(model_file):
    command = [sys.executable, "-c", SCRIPT, model_file("shop"), model_file("rating")]
    assert subprocess.check_output(command, text=True).split() == ["0", "0"]
