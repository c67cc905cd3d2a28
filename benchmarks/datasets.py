"""The public splits, from a folder laid out as docs/benchmarks.md says."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import kinrec
from kinrec.data.interactions import merge
from kinrec.data.split import Split, Targets, pair_with
from kinrec.kernels.rows import offsets_of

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
    train, test = (kinrec.read(data / FOLDERS[name] / f"{part}.txt") for part in ("train", "test"))
    # Published figures count a test item that training lacks as a miss, so it stays a target,
    # under an index that no list holds.
    items = train.item_ids.find(test.item_ids.tolist())
    items[items < 0] = len(train.item_ids) + np.flatnonzero(items < 0)
    users = train.user_ids.find(test.user_ids.tolist())[test.users]
    order = np.lexsort((items[test.items], users))
    target_users, counts = np.unique(users, return_counts=True)
    targets = Targets(target_users, offsets_of(counts), items[test.items][order])
    return Split(merge(train), targets, {})


def _retail(data: Path) -> Split:
    """Each customer's first purchase of each product, cut at a date."""
    log = kinrec.read(data / RETAIL_LOG)
    log = replace(log.select(log.values > 0), values=None, value_kind=None)
    by_time = np.argsort(log.times, kind="stable")
    _, firsts = np.unique(merge(log).event_pairs[by_time], return_index=True)
    log = log.select(np.isin(np.arange(len(log)), by_time[firsts]))
    late = log.times >= RETAIL_TEST_START
    return pair_with(merge(log.select(~late)), log.select(late))
