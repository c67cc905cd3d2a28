"""`bgcf` with attributes on a generated log of the BGCF paper's industrial shape."""

import resource
from argparse import Namespace

import kinrec
from benchmarks.cold_start import table_header, table_rows
from benchmarks.report import timed
from kinrec.data.interactions import merge
from kinrec.runtime.run import Run

_GRAPHS = 5


def run(options: Namespace) -> None:
    tables = kinrec.generate("paper")
    log = kinrec.read(tables.events, items=tables.items, users=tables.users)
    del tables
    _timings(log)
    table_header()
    table_rows("paper's shape", kinrec.evaluate(log, [kinrec.BGCF(epochs=1), "filterbank"]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"\nPeak memory of all this, on Linux: {peak * 1024 / 1e9:.1f} GB.")


def _timings(log: kinrec.Log) -> None:
    train, model = merge(log), kinrec.BGCF()

    def draw() -> None:
        sampler = kinrec.NodeCopying(donors=model.donors).fit(train.matrix())
        for seed in range(_GRAPHS):
            sampler.draw(seed)

    graphs, epoch = timed(draw)[0], timed(model.trainer(train, Run()).run_epoch)[0]
    print(f"{_GRAPHS} sampled graphs: {graphs:.0f} s. An epoch: {epoch:.0f} s.\n", flush=True)
