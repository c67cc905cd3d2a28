"""The runs behind the BGCF paper's Tables 1 to 4 and Figures 3 and 4."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from kinrec.errors import KinrecError
from kinrec.models.neural.baselines import BPR, GCMC, NGCF, LightGCN, NeuMF, PinSage, PinSageLSTM
from kinrec.models.neural.bgcf import BGCF, Base
from kinrec.models.neural.model import NeuralModel
from kinrec.reproduce.bgcf_report import Study, write_report
from kinrec.reproduce.published import FOLDERS, TITLES
from kinrec.reproduce.runs import Result, result_of
from kinrec.reproduce.splits import published_split
from kinrec.runtime.threads import use_threads
from kinrec.tables.plots import check_plot

# The authors released settings for Beauty alone. These take far fewer, larger steps.
_RETUNED: dict[str, Any] = {
    "recipe": "released",
    "batch": 32_768,
    "learning_rate": 0.03,
    "l2": 0.02,
    "weight_decay": 0.1,
    "averaging": 0.85,
    "epochs": 45,
}
_ON_BEAUTY: dict[str, NeuralModel] = {
    "neumf": NeuMF(),
    "gcmc": GCMC(),
    "pinsage": PinSage(),
    "lightgcn": LightGCN(),
    "lightgcn, copying": LightGCN(copying=0.2),
    "bgcf, per graph": BGCF(strategy="per-graph"),
    "bgcf, paper": BGCF(recipe="paper"),
    "bgcf, released": BGCF(recipe="released"),
    "base, released": Base(recipe="released"),
}
_THREE_SEEDS_ON_BEAUTY = "bgcf", "base", "bgcf, retuned", "base, retuned"


def reproduce_bgcf(
    data: Path,
    output: Path,
    names: list[str] | None,
    minutes: float,
    device: str,
    threads: int | None,
    say: Callable[[str], None],
) -> Path:
    """Fit whatever `output` lacks, and write the report there."""
    names = _data_sets(data, names)
    (output / "runs").mkdir(parents=True, exist_ok=True)
    check_plot(output / "figure-3.png")
    studies = []
    with use_threads(threads):
        for name in names:
            split = published_split(data / FOLDERS[name])
            results: dict[str, list[Result]] = {}
            for label, model, seed in planned_runs(name, minutes):
                say(f"{TITLES[name]}: {label}, seed {seed}")
                result = result_of(model, split, seed, device, output / "runs")
                results.setdefault(label, []).append(result)
            studies.append(Study(name, split, results))
        return write_report(studies, output)


def planned_runs(name: str, minutes: float) -> list[tuple[str, NeuralModel, int]]:
    # The number of epochs comes from validation on CDs; Beauty has other sizes, and is cheap.
    retuned: dict[str, Any] = _RETUNED | (
        {"epochs": 200, "patience": 5} if name == "beauty" else {}
    )
    models: dict[str, NeuralModel] = {
        "bgcf, retuned": BGCF(**retuned),
        "base, retuned": Base(**retuned),
        "sampled mean, retuned": BGCF(observed=False, attention=False, **retuned),
        "both means, retuned": BGCF(attention=False, **retuned),
        "bgcf": BGCF(),
        "base": Base(),
        "bpr": BPR(),
        "ngcf": NGCF(),
        "pinsage-lstm": PinSageLSTM(),
        **(_ON_BEAUTY if name == "beauty" else {}),
    }
    return [
        (label, replace(model, minutes=minutes), seed)
        for label, model in models.items()
        for seed in range(3 if name == "beauty" and label in _THREE_SEEDS_ON_BEAUTY else 1)
    ]


def _data_sets(data: Path, names: list[str] | None) -> list[str]:
    found = [name for name, folder in FOLDERS.items() if (data / folder).is_dir()]
    if unknown := set(names or []) - set(FOLDERS):
        raise KinrecError(
            f"There is no data set {min(unknown)!r}. Choose from {', '.join(FOLDERS)}."
        )
    if not found or set(names or []) - set(found):
        wanted = " or ".join(FOLDERS[name] for name in names or FOLDERS if name not in found)
        raise KinrecError(f"{data} has no folder {wanted}, with train.txt and test.txt in it.")
    return list(dict.fromkeys(names or found))
