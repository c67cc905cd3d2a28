"""The public splits, from a folder laid out as docs/benchmarks.md says."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import kinrec
from kinrec.data.interactions import merge
from kinrec.data.split import Split, pair_with
from kinrec.reproduce.splits import published_split

FOLDERS = {
    "beauty": "amazon-beauty-bgcf",
    "cds": "amazon-cds-bgcf",
    "gowalla": "gowalla",
    "yelp": "yelp2018",
}
NAMES = [*FOLDERS, "retail"]
RETAIL_LOG = "online-retail/online_retail.csv.gz"
RETAIL_TEST_START = np.datetime64("2011-11-10", "s").astype(float)


def load(data: Path, name: str) -> Split:
    if name == "retail":
        return _retail(data)
    return published_split(data / FOLDERS[name])


def _retail(data: Path) -> Split:
    """Each customer's first purchase of each product, cut at a date."""
    log = kinrec.read(data / RETAIL_LOG, order_column="none", title_column="none")
    log = replace(log.select(log.values > 0), values=None, value_kind=None)
    by_time = np.argsort(log.times, kind="stable")
    _, firsts = np.unique(merge(log).event_pairs[by_time], return_index=True)
    log = log.select(np.isin(np.arange(len(log)), by_time[firsts]))
    late = log.times >= RETAIL_TEST_START
    return pair_with(merge(log.select(~late)), log.select(late))
