"""The BGCF paper's industrial protocol, its Table 5, on the latest tenth of three real logs."""

from argparse import Namespace

import kinrec
from benchmarks import logs
from benchmarks.report import header, row
from kinrec.comparison.results import Evaluation

_NEURAL = "BPR", "NeuMF", "GCMC", "PinSage", "PinSageLSTM", "NGCF", "BGCF"
# The most epochs on each log, so that the whole table takes minutes.
_EPOCHS = {"ML-100k": 15, "online-retail": 8, "complete-journey": 3}
_USERS = "all users", "warm users", "cold users"


def run(options: Namespace) -> None:
    table_header()
    for name, read in zip(_EPOCHS, (logs.movies, logs.retail, logs.journey), strict=True):
        models = [getattr(kinrec, model)(epochs=_EPOCHS[name]) for model in _NEURAL]
        table_rows(name, kinrec.evaluate(read(options.data), [*models, "filterbank"]))


def table_header() -> None:
    header(
        "Log", "Model", "LogLoss: all", "warm", "cold", "NDCG@20: all", "warm", "cold", "cold items"
    )


def table_rows(name: str, result: Evaluation) -> None:
    for model, groups in result.groups.items():
        losses = (f"{groups[group]['logloss']:.5f}" for group in _USERS)
        gains = (
            f"{groups[group]['ndcg@20']:.4f}" if group in groups else ""
            for group in (*_USERS, "cold items")
        )
        row(name, model, *losses, *gains)
    counts = [
        f"{groups[group]['users']:,}" if group in groups else ""
        for group in (*_USERS, "cold items")
    ]
    row(name, "Users", *counts[:-1], *counts)
